//! `POST /v1/tenants/{tenant}/dry-run`.

use std::sync::Arc;

use axum::{Json, extract::State};

use super::{
    App, Result,
    account::Account,
    auth::{self, Access, Caller},
    body::{self, LargeBody},
    signature::Encoded,
};
use crate::{
    api::{DryRunReport, DryRunRequest, Role},
    catalog::Tenant,
    control::Drafts,
    inspect::{Input, dry_run::DryRun},
    rule::Rule,
    source::MAX_BODY_BYTES,
};

pub async fn post(
    State(app): App,
    access: Result<Access>,
    caller: Caller,
    account: Account,
    body: LargeBody<Json<DryRunRequest>>,
) -> Result<Encoded<Json<DryRunReport>>> {
    let checked = access.and_then(|Access(tenant)| Ok(tenant.count_dry_run().map(|()| tenant)?));
    let (request, tenant) = body::admit(body.request, checked).await?;
    // The wait comes before the body is read, so that a tenant's waiting dry runs hold no memory.
    let _one_at_a_time = tenant.quotas.dry_run.lock().await;
    // This leaves room for an ingest body, and for one module in base64.
    let limit = MAX_BODY_BYTES + tenant.limits.module_bytes as usize * 3 / 2;
    let parse = |fields| Ok(DryRunRequest::parse(fields)?);
    let DryRunRequest { given, options } = body::read_json(&account, request, limit, "for a dry run", parse).await?;
    let only = options.rules_shown()?;
    if options.recent.is_some() {
        // The tenant's own events are more than a test key may see.
        caller.require(Role::Read)?;
    }

    let input = Input {
        given,
        recent: options.recent,
        source_kind: options.source_kind,
        source: options.source.map(|source| source.0),
    };
    let cases = input.cases(&app.inspector, &auth::newest(&app, &tenant).await?, &app.region).await?;
    // The tenant is read again, since the operator may have set a filter before the newest of these events came.
    let tenant = &auth::newest(&app, &tenant).await?;
    let isolated = options.isolated.unwrap_or(false);
    let drafts = Drafts {
        rules: options.rules,
        targets: options.targets,
        modules: options.modules.unwrap_or_default(),
        isolated,
    };
    let compare = options.compare.unwrap_or(options.recent.is_some() && !drafts.is_empty());

    let (drafted, modules) = app.control.overlay(tenant, drafts, caller.secrets()).await?;
    let mut saved = compare.then(|| Arc::clone(tenant));
    if compare && isolated {
        let mut kept = Tenant::clone(tenant);
        kept.rules.retain(|name, _| drafted.rules.contains_key(name));
        let reindex = move || {
            kept.reindex();
            Arc::new(kept)
        };
        saved = Some(app.budgets.host_work.run(tenant.id, reindex).await);
    }
    let drafted = Arc::new(drafted);
    let explain = options.explain.unwrap_or(false);
    let run = DryRun {
        inspector: &app.inspector,
        tenant: Arc::clone(&drafted),
        modules: &modules,
        saved,
        only,
        explain,
        secrets: caller.secrets(),
    };
    let (mut report, _room) = run.run(cases).await?;
    let current = Arc::clone(tenant);
    let warn = move || {
        let is_draft = |rule: &&Arc<Rule>| current.rules.get(rule.name()).is_none_or(|saved| !Arc::ptr_eq(saved, rule));
        drafted.warnings_of(drafted.rules.values().filter(is_draft).map(|rule| &**rule.name()))
    };
    report.warnings = app.budgets.host_work.run(tenant.id, warn).await;
    Ok(account.encode(report).await)
}
