//! What one call of the API takes of the server's memory and CPU, and whose share that is.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    body::{Body, HttpBody},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde::Serialize;

use super::{Problem, Result, auth::Caller, signature::Encoded};
use crate::{
    budget::{Budgets, Permit, Pool},
    event::json,
    id::TenantId,
};

/// A body or an answer of this size costs no more than the connection that it travels on.
pub const FREE_BYTES: usize = 4 << 10;
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// The admin's calls have a share of their own, so no tenant can hold them up, not even the calls that are about it.
const ADMIN: TenantId = TenantId(-1);

#[derive(Clone)]
pub struct Account {
    pub tenant: TenantId,
    pub budgets: Arc<Budgets>,
    /// Given back when the call ends.
    permits: Arc<Mutex<Vec<Permit>>>,
}

/// Bytes that count against a pool for as long as any part of them is in use.
struct Counted<B> {
    bytes: B,
    _permit: Permit,
}

impl<B: AsRef<[u8]>> AsRef<[u8]> for Counted<B> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

pub fn counted(bytes: impl AsRef<[u8]> + Send + 'static, permit: Permit) -> Bytes {
    Bytes::from_owner(Counted { bytes, _permit: permit })
}

/// Waits for room, but not for longer than a client would.
pub async fn take(pool: &Pool, tenant: TenantId, bytes: usize) -> Result<Permit> {
    // Boxed, or every request would carry the room for it.
    Box::pin(tokio::time::timeout(LONGEST_WAIT, pool.take(tenant, bytes))).await.map_err(|_| {
        let detail = "this needs more than is free of the tenant's share of `memory_budget`; send it again later";
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    })
}

impl Account {
    pub fn of(caller: &Caller, budgets: &Arc<Budgets>) -> Self {
        let tenant = match caller {
            Caller::Admin | Caller::Operator(_) => ADMIN,
            Caller::Key(tenant, _) => tenant.id,
        };
        Self { tenant, budgets: Arc::clone(budgets), permits: Arc::default() }
    }

    /// Waits while the tenant's clients have left too many answers unread.
    pub async fn wait_for_readers(&self) -> Result<()> {
        if self.tenant != ADMIN && !self.budgets.memory.answers.has_room(self.tenant) {
            take(&self.budgets.memory.answers, self.tenant, 1).await?;
        }
        Ok(())
    }

    /// Runs work whose time grows with `bytes`.
    pub async fn work<T: Send + 'static>(&self, bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
        self.budgets.host_work.run_sized(self.tenant, bytes, work).await
    }

    /// Runs `parse` once there is room for what a JSON or XML `body` may become.
    pub async fn parse<T: Send + 'static>(
        &self,
        body: Bytes,
        parse: impl FnOnce(&Bytes) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        const ALWAYS_TAKEN_BYTES: usize = 1 << 20;
        let length = body.len();
        let (body, tree_bytes) = self.work(length, move || (body.clone(), json::tree_bytes(&body))).await;
        let most = self.budgets.memory.budget.largest_request();
        if length > ALWAYS_TAKEN_BYTES && tree_bytes > most {
            let detail = format!(
                "the body would take about {tree_bytes} bytes of memory, and `memory_budget` allows one request {most}; \
                 send it in parts"
            );
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        if length > FREE_BYTES {
            self.reserve(&self.budgets.memory.parsed, tree_bytes + 2 * length).await?;
        }
        self.work(length, move || parse(&body)).await
    }

    /// Call it once, before gathering an answer of about that size.
    pub async fn reserve_answer(&self, bytes: usize) -> Result<()> {
        if bytes > FREE_BYTES { self.reserve(&self.budgets.memory.answers, bytes).await } else { Ok(()) }
    }

    /// Makes an answer of about that size.
    pub async fn answer<T: Serialize>(
        &self,
        bytes: usize,
        make: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Encoded<Json<T>>> {
        self.reserve_answer(bytes).await?;
        let response = self.work(bytes, move || make().map(|answer| Json(answer).into_response())).await?;
        Ok(Encoded::new(response))
    }

    /// Encodes an answer that is large enough to have been reserved.
    pub async fn encode<T: Serialize + Send + 'static>(&self, answer: T) -> Encoded<Json<T>> {
        Encoded::new(self.budgets.host_work.run(self.tenant, move || Json(answer).into_response()).await)
    }

    async fn reserve(&self, pool: &Pool, bytes: usize) -> Result<()> {
        let permit = take(pool, self.tenant, bytes).await?;
        self.permits.lock().push(permit);
        Ok(())
    }

    /// Counts the answer until its client has read it.
    pub async fn charge(self, response: Response) -> Response {
        let length = response.body().size_hint().exact().map_or(0, |length| length as usize);
        if length <= FREE_BYTES {
            return response;
        }
        let (parts, body) = response.into_parts();
        let bytes = body.collect().await.map(|collected| collected.to_bytes()).unwrap_or_default();
        Response::from_parts(parts, Body::from(counted(bytes, self.budgets.memory.answers.charge(self.tenant, length))))
    }
}
