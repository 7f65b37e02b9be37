//! The plan, for people.

use std::collections::BTreeSet;

use serde_json::json;

use super::plan::{Action, Plan, PlannedRule, PlannedTarget};
use crate::{
    cli::output::{align, plain, text},
    printable::printable,
};

/// The settings that say where messages end up.
const SHOWN: [&str; 10] =
    ["exchange", "routing_key", "key", "index", "table", "subject", "topic", "format", "qos", "jetstream"];

pub fn describe(plan: &Plan) -> String {
    let rows = align(plan.targets.iter().map(target_row).collect());
    let targets = rows.lines().zip(&plan.targets).flat_map(|(row, target)| {
        std::iter::once(row.to_owned()).chain(target.notes.iter().map(|note| format!("  - {note}")))
    });
    let sections: [(_, Vec<_>); 4] = [
        ("Targets", targets.collect()),
        ("Rules", align(plan.rules.iter().map(rule_row).collect()).lines().map(str::to_owned).collect()),
        ("Left out", plan.left_out.iter().map(|item| format!("{}: {}", item.what, item.reason)).collect()),
        ("Notes", plan.notes.clone()),
    ];
    let sections = sections.iter().filter(|(_, lines)| !lines.is_empty());
    sections.map(|(title, lines)| format!("{title}\n  {}\n\n", lines.join("\n  "))).collect()
}

fn target_row(target: &PlannedTarget) -> Vec<String> {
    let view = &target.settings;
    let set = SHOWN.iter().filter_map(|field| view.settings.get_key_value(*field));
    let set = set.filter(|(_, value)| !value.is_null() && *value != "");
    let details = std::iter::once(plain(&json!(view.url_display), 200))
        .chain(set.map(|(field, value)| format!("{field}={}", plain(value, 200))))
        .chain((!view.enabled).then(|| "(disabled)".to_owned()));
    vec![text(&target.action), target.name.to_string(), target.arn.clone(), details.collect::<Vec<_>>().join(" ")]
}

fn rule_row(rule: &PlannedRule) -> Vec<String> {
    let conditions = [("prefix", &rule.prefix), ("suffix", &rule.suffix)];
    let conditions = conditions.iter().filter(|(_, value)| !value.is_empty());
    let conditions: String = conditions.map(|(name, value)| format!(" {name}={value:?}")).collect();
    let events = printable(&rule.events.join(","), 2000);
    vec![text(&rule.action), rule.bucket.clone(), format!("to {}", rule.target), events + &conditions]
}

pub fn summary(plan: &Plan) -> String {
    let targets = plan.targets.iter().filter(|target| matches!(target.action, Action::Create | Action::Replace));
    let rules = plan.rules.iter().filter(|rule| rule.action == Action::Create);
    let counted = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    format!(
        "{} and {}; {} left out",
        counted(targets.count(), "target"),
        counted(rules.count(), "rule"),
        plan.left_out.len()
    )
}

/// Warns if clients will see other ARNs than at MinIO. `ours` is `None` while the server's region is unknown.
pub fn region_note(minio: &BTreeSet<String>, ours: Option<&str>) -> Option<String> {
    if minio.is_empty() {
        let ours = ours.filter(|region| !region.is_empty())?;
        return Some(format!("this server spells ARNs `arn:minio:sqs:{ours}:…`, and the inputs name no region"));
    }
    let theirs = minio.iter().find(|region| Some(region.as_str()) != ours)?;
    Some(match ours {
        None => {
            format!("MinIO's ARNs have the region `{theirs}`; they keep it if the server runs with `--region {theirs}`")
        }
        Some(ours) => format!(
            "this server spells ARNs `arn:minio:sqs:{ours}:…` where MinIO has `arn:minio:sqs:{theirs}:…`; start it \
             with `--region {theirs}` to keep them"
        ),
    })
}
