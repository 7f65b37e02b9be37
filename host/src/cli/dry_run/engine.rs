//! Where a dry run is made. Both places take the API's request and give its answer.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::offline::Offline;
use crate::{
    cli::{
        client::Client,
        output::{items, text},
        rule_file::{Module, RuleFile},
    },
    model::{Name, merged},
};

/// Enough to wait out `dry_runs_per_second`, and not a limit of 0.
const TRIES: usize = 5;

pub enum Engine {
    Server { client: Box<Client>, drafts: Value },
    Offline(Box<Offline>),
}

/// The part of a request that gives what a store would post.
pub fn posted(body: String, kind: Option<&str>, source: Option<&Name>) -> Value {
    json!({"body": body, "source_kind": kind.or(source.is_none().then_some("native")), "source": source})
}

impl Engine {
    pub async fn on_server(client: Client, drafts: RuleFile, isolated: bool, prune: bool) -> Result<Self> {
        let RuleFile { targets, modules, mut rules } = drafts;
        if prune {
            for saved in items(&client.list(&client.path("rules")).await?["items"]) {
                rules.entry(text(&saved["name"])).or_insert(Value::Null);
            }
        }
        // Earlier versions, and those named by their hash, are the server's.
        let new = modules.iter().filter(|(name, module)| matches!(module, Module::Wasm(_)) && !name.contains('@'));
        let modules: Map<_, _> = new.map(|(name, module)| (name.clone(), module.to_json())).collect();
        let drafts = json!({"targets": targets, "modules": modules, "rules": rules, "isolated": isolated});
        Ok(Self::Server { client: Box::new(client), drafts })
    }

    pub async fn run(&self, request: Value) -> Result<Value> {
        match self {
            Self::Server { client, drafts } => {
                client.post_patiently(&client.path("dry-run"), &merged([request, drafts.clone()]).into(), TRIES).await
            }
            Self::Offline(offline) => offline.run(request).await,
        }
    }

    pub async fn close(self) {
        if let Self::Offline(offline) = self {
            offline.close().await;
        }
    }
}
