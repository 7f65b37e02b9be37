//! Writes files of cases: `--capture` their events, and `--update` their outcomes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::{cases::Tested, expect::Expected};
use crate::{
    api::{DryRunOutcome, Ending, Listing, Trace},
    cli::{
        client::Client,
        document::{Document, Format},
        files,
    },
};

/// Writes the tenant's latest events as cases, oldest first and without `expect`.
pub async fn capture(client: &Client, count: usize, path: &Path) -> Result<()> {
    let format = Format::of(path).context("--capture needs a file whose name ends in .yaml, .toml or .json")?;
    ensure!(!path.exists(), "{} exists already; capture into a new file", path.display());
    let mut traces = Vec::new();
    let mut after = Some(String::new());
    while let Some(from) = after.filter(|_| traces.len() < count) {
        let query = format!("events?limit={}{from}", (count - traces.len()).min(1000));
        let page = client.get::<Listing<Trace>>(&client.path(&query)).await?.value;
        traces.extend(page.items);
        after = page.next.map(|next| format!("&after={next}"));
    }
    let case = |Trace { event, source, body, .. }: Trace| {
        // The journal has every store's event in MinIO's form. As text it keeps its exact bytes.
        Some(json!({"name": event?.to_string(), "source": source, "source_kind": "minio", "body": body?}))
    };
    let cases: Vec<_> = traces.into_iter().rev().filter_map(case).collect();
    ensure!(!cases.is_empty(), "the tenant has no recent events");
    files::write(path, format.render(&json!({"cases": cases}))?.as_bytes())
}

/// Makes each case that has failed expect what happened, and marks it as passed.
///
/// A case whose events differ from each other, or are invalid, stays as it is and fails.
pub fn update(document: &Document, tested: &mut [Tested]) -> Result<()> {
    let mut value = document.value.clone();
    let cases = if value.is_array() { &mut value } else { &mut value["cases"] };
    let mut count = 0;
    for (index, case) in tested.iter_mut().enumerate().filter(|(_, case)| !case.passed) {
        let rules = case.results.first().map_or(&[][..], |result| &result.rules);
        let expect: Map<_, _> =
            rules.iter().filter_map(|got| Some((got.rule.to_string(), expectation(&got.ending)?))).collect();
        if Expected::new(expect.clone())?.differences(&case.results).is_empty() {
            cases[index]["expect"] = expect.into();
            case.passed = true;
            case.differences.clear();
            count += 1;
        }
    }
    if count == 0 {
        return Ok(());
    }
    let Document { path, format, text, .. } = document;
    ensure!(path != Path::new("-"), "--update needs a file to write, not standard input");
    let updated = format.render(&value).with_context(|| format!("cannot update {}", path.display()))?;
    let is_as_written_here = format.render(&document.value).is_ok_and(|plain| plain == *text);
    if *format != Format::Json && !is_as_written_here && text.contains(['#', '&']) {
        let copy = path.with_added_extension("orig");
        files::write(&copy, text.as_bytes())?;
        eprintln!("warning: comments and anchors are not kept, so {} has the file as it was", copy.display());
    }
    files::write(path, updated.as_bytes())?;
    eprintln!("recorded {count} of {} cases in {}", tested.len(), path.display());
    Ok(())
}

/// `None` for a rule that did not match, which needs no mention.
fn expectation(Ending { outcome, reason_code, message, .. }: &Ending) -> Option<Value> {
    let Some(message) = message else {
        return (*outcome != DryRunOutcome::NoMatch).then(|| json!({"outcome": outcome, "reason_code": reason_code}));
    };
    let mut fields = json!(message).as_object().cloned()?;
    fields.retain(|field, value| {
        let is_usual = [("operation", "send"), ("content_type", "application/json")]
            .contains(&(field, value.as_str().unwrap_or_default()));
        !is_usual && crate::api::is_set(value)
    });
    // As JSON it is easier to review. TOML has no `null` and no very large numbers, so such a body stays text.
    let json = message.body.as_deref().and_then(|body| serde_json::from_str::<Value>(body).ok());
    if let Some(json) = json.filter(|json| json.is_object() && Format::Toml.render(json).is_ok()) {
        fields.shift_remove("body");
        fields.insert("json".to_owned(), json);
    }
    Some(fields.into())
}
