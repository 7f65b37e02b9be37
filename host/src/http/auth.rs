//! Who is calling, and which tenant they may touch. A handler gets its tenant only through one of these extractors.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequestParts, RawPathParams},
    http::{HeaderMap, Method, StatusCode, header::AUTHORIZATION, request::Parts},
};
use serde_json::{Value, json};

use super::{Problem, Result, Services};
use crate::{
    catalog::{Credential, Key, Source, Tenant},
    control::{Control, ControlError},
    model::{Digest, Name, Role},
};

/// The holder of an admin token.
pub struct Admin;

/// The tenant in the path, for a caller who may read it (GET) or write it (other methods). A path without a tenant
/// gives the operator, and takes an admin token.
pub struct Access(pub Arc<Tenant>);

/// The tenant in the path, for a caller who may at least test its rules.
pub struct TestAccess(pub Arc<Tenant>);

/// Writes in the caller's name. It gives no right by itself.
pub struct By(pub Control);

/// The last name in the path.
pub struct Named(pub Name);

/// The same, where it may be `shared:NAME`.
pub struct Referenced(pub Name);

/// The `{bucket}` in the path.
pub struct Bucket(pub String);

/// Whose token a request has.
#[derive(Clone)]
pub enum Caller {
    Admin,
    Key(Arc<Tenant>, Arc<Key>),
}

impl Caller {
    /// Refuses a key that has expired, or whose tenant is suspended.
    pub fn with_key(tenant: Arc<Tenant>, key: Arc<Key>) -> Result<Self> {
        if key.has_expired() { Err(unauthorized("this key has expired")) } else { Ok(Self::Key(active(tenant)?, key)) }
    }

    pub fn key(&self) -> Option<&Key> {
        if let Self::Key(_, key) = self { Some(key) } else { None }
    }

    pub fn require(&self, needed: Role) -> Result<()> {
        if self.key().is_some_and(|key| key.spec.role < needed) {
            let detail = format!("this takes a key with the role {}", json!(needed));
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
        Ok(())
    }

    pub fn control(&self, services: &Services) -> Control {
        services.control.by(&self.key().map_or_else(|| "admin".to_owned(), |key| format!("key/{}", key.id)))
    }
}

pub async fn caller(caller: Caller) -> Json<Value> {
    Json(match caller {
        Caller::Admin => json!({"admin": true, "tenant": null, "role": null}),
        Caller::Key(tenant, key) => json!({"admin": false, "tenant": tenant.name, "role": key.spec.role}),
    })
}

fn unauthorized(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, detail)
}

pub fn bearer(headers: &HeaderMap) -> Result<&str> {
    let value = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let token =
        value.and_then(|value| value.split_once(' ')).filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    token.map(|(_, token)| token.trim()).ok_or_else(|| unauthorized("send a token, as `Authorization: Bearer TOKEN`"))
}

/// The source that a token with this hash belongs to, with its owner.
pub fn source(services: &Services, token: Digest) -> Result<(Arc<Tenant>, Arc<Source>)> {
    match services.catalog.credential(token) {
        // A broken tenant's events are queued, since some stores never send an event again.
        Some((tenant, Credential::Source(source))) if tenant.broken_settings().is_some() => Ok((tenant, source)),
        Some((tenant, Credential::Source(source))) => Ok((active(tenant)?, source)),
        _ => Err(unauthorized("this is not the token of a source")),
    }
}

fn active(tenant: Arc<Tenant>) -> Result<Arc<Tenant>> {
    if tenant.broken_settings().is_some() {
        let detail = "the tenant is broken: its settings cannot be loaded, and the operator must save them again";
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    if tenant.spec.suspended { Err(Problem::new(StatusCode::FORBIDDEN, "the tenant is suspended")) } else { Ok(tenant) }
}

fn identify(services: &Services, headers: &HeaderMap) -> Result<Caller> {
    // Only hashes are compared, so the time that a comparison takes tells nothing about a token.
    let hash = Digest::of(bearer(headers)?.as_bytes());
    if services.admin_tokens.read().contains(&hash) {
        return Ok(Caller::Admin);
    }
    match services.catalog.credential(hash) {
        Some((tenant, Credential::Key(key))) => Caller::with_key(tenant, key),
        Some((_, Credential::Source(_))) => Err(unauthorized("this is a source's token, which can only post events")),
        None => Err(unauthorized("this token is not valid")),
    }
}

/// The tenant whose key a request has, if it has one.
pub fn tenant_of(services: &Services, headers: &HeaderMap) -> Option<Arc<Tenant>> {
    if let Ok(Caller::Key(tenant, _)) = identify(services, headers) { Some(tenant) } else { None }
}

/// The last that has one of these names.
async fn path_param(parts: &mut Parts, wanted: &[&str]) -> Result<Option<String>> {
    let params = RawPathParams::from_request_parts(parts, &()).await;
    let params = params.map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "the path is not UTF-8"))?;
    Ok(params.iter().filter(|(name, _)| wanted.contains(name)).last().map(|(_, value)| value.to_owned()))
}

fn not_admin() -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "this takes the admin token")
}

async fn tenant_for(parts: &mut Parts, services: &Services, needed: Role) -> Result<Arc<Tenant>> {
    let caller = identify(services, &parts.headers)?;
    match (&caller, path_param(parts, &["tenant"]).await?) {
        (Caller::Admin, None) => Ok(services.catalog.operator()),
        (Caller::Admin, Some(name)) => {
            Ok(services.catalog.tenant(&name).ok_or_else(|| ControlError::no_tenant(&name))?)
        }
        (Caller::Key(..), None) => Err(not_admin()),
        // The same answer whether or not that tenant exists.
        (Caller::Key(tenant, _), Some(name)) if *tenant.name != name => Err(ControlError::no_tenant(&name).into()),
        (Caller::Key(tenant, _), Some(_)) => caller.require(needed).map(|()| Arc::clone(tenant)),
    }
}

/// Each extractor as an expression of the request's head and the services.
macro_rules! extractors {
    ($($name:ident = |$parts:ident, $services:pat_param| $body:expr;)*) => {
        $(impl FromRequestParts<Arc<Services>> for $name {
            type Rejection = Problem;

            async fn from_request_parts($parts: &mut Parts, $services: &Arc<Services>) -> Result<Self> {
                $body
            }
        })*
    };
}

extractors! {
    Caller = |parts, services| identify(services, &parts.headers);
    By = |parts, services| Ok(Self(identify(services, &parts.headers)?.control(services)));
    Admin = |parts, services| match identify(services, &parts.headers)? {
        Caller::Admin => Ok(Self),
        Caller::Key(..) => tenant_for(parts, services, Role::Test).await.and(Err(not_admin())),
    };
    Access = |parts, services| {
        let needed = if matches!(parts.method, Method::GET | Method::HEAD) { Role::Read } else { Role::Write };
        tenant_for(parts, services, needed).await.map(Self)
    };
    TestAccess = |parts, services| tenant_for(parts, services, Role::Test).await.map(Self);
    Named = |parts, _| {
        let name = path_param(parts, &["tenant", "name", "id"]).await?.unwrap_or_default().parse::<Name>();
        Ok(Self(name.map_err(|error| error.under("name"))?))
    };
    Referenced = |parts, _| {
        let name = Name::reference(&path_param(parts, &["name"]).await?.unwrap_or_default());
        Ok(Self(name.map_err(|error| error.under("name"))?))
    };
    Bucket = |parts, _| Ok(Self(path_param(parts, &["bucket"]).await?.unwrap_or_default()));
}
