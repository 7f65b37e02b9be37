//! `POST /v1/tenants/{tenant}/dry-run`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use axum::{
    Json,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{
    App, Result,
    auth::{Caller, TestAccess},
    body,
};
use crate::{
    control::Drafts,
    inspect::{Input, dry_run::DryRun},
    model::{Invalid, List, Name, Role, from_json_beside},
    source::{MAX_BODY_BYTES, SourceKind},
};

const INPUTS: [&str; 3] = ["event", "events", "body"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    source_kind: Option<SourceKind>,
    #[serde(default, deserialize_with = "Name::read_optional_reference")]
    source: Option<Name>,
    recent: Option<usize>,
    rules: Option<Value>,
    targets: Option<Value>,
    modules: Option<BTreeMap<Name, String>>,
    isolated: Option<bool>,
    compare: Option<bool>,
    explain: Option<bool>,
    only: Option<List>,
}

/// What the answer is to hold.
struct Wanted {
    compare: bool,
    explain: bool,
    only: Option<BTreeSet<Name>>,
}

pub async fn post(
    State(app): App,
    access: Result<TestAccess>,
    caller: Result<Caller>,
    request: Request,
) -> Result<Response> {
    let checked = access.and_then(|TestAccess(tenant)| Ok(tenant.count_dry_run().map(|()| tenant)?));
    let (request, tenant) = body::admit(request, checked).await?;
    // Before the body is read, so that a tenant's waiting dry runs hold no memory.
    let _one_at_a_time = tenant.gates.dry_run.lock().await;
    // Room for an ingest body, and for one module in base64.
    let limit = MAX_BODY_BYTES + tenant.limits.module_bytes as usize * 3 / 2;
    let body = body::read(request, limit, "for a dry run").await?;
    let (input, drafts, Wanted { compare, explain, only }) = tokio::task::block_in_place(|| parse(&body))?;
    caller?.require(if input.recent.is_some() { Role::Read } else { Role::Test })?;
    let cases = input.cases(&app.pipeline, &tenant, &app.region).await?;
    let isolated = drafts.isolated;
    let (drafted, modules) = app.control.overlay(&tenant, drafts).await?;
    let mut saved = compare.then(|| Arc::clone(&tenant));
    if let Some(saved) = saved.as_mut().filter(|_| isolated).map(Arc::make_mut) {
        saved.rules.retain(|name, _| drafted.rules.contains_key(name));
        saved.reindex();
    }
    let run = DryRun { pipeline: &app.pipeline, tenant: Arc::new(drafted), modules: &modules, saved, only, explain };
    let report = run.run(cases).await?;
    Ok(tokio::task::block_in_place(|| Json(report).into_response()))
}

fn parse(body: &[u8]) -> Result<(Input, Drafts, Wanted)> {
    let mut fields: BTreeMap<String, Box<RawValue>> = body::parse(body)?;
    let [event, events, body] = INPUTS.map(|name| fields.remove(name).filter(|json| json.get() != "null"));
    let options = fields.into_iter().map(|(name, json)| match serde_json::from_str(json.get()) {
        Ok(value) => Ok((name, value)),
        Err(error) => Err(Invalid::whole(error.to_string())),
    });
    let Options { source_kind, source, recent, rules, targets, modules, isolated, compare, explain, only } =
        from_json_beside(options.collect::<Result<Map<_, _>, _>>()?.into(), &INPUTS)?;
    let drafts = Drafts { rules, targets, modules: modules.unwrap_or_default(), isolated: isolated.unwrap_or(false) };
    let only = only.map(|names| names.iter().map(|name| name.parse()).collect::<Result<_, Invalid>>());
    let wanted = Wanted {
        compare: compare.unwrap_or(recent.is_some() && !drafts.is_empty()),
        explain: explain.unwrap_or(false),
        only: only.transpose().map_err(|error| error.under("only"))?,
    };
    Ok((Input { event, events, body, recent, source_kind, source }, drafts, wanted))
}
