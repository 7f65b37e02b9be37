//! Where a dry run is made. Both places take the API's request and give its answer.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde::Serialize;
use serde_json::{Value, json, value::to_raw_value};

use super::offline::Offline;
use crate::{
    api::{DryRunOptions, DryRunReport, DryRunRequest, GivenEvents, Name, Reference, RuleView, from_json},
    cli::{
        client::{Client, Reply},
        rule_file::{Module, RuleFile},
    },
    control::Drafts,
};

/// Enough to wait out `dry_runs_per_second`. The tries are bounded, because that limit may be 0.
const TRIES: usize = 5;

pub enum Engine {
    Server { client: Box<Client>, drafts: Box<Drafts> },
    Offline(Box<Offline>),
}

/// A request for one native event.
pub fn native(event: &impl Serialize, source: Option<&Name>) -> Result<DryRunRequest> {
    let given = GivenEvents { event: Some(to_raw_value(event)?), ..GivenEvents::default() };
    Ok(DryRunRequest {
        given,
        options: DryRunOptions { source: source.map(Reference::from), ..DryRunOptions::default() },
    })
}

/// A request for what a store would post.
pub fn posted(body: &str, kind: Option<&str>, source: Option<&Name>) -> Result<DryRunRequest> {
    let given = GivenEvents { body: Some(to_raw_value(body)?), ..GivenEvents::default() };
    let source_kind = kind.or(source.is_none().then_some("native"));
    // The kind is read as the server would read it, so that a wrong one gets the same suggestion.
    Ok(DryRunRequest { given, options: from_json(json!({"source_kind": source_kind, "source": source}))? })
}

impl Engine {
    pub async fn on_server(client: Client, mut drafts: RuleFile, isolated: bool, prune: bool) -> Result<Self> {
        drafts.ensure_sound()?;
        let RuleFile { targets, modules, mut rules, .. } = drafts;
        if prune {
            for saved in client.list::<RuleView>(&client.path("rules")).await?.value.items {
                rules.entry(saved.name.to_string()).or_insert(Value::Null);
            }
        }
        let mut drafts =
            Drafts { rules: Some(rules.into()), targets: Some(targets.into()), modules: BTreeMap::new(), isolated };
        // Earlier versions, and those named by their hash, are the server's.
        for (label, module) in modules.iter().filter(|(label, _)| !label.contains('@')) {
            if let Module::Bytes(wasm) = module {
                drafts.modules.insert(label.parse().context("modules")?, STANDARD.encode(wasm));
            }
        }
        Ok(Self::Server { client: Box::new(client), drafts: Box::new(drafts) })
    }

    pub async fn run(&self, mut request: DryRunRequest) -> Result<Reply<DryRunReport>> {
        match self {
            Self::Server { client, drafts } => {
                request.options.rules.clone_from(&drafts.rules);
                request.options.targets.clone_from(&drafts.targets);
                request.options.modules = Some(drafts.modules.clone());
                request.options.isolated = Some(drafts.isolated);
                client.post_retrying(&client.path("dry-run"), &request, TRIES).await
            }
            Self::Offline(offline) => offline.run(request).await.map(Reply::of),
        }
    }

    pub async fn close(self) {
        if let Self::Offline(offline) = self {
            offline.close().await;
        }
    }
}
