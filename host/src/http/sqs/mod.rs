//! The protocol of Amazon SQS, by which consumers take messages from a tenant's queues.
//!
//! SQS has a JSON protocol, and an older one with forms and XML. [`query`] translates between the two, so the actions
//! know only JSON.

mod address;
mod error;
mod messages;
pub mod query;
mod queues;
mod receipt;

use std::{str::FromStr, sync::Arc, time::Duration};

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderName, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub use self::address::Origin;
use self::error::{Code, SqsError};
use super::{
    Problem, Services,
    account::Account,
    auth::{self, Caller},
    body,
    sigv4::Signed,
};
use crate::{
    api::{Role, from_json},
    catalog::{STALENESS, Tenant},
    printable::printable,
};

type Result<T> = std::result::Result<T, SqsError>;

/// A signature covers the body, so that is read before the caller is known. It has room for a batch of SQS's own handles.
const MAX_BODY_BYTES: usize = 32 << 10;
const TARGET: HeaderName = HeaderName::from_static("x-amz-target");
const REQUEST_ID: HeaderName = HeaderName::from_static("x-amzn-requestid");

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display, strum::VariantNames)]
enum Action {
    ReceiveMessage,
    DeleteMessage,
    DeleteMessageBatch,
    ChangeMessageVisibility,
    ChangeMessageVisibilityBatch,
    GetQueueUrl,
    GetQueueAttributes,
    ListQueues,
    PurgeQueue,
}

impl Action {
    fn named(name: &str) -> Result<Self> {
        Self::from_str(name).map_err(|_| {
            let known = <Self as strum::VariantNames>::VARIANTS.join(", ");
            let message = format!(
                "bucketsieve does not have the action `{}`. A queue is a target of the kind `queue`, and only rules fill it. \
                 The actions are {known}",
                printable(name, 80)
            );
            SqsError::new(Code::UnsupportedOperation, message)
        })
    }

    fn is_allowed_for(self, role: Role) -> bool {
        match role {
            Role::Consume | Role::Write => true,
            Role::Read => matches!(self, Self::GetQueueUrl | Self::GetQueueAttributes | Self::ListQueues),
            Role::Test => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Json,
    Query,
}

/// How to write the answer to one request.
#[derive(Clone)]
struct Dialect {
    protocol: Protocol,
    request_id: String,
}

impl Dialect {
    fn of(headers: &HeaderMap) -> Self {
        let protocol = if headers.contains_key(TARGET) { Protocol::Json } else { Protocol::Query };
        Self { protocol, request_id: format!("{:032x}", fastrand::u128(..)) }
    }

    fn respond(&self, status: StatusCode, body: impl IntoResponse) -> Response {
        let content_type = match self.protocol {
            Protocol::Json => "application/x-amz-json-1.0",
            Protocol::Query => "text/xml",
        };
        (status, [(header::CONTENT_TYPE, content_type), (REQUEST_ID, &self.request_id)], body).into_response()
    }

    /// The answer takes about `bytes`.
    fn answer(&self, action: Action, result: &impl Serialize, bytes: usize) -> Response {
        if self.protocol == Protocol::Query {
            return self
                .respond(StatusCode::OK, query::write_answer(&action.to_string(), &json!(result), &self.request_id));
        }
        let mut body = Vec::with_capacity(bytes);
        serde_json::to_writer(&mut body, result).expect("strings and numbers always serialise");
        self.respond(StatusCode::OK, body)
    }
}

/// It goes by the headers alone, since a queue's URL starts with its tenant's name, which may be `v1` or `ui`.
pub fn is_sqs_request<B>(request: &hyper::Request<B>) -> bool {
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    let is_form =
        || header(header::CONTENT_TYPE).is_some_and(|text| text.starts_with("application/x-www-form-urlencoded"));
    header(TARGET).is_some_and(|target| target.starts_with("AmazonSQS."))
        || match header(header::AUTHORIZATION) {
            Some(authorization) => authorization.contains("/sqs/aws4_request"),
            None => request.method() == Method::POST && request.uri() == "/" && is_form(),
        }
}

pub async fn answer(app: Arc<Services>, request: Request) -> Response {
    let dialect = Dialect::of(request.headers());
    let response = serve(&app, request, &dialect).await.unwrap_or_else(|error| error.into_response(&dialect));
    app.metrics.requests.add(response.status().into(), 1);
    response
}

async fn serve(app: &Services, request: Request, dialect: &Dialect) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let body = body::read_within(None, Request::new(body), MAX_BODY_BYTES, "for SQS").await?;
    app.sync.catch_up(STALENESS).await.map_err(Problem::from)?;
    let (tenant, caller) = authenticate(app, &parts, &body)?;
    let account = Account::of(&caller, &app.budgets);
    let origin = Origin::of(&parts.headers, app);
    let path = parts.uri.path().to_owned();
    let (name, arguments) =
        account.work(body.len() + parts.uri.query().map_or(0, str::len), move || read_call(&parts, &body)).await?;
    let action = Action::named(&name)?;
    if let Some(key) = caller.key().filter(|key| !action.is_allowed_for(key.spec.role)) {
        let message = format!("a key with the role \"{}\" may not call {action}; use a \"consume\" key", key.spec.role);
        return Err(SqsError::new(Code::AccessDenied, message));
    }
    let call = Call { app, tenant: auth::newest(app, &tenant).await?, account, origin, path, caller, action, dialect };
    let response = tokio::select! {
        biased;
        problem = call.key_ended() => return Err(problem.into()),
        response = call.run(arguments) => response?,
    };
    Ok(call.account.charge(response).await)
}

fn authenticate(app: &Services, parts: &Parts, body: &[u8]) -> Result<(Arc<Tenant>, Caller)> {
    let signed = Signed::read_with_body("sqs", parts, body, Timestamp::now())?;
    // Otherwise a request that was overheard could be sent again as another action.
    if parts.headers.contains_key(TARGET) && !signed.covers(TARGET.as_str()) {
        return Err(SqsError::new(Code::IncompleteSignature, "SignedHeaders must have `x-amz-target`"));
    }
    let Some((tenant, key)) = app.control.signer(&signed.access_key, |secret| signed.is_by(secret)) else {
        return Err(if app.catalog.holders(&signed.access_key).is_empty() {
            SqsError::new(Code::InvalidClientTokenId, "no key has this access key")
        } else {
            SqsError::new(Code::SignatureDoesNotMatch, "the signature does not match the request and the secret key")
        });
    };
    Ok((Arc::clone(&tenant), Caller::with_key(tenant, key)?))
}

/// The name of the action, and its arguments as the JSON protocol has them.
fn read_call(parts: &Parts, body: &bytes::Bytes) -> Result<(String, Value)> {
    if let Some(target) = parts.headers.get(TARGET) {
        let target = String::from_utf8_lossy(target.as_bytes());
        return Ok((target.trim_start_matches("AmazonSQS.").to_owned(), body::parse(body)?));
    }
    let form = if body.is_empty() { parts.uri.query().unwrap_or_default().as_bytes() } else { body };
    let mut arguments = query::read_form(form).map_err(SqsError::invalid)?;
    match arguments.shift_remove("Action") {
        Some(Value::String(name)) => Ok((name, arguments.into())),
        _ => Err(SqsError::new(Code::MissingAction, "the request must have the parameter `Action`")),
    }
}

/// Arguments that SQS has gained since are ignored, so that newer clients keep working.
fn read<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    from_json(arguments).map_err(SqsError::invalid)
}

fn required<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| SqsError::new(Code::MissingParameter, format!("the request must have the parameter `{name}`")))
}

fn within(name: &str, value: i64, range: std::ops::RangeInclusive<u64>) -> Result<u64> {
    let wrong =
        || SqsError::invalid(format!("{name} is {value}; it must be from {} to {}", range.start(), range.end()));
    u64::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(wrong)
}

/// The answer of an action that returns nothing.
#[derive(Serialize)]
struct Nothing {}

/// One request, whose caller is known.
struct Call<'a> {
    app: &'a Services,
    tenant: Arc<Tenant>,
    caller: Caller,
    account: Account,
    origin: Origin,
    /// Old clients name the queue only here.
    path: String,
    action: Action,
    dialect: &'a Dialect,
}

impl Call<'_> {
    async fn run(&self, arguments: Value) -> Result<Response> {
        // Polls have a limit of their own, and must not keep deletions waiting.
        let is_poll = self.action == Action::ReceiveMessage;
        let _turn = if is_poll { None } else { self.tenant.quotas.queue_calls.take(1).await };
        let queue_url = arguments.get("QueueUrl").and_then(Value::as_str).map(str::to_owned);
        let queue = || self.find_queue(queue_url.as_deref());
        match self.action {
            Action::ReceiveMessage => self.receive(queue()?, read(arguments)?).await,
            Action::DeleteMessage | Action::ChangeMessageVisibility => self.change(queue()?, read(arguments)?).await,
            Action::DeleteMessageBatch | Action::ChangeMessageVisibilityBatch => {
                self.change_batch(queue()?, read(arguments)?).await
            }
            Action::GetQueueUrl => self.queue_url(read(arguments)?),
            Action::GetQueueAttributes => self.attributes(queue()?, read(arguments)?).await,
            Action::ListQueues => self.list(read(arguments)?),
            Action::PurgeQueue => self.purge(queue()?).await,
        }
    }

    fn answer(&self, result: &impl Serialize) -> Response {
        self.dialect.answer(self.action, result, 256)
    }

    /// Completes when the key is revoked or expires, or its tenant is suspended or deleted.
    async fn key_ended(&self) -> Problem {
        const LONGEST_CALL: Duration = Duration::from_secs(3600);
        let expires_at = self.caller.key().and_then(|key| key.spec.expires_at);
        let left = expires_at.map(|at| Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default());
        let dismissed = self.caller.dismissed(self.app);
        match left.filter(|left| *left < LONGEST_CALL) {
            None => dismissed.await,
            Some(left) => tokio::time::timeout(left, dismissed)
                .await
                .unwrap_or_else(|_| Problem::new(StatusCode::UNAUTHORIZED, "this key has expired")),
        }
    }
}
