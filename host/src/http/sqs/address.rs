//! The names and URLs of queues.

use std::{convert::Infallible, sync::Arc};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts, uri::Authority},
};

use super::{
    Call, Result,
    error::{Code, SqsError},
    required,
};
use crate::{
    api::{Name, TargetView},
    catalog::Tenant,
    http::{Services, signature::Described},
    printable::printable,
    targets::{KindName, Target},
};

/// The scheme, host and port by which the client has reached the server.
pub struct Origin(String);

impl Origin {
    pub(super) fn of(headers: &HeaderMap, services: &Services) -> Self {
        let is_secure = services.has_tls || headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let host = host.as_ref().map_or("localhost", Authority::as_str);
        Self(format!("{}://{host}", if is_secure { "https" } else { "http" }))
    }

    /// The tenant's name stands where SQS has the number of an account.
    pub(super) fn queue_url(&self, tenant: &Tenant, target: &Name) -> String {
        format!("{}/{}/{}", self.0, tenant.name, queue_name(target))
    }

    /// Adds `queue_url` if the target is a queue. That is no part of the entity tag, since it depends on the request.
    pub fn complete(&self, tenant: &Tenant, view: TargetView) -> TargetView {
        let has_url = view.kind == KindName::Queue.to_string() && !tenant.is_operator();
        let queue_url = has_url.then(|| self.queue_url(tenant, &view.name));
        TargetView { queue_url, ..view }
    }
}

impl FromRequestParts<Arc<Services>> for Origin {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, services: &Arc<Services>) -> std::result::Result<Self, Infallible> {
        Ok(Self::of(&parts.headers, services))
    }
}

impl Described for Origin {}

/// SQS has no `:` in its names, and a target has no `_` in its own.
pub fn queue_name(target: &Name) -> String {
    target.replace(':', "_")
}

impl Call<'_> {
    /// The URL's host is ignored, since a server has many names.
    pub(super) fn find_queue(&self, url: Option<&str>) -> Result<&Arc<Target>> {
        let url = required("QueueUrl", url.or(Some(&*self.path).filter(|path| *path != "/")))?;
        let mut segments = url.trim_end_matches('/').rsplit('/');
        let name = segments.next().unwrap_or_default();
        self.queue_named(segments.next(), name)
    }

    /// The answer is the same whether or not another tenant has such a queue.
    pub(super) fn queue_named(&self, owner: Option<&str>, name: &str) -> Result<&Arc<Target>> {
        let missing = |message| SqsError::new(Code::QueueDoesNotExist, message);
        let tenant = &self.tenant.name;
        if owner.is_some_and(|owner| *owner != **tenant) {
            return Err(missing(format!("this key reaches only the queues under `/{tenant}/`")));
        }
        let target = self.tenant.target(&name.replace('_', ":")).filter(|target| target.is_queue());
        target.ok_or_else(|| missing(format!("the tenant has no target `{}` of the kind `queue`", printable(name, 80))))
    }
}
