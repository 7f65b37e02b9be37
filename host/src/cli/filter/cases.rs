//! The cases of `filter test`: event files, and beside each one what is expected of it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    api::{SourceKind, SourceSpec, from_json},
    cli::{document, files},
    event::{
        Event,
        sequencer::{AWS, CEPH},
    },
    inspect::FIXED_TIME,
    source::{Decoded, Defaults},
};

const EXPECTED: &str = "expected.json";

/// What a filter did with an event. As an expectation, it says nothing about what it leaves out.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Behaviour {
    pub verdict: String,
    /// What was emitted or rewritten, if that is JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<Value>,
    /// The same if it is other text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    /// As an expectation, a part of the message is enough.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
}

impl Behaviour {
    /// One line for each place where `actual` is not as expected.
    pub fn differences(&self, actual: &Self) -> Vec<String> {
        let error_fits =
            self.error.as_ref().zip(actual.error.as_ref()).is_some_and(|(part, whole)| whole.contains(part));
        let expected = serde_json::json!(self);
        let actual = serde_json::json!(actual);
        let mut lines = Vec::new();
        for (field, wanted) in
            expected.as_object().into_iter().flatten().filter(|(field, _)| *field != "error" || !error_fits)
        {
            compare(field, Some(wanted), actual.get(field), &mut lines);
        }
        lines
    }
}

fn compare(path: &str, expected: Option<&Value>, actual: Option<&Value>, lines: &mut Vec<String>) {
    match (expected, actual) {
        _ if expected == actual => {}
        (Some(Value::Object(expected)), Some(Value::Object(actual))) => {
            for name in expected.keys().chain(actual.keys().filter(|name| !expected.contains_key(*name))) {
                compare(&format!("{path}.{name}"), expected.get(name), actual.get(name), lines);
            }
        }
        (Some(Value::Array(expected)), Some(Value::Array(actual))) => {
            for index in 0..expected.len().max(actual.len()) {
                compare(&format!("{path}[{index}]"), expected.get(index), actual.get(index), lines);
            }
        }
        _ => {
            let [expected, actual] =
                [expected, actual].map(|value| value.map_or_else(|| "nothing".to_owned(), Value::to_string));
            lines.push(format!("{path}: expected {expected}, got {actual}"));
        }
    }
}

pub struct Case {
    pub path: PathBuf,
    pub events: Vec<Event>,
}

/// The files among `paths`, and the event files in the directories among them.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() {
            found.push(path.clone());
            continue;
        }
        let entries = path.read_dir().with_context(|| format!("cannot read {}", path.display()))?;
        let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        files.retain(|file| {
            file.extension()
                .is_some_and(|end| ["json", "jsonl", "ndjson"].iter().any(|known| end.eq_ignore_ascii_case(known)))
        });
        files.sort();
        found.extend(files);
    }
    // A shell's `events/*.json` names these too.
    found.retain(|file| !file.to_string_lossy().ends_with(&format!(".{EXPECTED}")));
    ensure!(!found.is_empty(), "there are no event files to run");
    Ok(found)
}

/// Native events or MinIO's, which `Records` tells apart. Another store's keys would be misread as either.
fn usual_kind(text: &str) -> Result<SourceKind> {
    let first =
        serde_json::Deserializer::from_str(text).into_iter::<Value>().next().and_then(Result::ok).unwrap_or_default();
    let first = first.get(0).unwrap_or(&first);
    let is_foreign = first["Records"][0]["eventSource"].as_str().is_some_and(|source| [AWS, CEPH].contains(&source))
        || ["detail-type", "TopicArn", "event_type"].iter().any(|field| first.get(field).is_some());
    ensure!(!is_foreign, "it is neither native nor MinIO's; give --source-kind ceph, aws or seaweedfs");
    Ok(if first.get("Records").is_some() { SourceKind::Minio } else { SourceKind::Native })
}

/// The events of what `dead-letters get --json` or `dead-letters list --json` prints, if the text is that.
fn dead_letter_bodies(text: &str) -> Option<Result<String>> {
    let printed: Value = serde_json::from_str(text).ok()?;
    let letters = printed["items"].as_array().map_or(std::slice::from_ref(&printed), Vec::as_slice);
    letters.first()?.get("delivery_id")?;
    let missing =
        "this dead letter has no `body`; `bucketsieve dead-letters get ID --json` shows it, unless it is withheld";
    Some(letters.iter().map(|letter| Ok(format!("{}\n", letter["body"].as_str().context(missing)?))).collect())
}

impl Case {
    pub fn read(path: PathBuf, mut kind: Option<SourceKind>) -> Result<Self> {
        let cannot_use = || format!("cannot use {}", path.display());
        let mut text = files::read_text(&path)?;
        if let Some(bodies) = dead_letter_bodies(&text) {
            text = bodies.with_context(cannot_use)?;
            kind = Some(SourceKind::Minio);
        }
        let kind = kind.map_or_else(|| usual_kind(&text), Ok).with_context(cannot_use)?;
        let spec = SourceSpec::of_kind(kind);
        let decoded = spec.decode(&text.into(), &Defaults { region: "", stamp: &|| FIXED_TIME });
        let event = |(index, decoded): (usize, Decoded)| match decoded {
            Decoded::Event { event, .. } => Ok(event),
            Decoded::Invalid { reason, .. } => bail!("{}: event {}: {reason}", path.display(), index + 1),
        };
        let decoded = decoded.with_context(cannot_use)?;
        let events: Vec<_> = decoded.into_iter().enumerate().map(event).collect::<Result<_>>()?;
        ensure!(!events.is_empty(), "{} holds no event", path.display());
        Ok(Self { path, events })
    }

    fn expected_path(&self) -> PathBuf {
        self.path.with_extension(EXPECTED)
    }

    /// One for each event, or `None` if there is no such file.
    pub fn expected(&self) -> Result<Option<Vec<Behaviour>>> {
        let path = self.expected_path();
        if !path.exists() {
            return Ok(None);
        }
        let list = match document::read(&path)? {
            Value::Array(list) => list,
            one => vec![one],
        };
        let results = list.len();
        let events = self.events.len();
        ensure!(results == events, "{} has {results} results for {events} events", path.display());
        let expected = list.into_iter().map(from_json).collect::<Result<_, _>>();
        expected.map(Some).with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn write_expected(&self, actual: &[Behaviour]) -> Result<()> {
        ensure!(self.path != Path::new("-"), "--update needs a file to write beside, not standard input");
        let json = if let [one] = actual { serde_json::json!(one) } else { serde_json::json!(actual) };
        let path = self.expected_path();
        files::write(&path, format!("{json:#}\n").as_bytes())
    }
}
