//! `trace`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    client::{Client, ClientArgs, query},
    dry_run::{describe_event, describe_filters, describe_invalid, with_reason},
    output::text,
};
use crate::api::{Attempt, DeliveryTrace, Listing, Name, RuleTrace, Trace, TraceFilter, TraceOutcome};

#[derive(clap::Args)]
pub struct TraceArgs {
    /// An object, with its plain key, or a bucket [default: every event, and invalid records]
    #[arg(value_name = "BUCKET[/KEY]")]
    object: Option<String>,
    /// Only keys that start with this
    #[arg(long)]
    prefix: Option<String>,
    /// Only objects with this in BUCKET/KEY, in any case. A `*` stands for any text
    #[arg(long, value_name = "TEXT")]
    contains: Option<String>,
    /// From this time of arrival, or this date in UTC
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Until this time of arrival, or the start of this date in UTC
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only events that matched this rule
    #[arg(long)]
    rule: Option<Name>,
    /// delivered, dropped, dead_letter, pending, shed, purged, duplicate or no_match
    #[arg(long, value_parser = |text: &str| serde_json::from_value::<TraceOutcome>(text.into()))]
    outcome: Option<TraceOutcome>,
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
    let client = Client::new(args.client)?.shared(args.shared);
    let object = args.object.unwrap_or_default();
    let object = object.strip_prefix("s3://").unwrap_or(&object);
    let (bucket, key) = object.split_once('/').unwrap_or((object, ""));
    let TraceArgs { prefix, contains, since, until, rule, outcome, .. } = args;
    let query = query(&TraceFilter {
        bucket: Some(bucket.to_owned()),
        key: Some(key.to_owned()),
        prefix,
        contains,
        since,
        until,
        rule,
        outcome,
    });
    let mut found: Vec<Trace> = Vec::new();
    let mut after = Some(String::new());
    while let Some(cursor) = after.filter(|_| found.len() < args.limit.into()) {
        let limit = usize::from(args.limit) - found.len();
        let path = client.path(&format!("events?{query}&limit={limit}&after={cursor}"));
        let Listing { items, next } = client.get(&path).await?.value;
        found.extend(items);
        after = next;
    }
    let oldest_first = || found.iter().rev().map(describe).collect::<Vec<_>>().join("\n\n");
    client.output.show(&json!({"items": found}), oldest_first)?;
    ensure!(!found.is_empty(), "no such event is in the journal: it never came, or is older than the journal's limits");
    Ok(())
}

fn describe(trace: &Trace) -> String {
    let how = match trace.replay_of {
        Some(_) => "replayed, first from",
        None if trace.synced => "synced from",
        None => "from",
    };
    let what = match &trace.event {
        _ if trace.withheld => "withheld: the operator's filters cannot process it".to_owned(),
        None => describe_invalid(trace.invalid.as_deref()),
        Some(event) => describe_event(event, None, trace.rules.iter().flat_map(describe_rule).collect()),
    };
    format!("{} {how} {}: {what}", trace.received_at, text(&trace.source))
}

fn describe_rule(RuleTrace { rule, revision, outcome, reason, delivery, .. }: &RuleTrace) -> Vec<String> {
    let Some(DeliveryTrace { target, delivery_id, filters, attempts, attempts_not_shown, .. }) = delivery else {
        return vec![format!("  {rule}: {}", with_reason(outcome, reason.as_deref()))];
    };
    // The last attempt shows the reason otherwise.
    let outcome = with_reason(outcome, reason.as_deref().filter(|_| attempts.is_empty()));
    let mut lines =
        vec![format!("  {rule}: {outcome} (revision {}, target {target}, id {delivery_id})", text(revision))];
    lines.extend(describe_filters(filters));
    for Attempt { at, result, reason } in attempts {
        lines.push(format!("    {at} {}", with_reason(result, reason.as_deref())));
    }
    if *attempts_not_shown > 0 {
        lines.push(format!("    and {attempts_not_shown} more attempts"));
    }
    lines
}
