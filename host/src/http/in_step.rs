//! In a cluster, a request sees every write that was answered before it came, whichever nodes the two reach.

use std::{convert::Infallible, sync::Arc};

use axum::{
    extract::Request,
    response::{IntoResponse, Response},
};

use super::{Problem, Services, changes_nothing, ingest, s3};
use crate::{catalog::STALENESS, metrics::Metrics};

#[derive(PartialEq)]
enum Api {
    Ingest,
    Ours,
    S3,
}

pub struct InStep {
    services: Arc<Services>,
    api: Api,
    is_write: bool,
}

impl InStep {
    /// `None` for what is answered even while the database is away.
    pub fn with<B>(services: &Arc<Services>, request: &Request<B>) -> Option<Self> {
        let path = request.uri().path();
        let api = match path.split('/').nth(1) {
            _ if path.starts_with(ingest::PATH) => Api::Ingest,
            _ if path == "/v1/openapi.json" => return None,
            _ if path == "/-/ready" => Api::Ours,
            Some("ui" | "-") => return None,
            Some("v1") => Api::Ours,
            _ => Api::S3,
        };
        Some(Self { services: Arc::clone(services), is_write: api != Api::Ingest && !changes_nothing(request), api })
    }

    pub async fn around(
        self,
        answer: impl Future<Output = Result<Response, Infallible>>,
    ) -> Result<Response, Infallible> {
        if let Err(error) = self.services.control.follower.catch_up_but_for(STALENESS).await {
            let (problem, metrics) = (Problem::from(error), &self.services.metrics);
            let counter = if self.api == Api::Ingest { &metrics.posts } else { &metrics.requests };
            counter.add(Metrics::class_of(problem.status.as_u16()), 1);
            return Ok(if self.api == Api::S3 {
                s3::S3Error::from(problem).into_response()
            } else {
                problem.into_response()
            });
        }
        let response = answer.await;
        if self.is_write {
            tokio::time::sleep(STALENESS).await;
        }
        response
    }
}
