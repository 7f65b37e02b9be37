//! `apply`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::{
    client::{Client, ClientArgs},
    document::Format,
    output::{Differs, diff_lines, items, text},
    progress::Progress,
    rule_file::{Module, RuleFile, Use},
};
use crate::model::Digest;

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// Targets, modules and rules in TOML, YAML or JSON; `-` is standard input
    #[arg(value_name = "FILE", required_unless_present = "file")]
    path: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, short, conflicts_with = "path")]
    file: Option<PathBuf>,
    /// [default: by the file's name]
    #[arg(long)]
    format: Option<Format>,
    /// Make every check and show the plan, but change nothing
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
    let RuleFile { targets, modules, rules } = RuleFile::read(&path, args.format, Use::Saving)?;
    let client = Client::new(args.client)?;
    let progress = Progress::start(if args.check { "checking" } else { "applying" });
    let saved = if modules.is_empty() { Value::Null } else { client.get(&client.path("export")).await? };
    let has =
        |sha256: &Value| saved["modules"].as_object().is_some_and(|all| all.values().any(|it| it["sha256"] == *sha256));
    let brief = |module: &Module| match module {
        Module::Wasm(wasm) => Some(json!(Digest::of(wasm))).filter(has).map(|sha256| json!({"sha256": sha256})),
        Module::Kept(_) => None,
    };
    let modules: Map<_, _> = modules
        .iter()
        .map(|(name, module)| (name.clone(), brief(module).unwrap_or_else(|| module.to_json())))
        .collect();
    // Each try compiles at least one more module within `uploads_per_minute`.
    let tries = modules.len() + 2;
    let request =
        json!({"targets": targets, "modules": modules, "rules": rules, "check": args.check, "prune": args.prune});
    let plan = client.post_patiently(&client.path("apply"), &request, tries).await;
    let plan = plan.with_context(|| format!("cannot apply {}", path.display()))?;
    drop(progress);

    let shown = client.output.show(&plan, || describe(&plan));
    items(&plan["warnings"]).filter(|_| !client.output.json).for_each(warn);
    Differs::exit_if(args.exit_code && items(&plan["changes"]).next().is_some()).and(shown)
}

/// Prints one of a plan's `warnings`.
pub fn warn(warning: &Value) {
    eprintln!("warning: rule {}: {}", text(&warning["rule"]), text(&warning["warning"]));
}

fn describe(plan: &Value) -> String {
    let mut lines = Vec::new();
    for change in items(&plan["changes"]) {
        lines.push(format!("{} {} {}", text(&change["action"]), text(&change["kind"]), text(&change["name"])));
        lines.extend(diff_lines(change["diff"].as_str().unwrap_or_default(), "  "));
        lines.push(String::new());
    }
    let [create, update, delete] = ["create", "update", "delete"]
        .map(|action| items(&plan["changes"]).filter(|change| change["action"] == action).count());
    let unchanged = &plan["unchanged"];
    lines.push(match plan["applied"] == true {
        _ if lines.is_empty() => format!("nothing to change, {unchanged} unchanged"),
        true => format!("{create} created, {update} updated, {delete} deleted, {unchanged} unchanged"),
        false => format!("{create} to create, {update} to update, {delete} to delete, {unchanged} unchanged"),
    });
    lines.join("\n")
}
