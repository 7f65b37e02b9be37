//! Who is calling, and which tenant the call is about.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequestParts, RawPathParams},
    http::{Extensions, HeaderMap, StatusCode, header::AUTHORIZATION, request::Parts},
};

use super::{Problem, Result, Services, account::Account, route::Who, signature::Described};
use crate::{
    api::{CallerView, Name, Role},
    catalog::{Credential, Key, Resource, Source, Tenant, public_id},
    control::{Control, ControlError, SavedSecrets},
    digest::Digest,
    id::TenantId,
};

/// The tenant in the path, or the operator if the path names none. A key only ever gets its own tenant.
pub struct Access(pub Arc<Tenant>);

/// Like [`Access`], but without waiting for a node of a cluster to load the tenant's latest rules.
pub struct PromptAccess(pub Arc<Tenant>);

/// Writes in the caller's name. It gives no right by itself.
pub struct By(pub Control);

/// The last name in the path.
pub struct Named(pub Name);

/// Like [`Named`], but the name may be `shared:NAME`.
pub struct Referenced(pub Name);

/// The `{bucket}` in the path.
pub struct Bucket(pub String);

/// Whose token a request has. The route's guard puts it into the request once it has admitted the caller.
#[derive(Clone)]
pub enum Caller {
    Admin,
    /// One of the operator's keys.
    Operator(Arc<Key>),
    Key(Arc<Tenant>, Arc<Key>),
}

impl Caller {
    /// Refuses a key that has expired, or whose tenant is suspended.
    pub fn with_key(tenant: Arc<Tenant>, key: Arc<Key>) -> Result<Self> {
        if key.has_expired() {
            return Err(unauthorized("this key has expired"));
        }
        Ok(if tenant.is_operator() { Self::Operator(key) } else { Self::Key(active(tenant)?, key) })
    }

    pub fn key(&self) -> Option<&Arc<Key>> {
        if let Self::Key(_, key) | Self::Operator(key) = self { Some(key) } else { None }
    }

    /// Whose token it is.
    pub fn owner(&self) -> TenantId {
        if let Self::Key(tenant, _) = self { tenant.id } else { TenantId::OPERATOR }
    }

    pub fn is_operator(&self) -> bool {
        self.owner() == TenantId::OPERATOR
    }

    pub fn require(&self, needed: Role) -> Result<()> {
        if let Some(key) = self.key().filter(|key| key.spec.role < needed) {
            let detail = match key.spec.role {
                Role::Consume => "a key with the role \"consume\" works only with a client of SQS".to_owned(),
                _ => format!("this takes a key with the role \"{needed}\""),
            };
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
        Ok(())
    }

    pub fn secrets(&self) -> SavedSecrets {
        if self.require(Role::Write).is_ok() { SavedSecrets::Usable } else { SavedSecrets::Hidden }
    }

    pub fn control(&self, services: &Services) -> Control {
        self.key().map_or_else(|| services.control.by("admin"), |key| services.control.with_key(self.owner(), key))
    }

    /// Fails if the key has stopped working since the request came.
    pub fn check_again(&self, services: &Services) -> Result<()> {
        let Some(key) = self.key() else { return Ok(()) };
        let (tenant, _) = services.catalog.credential(key.token.sha256).ok_or(ControlError::Revoked)?;
        Self::with_key(tenant, Arc::clone(key)).map(drop)
    }

    /// Completes when the key is revoked, or its tenant is suspended or deleted. None of the tenant's commits is under
    /// way at that moment, so a call can be dropped then without parting a commit from its publication. A call with an
    /// operator's key may be committing for any tenant, so it is never dropped. It checks its key at each commit.
    pub async fn dismissed(&self, services: &Services) -> Problem {
        let Self::Key(tenant, key) = self else { return std::future::pending().await };
        if let Some(mut snapshots) = services.catalog.watch(tenant.id) {
            let _ = snapshots.wait_for(|now| now.spec.suspended || !now.keys.contains_key(&key.id)).await;
        }
        drop(tenant.quotas.write.lock().await);
        self.check_again(services).err().unwrap_or_else(|| ControlError::Suspended.into())
    }
}

pub async fn caller(caller: Caller) -> Json<CallerView> {
    let tenant = if let Caller::Key(tenant, _) = &caller { Some(tenant) } else { None };
    Json(CallerView {
        admin: caller.is_operator(),
        tenant: tenant.map(|tenant| tenant.name.clone()),
        tenant_id: tenant.map(|tenant| public_id(tenant.id)),
        role: caller.key().map(|key| key.spec.role),
        key: caller.key().map(|key| key.view("")),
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
    if tenant.spec.suspended { Err(ControlError::Suspended.into()) } else { Ok(tenant) }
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
        Some((_, Credential::Revoked(_))) | None => Err(unauthorized("this token is not valid")),
    }
}

/// The tenant whose key a request has, if it has one.
pub fn tenant_of(services: &Services, headers: &HeaderMap) -> Option<Arc<Tenant>> {
    if let Ok(Caller::Key(tenant, _)) = identify(services, headers) { Some(tenant) } else { None }
}

/// The last parameter of the path that has one of the `wanted` names.
async fn path_param(parts: &mut Parts, wanted: &[&str]) -> Result<Option<String>> {
    let params = RawPathParams::from_request_parts(parts, &()).await;
    let params = params.map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "the path is not UTF-8"))?;
    Ok(params.iter().filter(|(name, _)| wanted.contains(name)).last().map(|(_, value)| value.to_owned()))
}

/// The caller, if it is one of those `who` may call the route.
pub async fn authorize(services: &Services, who: Who, parts: &mut Parts) -> Result<Caller> {
    let caller = identify(services, &parts.headers)?;
    let Caller::Key(tenant, _) = &caller else {
        let needed = match who {
            Who::Key(role) => role,
            _ if parts.method.is_safe() => Role::Read,
            _ => Role::Write,
        };
        return caller.require(needed).map(|()| caller);
    };
    if let Some(name) = path_param(parts, &["tenant"]).await?.filter(|name| *tenant.name != **name) {
        // The answer is the same whether or not that tenant exists.
        return Err(ControlError::no_tenant(&name).into());
    }
    match who {
        Who::Key(role) => caller.require(role).map(|()| caller),
        _ => Err(Problem::new(StatusCode::FORBIDDEN, "this takes the admin token, or an operator's key")),
    }
}

/// It fails on a route that is open to anyone, since no caller is admitted there.
pub fn admitted<T: Clone + Send + Sync + 'static>(extensions: &Extensions) -> Result<T> {
    extensions.get().cloned().ok_or_else(|| unauthorized("this route has admitted no caller"))
}

async fn addressed(parts: &mut Parts, services: &Services) -> Result<Arc<Tenant>> {
    match (admitted(&parts.extensions)?, path_param(parts, &["tenant"]).await?) {
        (Caller::Key(tenant, _), _) => Ok(tenant),
        (_, None) => Ok(services.catalog.operator()),
        (_, Some(name)) => Ok(services.catalog.tenant(&name).ok_or_else(|| ControlError::no_tenant(&name))?),
    }
}

/// The tenant as it is now, with all of its rules.
pub async fn newest(services: &Services, tenant: &Tenant) -> Result<Arc<Tenant>> {
    let gone = || ControlError::no_tenant(&tenant.name);
    let known = services.catalog.by_id(tenant.id).ok_or_else(gone)?;
    Ok(services.catalog.caught_up(known).await?.ok_or_else(gone)?)
}

/// Each extractor as an expression of the request's head and the services.
macro_rules! extractors {
    ($($name:ident = |$parts:ident, $services:pat_param| $body:expr;)*) => {
        $(impl FromRequestParts<Arc<Services>> for $name {
            type Rejection = Problem;

            async fn from_request_parts($parts: &mut Parts, $services: &Arc<Services>) -> Result<Self> {
                $body
            }
        }

        impl Described for $name {})*
    };
}

extractors! {
    Caller = |parts, _| admitted(&parts.extensions);
    Account = |parts, _| admitted(&parts.extensions);
    By = |parts, services| Ok(Self(admitted::<Caller>(&parts.extensions)?.control(services)));
    Access = |parts, services| {
        let tenant = addressed(parts, services).await?;
        Ok(Self(newest(services, &tenant).await?))
    };
    PromptAccess = |parts, services| addressed(parts, services).await.map(Self);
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
