//! Who is calling, and which tenant they may touch. A handler gets its tenant only through one of these extractors.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::{HeaderMap, Method, StatusCode, header::AUTHORIZATION, request::Parts},
};
use jiff::Timestamp;

use super::{Problem, Result, Services};
use crate::{
    catalog::{Credential, Source, Tenant},
    control::ControlError,
    model::{Digest, Name, Role},
};

/// The holder of the admin token.
pub struct Admin;

/// The tenant in the path, for a caller who may read it (GET) or write it (other methods).
pub struct Access(pub Arc<Tenant>);

/// The tenant in the path, for a caller who may at least test its rules.
pub struct TestAccess(pub Arc<Tenant>);

/// The last name in the path.
pub struct Named(pub Name);

enum Caller {
    Admin,
    Key(Arc<Tenant>, Role),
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

/// The source that a token belongs to. It decides the tenant; the body never does.
pub fn source(services: &Services, token: &str) -> Result<(Arc<Tenant>, Arc<Source>)> {
    match services.catalog.credential(Digest::of(token.as_bytes())) {
        Some((tenant, Credential::Source(source))) => Ok((active(tenant)?, source)),
        _ => Err(unauthorized("this is not the token of a source")),
    }
}

fn active(tenant: Arc<Tenant>) -> Result<Arc<Tenant>> {
    if tenant.spec.suspended { Err(Problem::new(StatusCode::FORBIDDEN, "the tenant is suspended")) } else { Ok(tenant) }
}

fn identify(services: &Services, headers: &HeaderMap) -> Result<Caller> {
    // Only hashes are compared, so the time that a comparison takes tells nothing about a token.
    let hash = Digest::of(bearer(headers)?.as_bytes());
    if hash == services.admin_token {
        return Ok(Caller::Admin);
    }
    match services.catalog.credential(hash) {
        Some((_, Credential::Key(key))) if key.spec.expires_at.is_some_and(|at| at <= Timestamp::now()) => {
            Err(unauthorized("this key has expired"))
        }
        Some((tenant, Credential::Key(key))) => Ok(Caller::Key(active(tenant)?, key.spec.role)),
        Some((_, Credential::Source(_))) => Err(unauthorized("this is a source's token, which can only post events")),
        None => Err(unauthorized("this token is not valid")),
    }
}

async fn path_params(parts: &mut Parts) -> Result<Vec<String>> {
    let params = RawPathParams::from_request_parts(parts, &()).await;
    let params = params.map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "the path is not UTF-8"))?;
    Ok(params.iter().map(|(_, value)| value.to_owned()).collect())
}

async fn tenant_for(parts: &mut Parts, services: &Services, needed: Role) -> Result<Arc<Tenant>> {
    let caller = identify(services, &parts.headers)?;
    let name = path_params(parts).await?.into_iter().next().unwrap_or_default();
    match caller {
        Caller::Admin => Ok(services.catalog.tenant(&name).ok_or_else(|| ControlError::no_tenant(&name))?),
        // The same answer whether or not that tenant exists.
        Caller::Key(tenant, _) if *tenant.name != name => Err(ControlError::no_tenant(&name).into()),
        Caller::Key(tenant, role) if role >= needed => Ok(tenant),
        Caller::Key(..) => Err(Problem::new(
            StatusCode::FORBIDDEN,
            format!("this takes a key with the role {}", serde_json::json!(needed)),
        )),
    }
}

impl FromRequestParts<Arc<Services>> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, services: &Arc<Services>) -> Result<Self> {
        match (identify(services, &parts.headers)?, path_params(parts).await?.first()) {
            (Caller::Admin, _) => Ok(Self),
            (Caller::Key(tenant, _), Some(name)) if *tenant.name != **name => Err(ControlError::no_tenant(name).into()),
            (Caller::Key(..), _) => Err(Problem::new(StatusCode::FORBIDDEN, "this takes the admin token")),
        }
    }
}

impl FromRequestParts<Arc<Services>> for Access {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, services: &Arc<Services>) -> Result<Self> {
        let needed = if matches!(parts.method, Method::GET | Method::HEAD) { Role::Read } else { Role::Write };
        tenant_for(parts, services, needed).await.map(Self)
    }
}

impl FromRequestParts<Arc<Services>> for TestAccess {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, services: &Arc<Services>) -> Result<Self> {
        tenant_for(parts, services, Role::Test).await.map(Self)
    }
}

impl FromRequestParts<Arc<Services>> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<Services>) -> Result<Self> {
        let name = path_params(parts).await?.pop().unwrap_or_default().parse::<Name>();
        Ok(Self(name.map_err(|error| error.under("name"))?))
    }
}
