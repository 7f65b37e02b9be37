//! A rule as the API takes and shows it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    event::names,
    model::{FilterSpec, Invalid, List, Name, from_json, size},
};

const MAX_ITEMS: usize = 100;
const MAX_ITEM_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleSpec {
    pub bucket: String,
    #[serde(default)]
    pub source: List,
    #[serde(default)]
    pub events: List,
    #[serde(default)]
    pub prefix: List,
    #[serde(default)]
    pub suffix: List,
    #[serde(default)]
    pub glob: List,
    #[serde(default)]
    pub exclude: List,
    #[serde(default)]
    pub ignore_case: bool,
    pub size: Option<SizeRange>,
    #[serde(default)]
    pub content_type: List,
    #[serde(default)]
    pub metadata: BTreeMap<String, List>,
    #[serde(default)]
    pub filters: Vec<FilterSpec>,
    #[serde(default)]
    pub on_error: OnError,
    #[serde(deserialize_with = "Name::read_reference")]
    pub target: Name,
    #[serde(default = "enabled")]
    pub enabled: bool,
}

fn enabled() -> bool {
    true
}

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `min` or `max`")]
pub struct SizeRange {
    #[serde(default, deserialize_with = "size::optional", skip_serializing_if = "Option::is_none")]
    pub min: Option<u64>,
    #[serde(default, deserialize_with = "size::optional", skip_serializing_if = "Option::is_none")]
    pub max: Option<u64>,
}

/// What becomes of an event on which a filter fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    #[default]
    DeadLetter,
    Drop,
    /// Go on as if that filter were not in the chain.
    Keep,
}

impl RuleSpec {
    /// Reads a rule and brings it into its normal form. The names that it refers to are checked by the caller.
    pub fn parse(json: Value) -> Result<Self, Invalid> {
        let mut spec: Self = from_json(json)?;
        spec.check()?;
        spec.events = normal_events(&spec.events)?;
        Ok(spec)
    }

    fn check(&self) -> Result<(), Invalid> {
        let stray = |c: char| c == '/' || c.is_whitespace() || c.is_control();
        if !(1..=255).contains(&self.bucket.len()) || self.bucket.contains(stray) {
            let message = "must be a bucket's name or a pattern with `*`; the start of a key belongs in `prefix`";
            return Err(Invalid::new("bucket", message));
        }
        if let Some(SizeRange { min: Some(min), max: Some(max) }) = self.size
            && min > max
        {
            return Err(Invalid::new("size", format!("min ({min}) is above max ({max}), so nothing could match")));
        }
        if self.metadata.len() > MAX_ITEMS || self.metadata.keys().any(|name| name.len() > MAX_ITEM_BYTES) {
            return Err(too_long("metadata"));
        }
        let lists = [
            ("source", &self.source),
            ("events", &self.events),
            ("prefix", &self.prefix),
            ("suffix", &self.suffix),
            ("glob", &self.glob),
            ("exclude", &self.exclude),
            ("content_type", &self.content_type),
        ];
        for (field, list) in lists.into_iter().chain(self.metadata.values().map(|list| ("metadata", list))) {
            if list.len() > MAX_ITEMS || list.iter().any(|item| item.len() > MAX_ITEM_BYTES) {
                return Err(too_long(field));
            }
        }
        Ok(())
    }
}

fn too_long(field: &str) -> Invalid {
    Invalid::new(field, format!("takes at most {MAX_ITEMS} items of at most {MAX_ITEM_BYTES} bytes"))
}

fn normal_events(given: &[String]) -> Result<List, Invalid> {
    let default = ["put".to_owned(), "delete".to_owned()];
    let mut events: Vec<String> = Vec::new();
    for (index, text) in if given.is_empty() { &default } else { given }.iter().enumerate() {
        for name in names::for_rule(text).map_err(|error| error.under(format_args!("events[{index}]")))? {
            if !events.iter().any(|seen| seen == name) {
                events.push((*name).to_owned());
            }
        }
    }
    Ok(List(events))
}
