//! What each release stored, compiled and offered still works. `tests/released/VERSION/` has its files.

mod data;
mod format_4;
mod openapi;
mod surface;

use std::path::{Path, PathBuf};

use bucketsieve_tests::repository;
use serde_json::Value;
use tempfile::TempDir;

/// Where this build writes such files, which are then checked like a release's. `RELEASE_TO` keeps them.
fn own_files() -> (PathBuf, TempDir) {
    let scratch = tempfile::tempdir().unwrap();
    let dir = std::env::var_os("RELEASE_TO").map_or_else(|| scratch.path().to_owned(), |dir| repository().join(dir));
    std::fs::create_dir_all(&dir).unwrap();
    (dir, scratch)
}

fn releases_and(own: &Path) -> Vec<PathBuf> {
    let released = repository().join("tests/released").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let all: Vec<_> = released.chain([own.to_owned()]).collect();
    assert!(all.len() > 1);
    all
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn write_json(path: &Path, value: &Value) {
    std::fs::write(path, format!("{value:#}\n")).unwrap();
}

/// The first place where `new` lacks something of `old`. Objects and arrays may have grown.
fn loss(old: &Value, new: &Value) -> Option<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().find_map(|(name, old)| {
            let place = new.get(name).map_or(Some(String::new()), |new| loss(old, new));
            place.map(|place| format!("/{name}{place}"))
        }),
        (Value::Array(old), Value::Array(new)) => {
            let is_lost = |old: &&Value| new.iter().all(|new| loss(old, new).is_some());
            old.iter().find(is_lost).map(|old| format!(": {old}"))
        }
        _ => (old != new).then(|| format!(": {old} is now {new}")),
    }
}

#[test]
fn growth_is_no_loss() {
    let old = serde_json::json!({"a": [1, {"b": 2}]});
    assert_eq!(loss(&old, &serde_json::json!({"a": [{"b": 2, "c": 3}, 0, 1], "d": 4})), None);
    assert_eq!(loss(&old, &serde_json::json!({"a": [1, {"b": 3}]})).unwrap(), r#"/a: {"b":2}"#);
    assert_eq!(loss(&old, &serde_json::json!({})).unwrap(), "/a");
}
