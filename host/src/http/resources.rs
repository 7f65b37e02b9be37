//! A tenant's keys, sources, targets, modules and rules, and the operator's.

use std::{convert::Infallible, ops::Bound};

use axum::{
    Json,
    extract::{FromRequestParts, Request, State},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    App, Result,
    auth::{Access, By, Caller, Named, Referenced},
    body::{self, JsonBody},
    paging::{ListQuery, page},
};
use crate::{
    catalog::{Resource, SavedModule},
    control::{Precondition, Saved, etag, find, find_target},
    model::merged,
    rule::Revision,
    target::Target,
};

impl<S: Sync> FromRequestParts<S> for Precondition {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let text = |name| parts.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        Ok(Self { if_match: text(header::IF_MATCH), if_none_match: text(header::IF_NONE_MATCH) })
    }
}

impl IntoResponse for Saved {
    fn into_response(self) -> Response {
        let Self { created, mut view, shown_once } = self;
        let headers = [(header::ETAG, etag(&view)), (header::CACHE_CONTROL, "no-store".to_owned())];
        shown_once.into_iter().for_each(|(field, secret)| view[field] = secret.into());
        (if created { StatusCode::CREATED } else { StatusCode::OK }, headers, Json(view)).into_response()
    }
}

pub fn shown(view: Value) -> Response {
    ([(header::ETAG, etag(&view))], Json(view)).into_response()
}

pub async fn list<R: Resource>(State(app): App, Access(tenant): Access, query: ListQuery) -> Result<Json<Value>> {
    query.only([])?;
    let from = query.after.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
    let rest = R::shelf(&tenant).range::<str, _>((from, Bound::Unbounded));
    Ok(query.page_by_name(rest.map(|(name, resource)| (name.to_string(), resource.view(&app.region)))))
}

pub async fn one<R: Resource>(State(app): App, Access(tenant): Access, Named(name): Named) -> Result<Response> {
    Ok(shown(find::<R>(&tenant, &name)?.view(&app.region)))
}

/// Also a shared one that the tenant may use.
pub async fn target(State(app): App, Access(tenant): Access, Referenced(name): Referenced) -> Result<Response> {
    let target = find_target(&tenant, &name)?;
    Ok(shown(tenant.targets.get(&name).map_or_else(|| granted(target, &app.region), |own| own.view(&app.region))))
}

pub fn granted(target: &Target, region: &str) -> Value {
    merged([json!({"name": target.name}), target.view(region)]).into()
}

/// Handlers that only pass their request on to the method of `Control` with the same name.
macro_rules! pass_on {
    (put: $($put:ident),*; delete: $($delete:ident),*) => {
        $(pub async fn $put(
            Access(tenant): Access,
            By(control): By,
            Named(name): Named,
            when: Precondition,
            JsonBody(body): JsonBody,
        ) -> Result<Saved> {
            Ok(control.$put(&tenant, &name, body, &when).await?)
        })*

        $(pub async fn $delete(
            Access(tenant): Access,
            By(control): By,
            Named(name): Named,
            when: Precondition,
        ) -> Result<StatusCode> {
            control.$delete(&tenant, &name, &when).await?;
            Ok(StatusCode::NO_CONTENT)
        })*
    };
}

pass_on! {
    put: put_source, put_target, put_rule;
    delete: delete_key, delete_source, delete_target, delete_module, delete_rule
}

pub async fn create_key(
    Access(tenant): Access,
    By(control): By,
    caller: Caller,
    JsonBody(body): JsonBody,
) -> Result<Saved> {
    Ok(control.create_key(&tenant, body, caller.key().and_then(|key| key.spec.expires_at)).await?)
}

pub async fn rotate_source_token(
    Access(tenant): Access,
    By(control): By,
    Named(name): Named,
    JsonBody(body): JsonBody,
) -> Result<Saved> {
    Ok(control.rotate_source_token(&tenant, &name, body).await?)
}

pub async fn put_module(
    access: Result<Access>,
    by: Result<By>,
    name: Result<Named>,
    when: Precondition,
    request: Request,
) -> Result<Saved> {
    let checked = access.and_then(|Access(tenant)| Ok((name?.0, tenant.count_upload().map(|()| tenant)?)));
    let (request, (name, tenant)) = body::admit(request, checked).await?;
    let wasm = body::read(request, tenant.limits.module_bytes as usize, "`module_bytes`").await?;
    Ok(by?.0.put_module(&tenant, &name, wasm, &when).await?)
}

pub async fn module_versions(Access(tenant): Access, Named(name): Named) -> Result<Json<Value>> {
    Ok(page(find::<SavedModule>(&tenant, &name)?.versions.iter().map(|version| json!(version)).collect(), None))
}

pub async fn rule_revisions(State(app): App, Access(tenant): Access, Named(name): Named) -> Result<Json<Value>> {
    Ok(page(app.control.revisions(&tenant, &name).await?.iter().map(Revision::view).collect(), None))
}
