//! Uploading modules, and their versions and uses.

use axum::{Json, extract::State, http::header::CONTENT_TYPE};

use super::{
    App, Result,
    account::Account,
    auth::{Access, By, Named},
    body::{self, LargeBody},
    signature::{Encoded, ModuleBytes},
};
use crate::{
    api::{Invalid, Listing, ModuleUse, ModuleVersion, ModuleView, Name},
    catalog::{SavedModule, Tenant},
    control::{ControlError, Precondition, Saved, find, pinned_versions},
    rule::media_type,
};

pub async fn put(
    access: Result<Access>,
    By(control): By,
    name: Result<Named>,
    account: Account,
    when: Precondition,
    body: LargeBody<ModuleBytes>,
) -> Result<Saved<ModuleView>> {
    let checked = access.and_then(|Access(tenant)| Ok((name?.0, tenant.count_upload().map(|()| tenant)?)));
    let (request, (name, tenant)) = body::admit(body.request, checked).await?;
    let content_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let is_script = matches!(&*media_type(content_type), "text/javascript" | "application/javascript");
    let bytes = body::read(&account, request, tenant.limits.module_bytes as usize, "`module_bytes`").await?;
    Ok(control.put_module(&tenant, &name, bytes, is_script, &when).await?)
}

pub async fn versions(Access(tenant): Access, Named(name): Named) -> Result<Json<Listing<ModuleVersion>>> {
    Ok(Json(Listing::whole(find::<SavedModule>(&tenant, &name)?.versions.clone())))
}

/// The versions of one of the operator's modules, which every tenant may use.
pub async fn shared_versions(Access(tenant): Access, Named(name): Named) -> Result<Json<Listing<ModuleVersion>>> {
    let modules = &tenant.shared.modules;
    let unknown = || ControlError::NotFound(Invalid::unknown("module", &name.shared(), modules.keys()).message);
    Ok(Json(Listing::whole(modules.get(&name.shared()).ok_or_else(unknown)?.versions.clone())))
}

pub async fn uses(
    State(app): App,
    Access(owner): Access,
    account: Account,
    Named(name): Named,
) -> Result<Encoded<Json<Listing<ModuleUse>>>> {
    find::<SavedModule>(&owner, &name)?;
    let reference = owner.known_as(&name);
    let tenants = if owner.is_operator() { app.catalog.tenants(None, usize::MAX) } else { vec![owner] };
    let list = move || Ok(Listing::whole(tenants.iter().flat_map(|tenant| uses_in(tenant, &reference)).collect()));
    account.answer(64 << 10, list).await
}

fn uses_in(tenant: &Tenant, module: &Name) -> Vec<ModuleUse> {
    let of_rules = tenant.rules.values().map(|rule| (Some(rule.name()), &rule.spec().filters[..]));
    let mut uses = Vec::new();
    for (rule, filters) in of_rules.chain([(None, &tenant.spec.filters[..])]) {
        let of_version = |version| ModuleUse { tenant: tenant.name.clone(), rule: rule.cloned(), version };
        uses.extend(pinned_versions(filters, module).map(of_version));
    }
    uses
}
