//! A dry run's answer, for people. The trace shares some parts.

use std::fmt::Display;

use serde_json::json;

use crate::{
    api::{ChangeKind, Comparison, Ending, EventResult, EventSummary, FilterRun, RuleChange, RuleResult, is_set},
    cli::output::{diff_lines, text},
};

pub fn headline(event: &EventSummary) -> String {
    text(&event.to_string())
}

pub fn describe_invalid(reason: Option<&str>) -> String {
    format!("invalid record: {}", text(&reason))
}

/// `input` is a line about the filters' input, and `rules` has the lines of all rules.
pub fn describe_event(event: &EventSummary, input: Option<String>, mut rules: Vec<String>) -> String {
    if rules.is_empty() {
        rules.push("  there are no rules".to_owned());
    }
    [headline(event)].into_iter().chain(input).chain(rules).collect::<Vec<_>>().join("\n")
}

/// An outcome in words, followed by its reason if it has one.
pub fn with_reason(outcome: &impl Display, reason: Option<&str>) -> String {
    let words = outcome.to_string().replace('_', " ");
    reason.map_or_else(|| words.clone(), |reason| format!("{words}: {}", text(&reason)))
}

pub fn describe_result(result: &EventResult) -> String {
    let Some(event) = &result.event else { return describe_invalid(result.invalid.as_deref()) };
    let input = result.input.as_ref().map(|input| format!("  input: {}", text(input)));
    describe_event(event, input, result.rules.iter().flat_map(describe_rule).collect())
}

fn describe_rule(RuleResult { rule, ending, conditions }: &RuleResult) -> Vec<String> {
    let mut lines = vec![match &ending.message {
        None => format!("  {rule}: {}", with_reason(&ending.outcome, ending.reason.as_deref())),
        Some(message) => format!("  {rule}: deliver to {} ({})", message.target, message.operation),
    }];
    lines.extend(conditions.iter().flatten().map(|condition| match condition.met {
        true => format!("    met:     {}", condition.field),
        false => format!("    not met: {}", text(&condition.reason)),
    }));
    lines.extend(describe_filters(&ending.filters));
    if let Some(message) = &ending.message {
        let parts = [
            ("route", json!(message.route)),
            ("routing_key", json!(message.routing_key)),
            ("headers", json!(message.headers)),
            ("body", json!(message.body)),
            ("body_base64", json!(message.body_base64)),
        ];
        let parts = parts.iter().filter(|(_, value)| is_set(value) && value != "");
        lines.extend(parts.map(|(name, value)| format!("    {name}: {}", text(value))));
    }
    for warning in &ending.warnings {
        let (gist, diff) = warning.split_once('\n').unwrap_or((warning, ""));
        lines.push(format!("    warning: {}", text(&gist)));
        lines.extend(diff_lines(diff, "      "));
    }
    lines
}

pub fn describe_filters(filters: &[FilterRun]) -> Vec<String> {
    let mut lines = Vec::new();
    for filter in filters {
        lines.push(format!("    filter {}: {}, {} fuel", text(&filter.module), filter.verdict, filter.fuel));
        lines.extend(filter.logs.iter().map(|log| format!("      {}: {}", log.level, text(&log.message))));
    }
    lines
}

pub fn describe_comparison(comparison: &Comparison) -> String {
    let mut lines = Vec::new();
    for of_event in comparison.changes.chunk_by(|one, next| one.index == next.index) {
        lines.push(headline(&of_event[0].event));
        lines.extend(of_event.iter().flat_map(|placed| describe_change(&placed.change)));
        lines.push(String::new());
    }
    let Comparison {
        events, changed_events, newly_delivered, no_longer_delivered, different_bytes, newly_failing, ..
    } = comparison;
    lines.push(format!(
        "{changed_events} of {events} events change: {newly_delivered} newly delivered, \
         {no_longer_delivered} no longer delivered, {different_bytes} different bytes, {newly_failing} newly failing"
    ));
    lines.join("\n")
}

fn describe_change(RuleChange { kind, rule, target, after, diff, .. }: &RuleChange) -> Vec<String> {
    let why = match after.as_ref().map(|after| &after.ending) {
        None => "the rule is gone".to_owned(),
        Some(Ending { message: Some(message), .. }) => format!("it goes to {}", message.target),
        Some(Ending { reason, .. }) => text(reason),
    };
    let mut lines = vec![match kind {
        ChangeKind::NewlyDelivered => format!("  {rule}: newly delivered to {target}"),
        ChangeKind::NoLongerDelivered => format!("  {rule}: no longer delivered to {target}: {why}"),
        ChangeKind::NewlyFailing => format!("  {rule}: newly failing: {why}"),
        ChangeKind::DifferentBytes => format!("  {rule}: different bytes to {target}"),
    }];
    lines.extend(diff_lines(diff.as_deref().unwrap_or_default(), "    "));
    lines
}
