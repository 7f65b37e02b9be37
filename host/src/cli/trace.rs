//! `trace`.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    client::{Client, ClientArgs, query},
    dry_run::{describe_event, describe_filters},
    output::{items, text},
};

#[derive(clap::Args)]
pub struct TraceArgs {
    /// An object, with its plain key, or a bucket [default: every event, and invalid records]
    #[arg(value_name = "BUCKET[/KEY]")]
    object: Option<String>,
    /// How many of the latest to show
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Show the invalid records of shared sources (takes the admin token)
    #[arg(long, conflicts_with = "object")]
    shared: bool,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn run(args: TraceArgs) -> Result<()> {
    let (client, object) = (Client::new(args.client)?.shared(args.shared), args.object.unwrap_or_default());
    let (bucket, key) = object.split_once('/').unwrap_or((&object, ""));
    let query = query([("bucket", Some(bucket)), ("key", Some(key))]);
    let (mut found, mut after) = (Vec::new(), Some(String::new()));
    while let Some(cursor) = after.filter(|_| found.len() < args.limit.into()) {
        let limit = usize::from(args.limit) - found.len();
        let page = client.get(&client.path(&format!("events?{query}&limit={limit}&after={cursor}"))).await?;
        found.extend(items(&page["items"]).cloned());
        after = page["next"].as_str().map(str::to_owned);
    }
    client
        .output
        .show(&json!({"items": found}), || found.iter().rev().map(describe).collect::<Vec<_>>().join("\n\n"))?;
    ensure!(!found.is_empty(), "no such event is in the journal: it never came, or is older than the journal's limits");
    Ok(())
}

fn describe(record: &Value) -> String {
    let how = if record["replay_of"].is_null() { "from" } else { "replayed, first from" };
    format!(
        "{} {how} {}: {}",
        text(&record["received_at"]),
        text(&record["source"]),
        describe_event(record, describe_rule)
    )
}

fn describe_rule(rule: &Value) -> Vec<String> {
    let with_reason = |what: &Value, reason: &Value| match (text(what).replace('_', " "), reason) {
        (what, Value::Null) => what,
        (what, reason) => format!("{what}: {}", text(reason)),
    };
    let name = text(&rule["rule"]);
    if rule["target"].is_null() {
        return vec![format!("  {name}: {}", with_reason(&rule["outcome"], &rule["reason"]))];
    }
    let (target, id) = (text(&rule["target"]), text(&rule["delivery_id"]));
    let outcome =
        with_reason(&rule["outcome"], if rule["attempts"][0].is_null() { &rule["reason"] } else { &Value::Null });
    let mut lines = vec![format!("  {name}: {outcome} (revision {}, target {target}, id {id})", rule["revision"])];
    lines.extend(describe_filters(&rule["filters"]));
    lines.extend(
        items(&rule["attempts"])
            .map(|note| format!("    {} {}", text(&note["at"]), with_reason(&note["result"], &note["reason"]))),
    );
    if rule["attempts_not_shown"] != 0 {
        lines.push(format!("    and {} more attempts", rule["attempts_not_shown"]));
    }
    lines
}
