//! `dry-run`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use hyper::Method;
use serde_json::{Map, Value, json};

use super::{
    client::{Client, ClientArgs},
    fields,
    output::{items, text},
    records::EventArgs,
};
use crate::model::Name;

#[derive(clap::Args)]
#[command(mut_arg("fields", |fields| fields.required_unless_present("recent")), after_help = "Examples:
  bucketsieve dry-run event=put bucket=photos key=a.jpg size:=5000
  bucketsieve dry-run --file event.json --source-kind minio --rule images=draft.json --module mine=filter.wasm")]
pub struct DryRunArgs {
    #[command(flatten)]
    events: EventArgs,
    /// The tenant's latest events, in place of given ones
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["fields", "file"])]
    recent: Option<usize>,
    /// The format of --file [default: that of --source, or else native]
    #[arg(long, value_name = "KIND", requires = "file")]
    source_kind: Option<String>,
    /// The source that the events come from, for rules that ask
    #[arg(long, value_name = "NAME", value_parser = Name::reference)]
    source: Option<Name>,
    /// A draft rule, in JSON or TOML
    #[arg(long, value_name = "NAME=FILE", value_parser = draft)]
    rule: Vec<(Name, PathBuf)>,
    /// A draft target, in JSON or TOML
    #[arg(long, value_name = "NAME=FILE", value_parser = draft)]
    target: Vec<(Name, PathBuf)>,
    /// A draft module
    #[arg(long, value_name = "NAME=FILE", value_parser = draft)]
    module: Vec<(Name, PathBuf)>,
    /// Leave the saved rules out
    #[arg(long)]
    isolated: bool,
    #[command(flatten)]
    client: ClientArgs,
}

fn draft(argument: &str) -> Result<(Name, PathBuf)> {
    let (name, file) = argument.split_once('=').context("write NAME=FILE")?;
    Ok((name.parse()?, file.into()))
}

fn by_name(drafts: &[(Name, PathBuf)], read: fn(&Path) -> Result<Value>) -> Result<Map<String, Value>> {
    drafts.iter().map(|(name, file)| Ok((name.to_string(), read(file)?))).collect()
}

pub async fn run(args: DryRunArgs) -> Result<()> {
    let client = Client::new(args.client)?;
    let mut request = json!({
        "source": args.source,
        "isolated": args.isolated,
        "rules": by_name(&args.rule, fields::read_document)?,
        "targets": by_name(&args.target, fields::read_document)?,
        "modules": by_name(&args.module, |file| Ok(STANDARD.encode(fields::read(file)?).into()))?,
    });
    if let Some(count) = args.recent {
        request["recent"] = count.into();
    } else if args.events.file.is_some() {
        request["body"] = args.events.body()?.into();
        request["source_kind"] = args.source_kind.or_else(|| args.source.is_none().then(|| "native".to_owned())).into();
    } else {
        request["event"] = args.events.body()?.into();
    }
    let report = client.send_json(Method::POST, &client.path("dry-run"), &request).await?;
    client.output.show(&report, || {
        items(&report["results"]).map(|result| describe_event(result, describe_rule)).collect::<Vec<_>>().join("\n\n")
    })?;
    ensure!(items(&report["results"]).all(|result| result["invalid"].is_null()), "not every record was valid");
    Ok(())
}

/// An event of a dry run or a trace, with its rules.
pub fn describe_event(result: &Value, describe_rule: fn(&Value) -> Vec<String>) -> String {
    let event = &result["event"];
    if result["withheld"] == true {
        return "withheld: the operator's filters cannot process it".to_owned();
    }
    if event.is_null() {
        return format!("invalid record: {}", text(&result["invalid"]));
    }
    let mut lines = vec![format!("{} {}/{}", text(&event["name"]), text(&event["bucket"]), text(&event["key"]))];
    lines.extend(items(&result["rules"]).flat_map(describe_rule));
    if lines.len() == 1 {
        lines.push("  there are no rules".to_owned());
    }
    lines.join("\n")
}

fn describe_rule(result: &Value) -> Vec<String> {
    let (rule, message) = (text(&result["rule"]), &result["message"]);
    let mut lines = vec![match message {
        Value::Null => format!("  {rule}: {}: {}", text(&result["outcome"]).replace('_', " "), text(&result["reason"])),
        _ => format!("  {rule}: deliver to {} ({})", text(&message["target"]), text(&message["operation"])),
    }];
    lines.extend(describe_filters(&result["filters"]));
    for field in ["route", "routing_key", "headers", "body", "body_base64"] {
        if ![Value::Null, json!({}), json!("")].contains(&message[field]) {
            lines.push(format!("    {field}: {}", text(&message[field])));
        }
    }
    lines
}

pub fn describe_filters(filters: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for filter in items(filters) {
        lines.push(format!(
            "    filter {}: {}, {} fuel",
            text(&filter["module"]),
            text(&filter["verdict"]),
            filter["fuel"]
        ));
        lines.extend(
            items(&filter["logs"]).map(|log| format!("      {}: {}", text(&log["level"]), text(&log["message"]))),
        );
    }
    lines
}
