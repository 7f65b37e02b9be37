mod conversions;
mod formats;

use std::path::Path;

use serde_json::Value;

use super::{convert::convert, found::Found, read};

/// Stands in every secret's place, so that any error or note can be searched for it.
const SECRET: &str = "hunter2";

fn find(texts: &[&str]) -> anyhow::Result<Found> {
    let mut found = Found::default();
    texts.iter().try_for_each(|text| read::content(text.as_bytes(), None, Path::new("photos.xml"), &mut found))?;
    found.apply_variables();
    Ok(found)
}

/// The settings and notes of each target, or why it is left out.
fn converted(texts: &[&str]) -> Vec<Result<(Value, String), String>> {
    let targets = find(texts).unwrap().targets.into_iter();
    let results = targets.filter_map(|(id, given)| convert(&id, given, "http://127.0.0.1:9400").transpose());
    let results = results.map(|result| match result {
        Ok(target) => Ok((target.settings.into(), discreet(target.notes.join("\n")))),
        Err(reason) => Err(discreet(format!("{reason:#}"))),
    });
    results.collect()
}

#[track_caller]
fn only(text: &str) -> (Value, String) {
    let [target] = converted(&[text]).try_into().unwrap();
    target.unwrap()
}

#[track_caller]
fn discreet(text: String) -> String {
    assert!(!text.contains(SECRET), "{text}");
    text
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is missing from: {text}");
}
