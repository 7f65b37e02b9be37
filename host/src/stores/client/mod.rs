//! The calls of S3 that subscribing and listing need. Buckets are named in the path.

mod buckets;
mod notifications;
mod objects;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use hyper::{Method, Request, StatusCode, header::DATE};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, de::DeserializeOwned};

pub use self::{
    buckets::{Buckets, check_bucket_name},
    notifications::{Configuration, Entry},
    objects::Listing,
};
use crate::{
    api::Name,
    aws::sigv4::{Signer, sha256_hex},
    budget::Budgets,
    catalog::Store,
    id::TenantId,
    net::{ALL_BUT_UNRESERVED, Dialer, Egress, KeptConnection},
    printable::printable,
    redactor::Redactor,
};

const TIMEOUT: Duration = Duration::from_secs(60);
/// MinIO lists all buckets at once, in about 100 bytes each.
const MAX_ANSWER_BYTES: usize = 2 << 20;
const MAX_TRUSTED_ANSWER_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store cannot be reached: {0}")]
    Unreachable(String),
    #[error("the store's answer broke off, or is not S3's: {0}")]
    Unreadable(String),
    #[error("the store's answer has more than {0} bytes")]
    TooLarge(usize),
    #[error("the store answered {status} {code}: {message}")]
    Refused { status: u16, code: String, message: String },
}

impl StoreError {
    /// Whether the same request may well succeed soon.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::TooLarge(_) | Self::Refused { status: ..=407 | 409..=428 | 501, .. })
    }

    pub fn is_missing_bucket(&self) -> bool {
        matches!(self, Self::Refused { code, .. } if code == "NoSuchBucket")
    }

    pub fn has_status(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == wanted)
    }

    /// A shared store's address and access key are the operator's secret, and its messages may quote them.
    pub fn for_user_of(&self, source: &Name) -> String {
        match self {
            _ if !source.is_shared() => self.to_string(),
            Self::Refused { status, code, .. } => format!("the store answered {status} {code}"),
            _ => "the store cannot be reached, or its answer broke off".to_owned(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Refusal {
    code: String,
    message: String,
}

struct Answer {
    body: Bytes,
    /// By the store's clock, cut to seconds.
    at: Timestamp,
}

pub struct Client {
    store: Arc<Store>,
    connection: KeptConnection,
    max_bytes: usize,
    budgets: Arc<Budgets>,
    /// Whose share of the cores reads the answers.
    user: TenantId,
}

impl Client {
    pub fn new(store: Arc<Store>, dialer: Dialer, budgets: Arc<Budgets>, user: TenantId) -> Self {
        let max_bytes = if dialer.egress == Egress::Anywhere { MAX_TRUSTED_ANSWER_BYTES } else { MAX_ANSWER_BYTES };
        Self { store, max_bytes, connection: KeptConnection::new(dialer, max_bytes), budgets, user }
    }

    /// `bucket` is empty, or has passed [`check_bucket_name`].
    async fn call(
        &mut self,
        method: Method,
        bucket: &str,
        query: &[(&str, &str)],
        body: Bytes,
    ) -> Result<Answer, StoreError> {
        let mut query = Vec::from_iter(
            query.iter().map(|(name, value)| (*name, utf8_percent_encode(value, ALL_BUT_UNRESERVED).to_string())),
        );
        query.sort();
        let query = Vec::from_iter(query.iter().map(|(name, value)| format!("{name}={value}"))).join("&");
        let uri = if query.is_empty() { format!("/{bucket}") } else { format!("/{bucket}?{query}") };
        let Store { endpoint, region, saved } = &*self.store;
        let signer =
            Signer { access_key: &saved.settings.access_key, secret_key: &saved.secret_key, region, service: "s3" };
        let request = || {
            let request = Request::builder().method(&method).uri(&uri).header("host", endpoint.authority());
            signer.sign(request.header("x-amz-content-sha256", sha256_hex(&body)), body.clone(), Timestamp::now())
        };
        let (head, body) =
            self.connection.send(endpoint, request, TIMEOUT).await.map_err(StoreError::Unreachable)?.into_parts();
        if !head.status.is_success() {
            let Refusal { code, message } =
                quick_xml::de::from_reader(&body[..body.len().min(8 << 10)]).unwrap_or_default();
            let blank = |text: &str| printable(&Redactor::new([saved.secret_key.clone()]).blank(text), 200);
            return Err(StoreError::Refused {
                status: head.status.as_u16(),
                code: blank(&code),
                message: blank(&message),
            });
        }
        if body.len() >= self.max_bytes {
            return Err(StoreError::TooLarge(self.max_bytes));
        }
        let date = head.headers.get(DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
        Ok(Answer { body, at: date.unwrap_or_else(Timestamp::now) })
    }

    async fn get(&mut self, bucket: &str, query: &[(&str, &str)]) -> Result<Answer, StoreError> {
        self.call(Method::GET, bucket, query, Bytes::new()).await
    }

    async fn parse<T: DeserializeOwned + Send + 'static>(&mut self, body: &Bytes) -> Result<T, StoreError> {
        let body = body.clone();
        self.budgets
            .host_work
            .run_sized(self.user, body.len(), move || quick_xml::de::from_reader(&body[..]).map_err(unreadable))
            .await
    }
}

fn unreadable(error: impl ToString) -> StoreError {
    StoreError::Unreadable(printable(&error.to_string(), 200))
}
