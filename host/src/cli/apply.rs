//! `apply`.

use std::{collections::HashSet, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::{
    client::{Client, ClientArgs, Reply},
    document::Format,
    output::{Differs, diff_lines, text},
    progress::Progress,
    rule_file::{Module, RuleFile, Use},
};
use crate::{
    api::{ApplyReport, ApplyRequest, GivenModule, KeptModule, PlannedAction, PlannedChange, RuleSet, RuleWarning},
    digest::Digest,
};

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// Targets, modules and rules in TOML, YAML or JSON, or a directory of such files; `-` is standard input
    #[arg(value_name = "FILE", required_unless_present = "file")]
    path: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, short, conflicts_with = "path")]
    file: Option<PathBuf>,
    /// [default: by the file's name]
    #[arg(long)]
    format: Option<Format>,
    /// Make every check and show the plan, but change nothing. A `read` key may do this
    #[arg(long)]
    check: bool,
    /// Delete the targets, modules and rules that the file does not have
    #[arg(long)]
    prune: bool,
    /// Exit with 3 if the plan has changes
    #[arg(long, requires = "check")]
    exit_code: bool,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn run(args: ApplyArgs) -> Result<()> {
    let path = args.path.or(args.file).unwrap_or_default();
    let file = RuleFile::read(&path, args.format, Use::Saving)?;
    let client = Client::new(args.client)?;
    let progress = Progress::start(if args.check { "checking" } else { "applying" });
    let mut saved = HashSet::new();
    if !file.modules.is_empty() {
        let export = client.get::<RuleSet>(&client.path("export")).await?.value;
        saved.extend(export.modules.values().map(|module| module.sha256));
    }
    // A module that the server has already need not be sent again.
    let given = |module: &Module| match module {
        Module::Bytes(wasm) if saved.contains(&Digest::of(wasm)) => {
            json!(GivenModule::Kept(KeptModule { sha256: Digest::of(wasm), version: None }))
        }
        other => other.to_json(),
    };
    // Each try compiles at least one more module within `uploads_per_minute`.
    let tries = file.modules.len() + 2;
    let send = async |RuleFile { targets, modules, rules, .. }: &RuleFile, has_errors: bool| {
        let request = ApplyRequest {
            targets: Some(targets.clone().into()),
            modules: Some(modules.iter().map(|(name, module)| (name.clone(), given(module))).collect()),
            rules: Some(rules.clone().into()),
            check: args.check || has_errors,
            prune: args.prune && !has_errors,
        };
        client.post_retrying::<ApplyReport>(&client.path("apply"), &request, tries).await
    };
    let Reply { value: plan, json } =
        file.submit(send).await.with_context(|| format!("cannot apply {}", path.display()))?;
    drop(progress);

    client.output.show(&json, || describe(&plan))?;
    plan.warnings.iter().filter(|_| !client.output.json).for_each(warn);
    Differs::exit_if(args.exit_code && !plan.changes.is_empty())
}

pub fn warn(RuleWarning { rule, warning }: &RuleWarning) {
    eprintln!("warning: rule {rule}: {}", text(warning));
}

fn describe(ApplyReport { applied, changes, unchanged, .. }: &ApplyReport) -> String {
    let mut lines = Vec::new();
    for PlannedChange { action, kind, name, diff } in changes {
        lines.push(format!("{action} {kind} {name}"));
        lines.extend(diff_lines(diff, "  "));
        lines.push(String::new());
    }
    let [create, update, delete] = [PlannedAction::Create, PlannedAction::Update, PlannedAction::Delete]
        .map(|action| changes.iter().filter(|change| change.action == action).count());
    lines.push(match applied {
        _ if changes.is_empty() => format!("nothing to change, {unchanged} unchanged"),
        true => format!("{create} created, {update} updated, {delete} deleted, {unchanged} unchanged"),
        false => format!("{create} to create, {update} to update, {delete} to delete, {unchanged} unchanged"),
    });
    lines.join("\n")
}
