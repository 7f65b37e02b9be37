//! A dry run's answer, for people.

use serde_json::{Value, json};

use crate::cli::output::{diff_lines, items, text};

pub fn headline(event: &Value) -> String {
    format!("{} {}/{}", text(&event["name"]), text(&event["bucket"]), text(&event["key"]))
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
    let mut lines = vec![headline(event)];
    lines.extend(result.get("input").map(|input| format!("  input: {}", text(input))));
    lines.extend(items(&result["rules"]).flat_map(describe_rule));
    if items(&result["rules"]).next().is_none() {
        lines.push("  there are no rules".to_owned());
    }
    lines.join("\n")
}

pub fn describe_rule(result: &Value) -> Vec<String> {
    let (rule, message) = (text(&result["rule"]), &result["message"]);
    let mut lines = vec![match message {
        Value::Null => format!("  {rule}: {}: {}", text(&result["outcome"]).replace('_', " "), text(&result["reason"])),
        _ => format!("  {rule}: deliver to {} ({})", text(&message["target"]), text(&message["operation"])),
    }];
    lines.extend(items(&result["conditions"]).map(|condition| match condition["met"] == true {
        true => format!("    met:     {}", text(&condition["field"])),
        false => format!("    not met: {}", text(&condition["reason"])),
    }));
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

pub fn describe_comparison(comparison: &Value) -> String {
    let (mut lines, mut last) = (Vec::new(), &Value::Null);
    for change in items(&comparison["changes"]) {
        if std::mem::replace(&mut last, &change["index"]) != &change["index"] {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.push(headline(&change["event"]));
        }
        let (rule, target, after) = (text(&change["rule"]), text(&change["target"]), &change["after"]);
        let why = match (after.is_null(), after["message"]["target"].as_str()) {
            (true, _) => "the rule is gone".to_owned(),
            (_, Some(_)) => format!("it goes to {}", text(&after["message"]["target"])),
            _ => text(&after["reason"]),
        };
        lines.push(match change["change"].as_str().unwrap_or_default() {
            "newly_delivered" => format!("  {rule}: newly delivered to {target}"),
            "no_longer_delivered" => format!("  {rule}: no longer delivered to {target}: {why}"),
            "newly_failing" => format!("  {rule}: newly failing: {why}"),
            _ => format!("  {rule}: different bytes to {target}"),
        });
        lines.extend(diff_lines(change["diff"].as_str().unwrap_or_default(), "    "));
    }
    lines.extend((!lines.is_empty()).then(String::new));
    let counts = ["newly_delivered", "no_longer_delivered", "different_bytes", "newly_failing"]
        .map(|change| format!("{} {}", comparison[change], change.replace('_', " ")));
    let (changed, all) = (&comparison["changed_events"], &comparison["events"]);
    lines.push(format!("{changed} of {all} events change: {}", counts.join(", ")));
    lines.join("\n")
}
