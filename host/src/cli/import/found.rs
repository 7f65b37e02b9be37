//! What the inputs say, in MinIO's terms and whatever their format.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::kinds::{Kind, TargetId, UNNAMED};
use crate::{api::suggest, printable::printable, rule::notification::Entry};

pub const PREFIX: &str = "MINIO_NOTIFY_";
pub const REGION_VARIABLES: [&str; 3] = ["MINIO_SITE_REGION", "MINIO_REGION", "MINIO_REGION_NAME"];

/// One target's settings. They hold secrets, so there is no `Debug`.
#[derive(Default, PartialEq, Eq)]
pub struct Given {
    pub values: BTreeMap<&'static str, String>,
    /// Keys that no release of MinIO is known to have.
    pub unknown: BTreeSet<String>,
    /// Secrets that are set, but that the input does not show.
    pub hidden: Vec<&'static str>,
}

impl Given {
    /// As in MinIO, an empty value is no value.
    pub fn set(&mut self, kind: Kind, spelling: &str, value: &str) -> Result<()> {
        match kind.key(spelling) {
            _ if value.is_empty() => {}
            Some(key) => {
                let before = self.values.insert(key, value.to_owned());
                ensure!(before.is_none_or(|before| before == value), "`{key}` is given two different values");
            }
            None => drop(self.unknown.insert(printable(spelling, 80))),
        }
        Ok(())
    }
}

/// Something that is not imported.
#[derive(Serialize)]
pub struct LeftOut {
    pub what: String,
    pub reason: String,
}

#[derive(Default)]
pub struct Found {
    pub targets: BTreeMap<TargetId, Given>,
    variables: BTreeMap<String, String>,
    pub buckets: BTreeMap<String, Vec<Entry>>,
    pub regions: BTreeSet<String>,
    pub left_out: Vec<LeftOut>,
    pub notes: Vec<String>,
}

impl Found {
    pub fn add_target(&mut self, id: TargetId, given: Given) -> Result<()> {
        let agrees = self.targets.get(&id).is_none_or(|before| *before == given);
        ensure!(agrees, "the target {id} was given before, with other settings; keep one of the two");
        self.targets.insert(id, given);
        Ok(())
    }

    /// Takes the variables that bear on notifications, and passes over the others.
    pub fn add_variable(&mut self, name: &str, value: &str) -> Result<()> {
        if REGION_VARIABLES.contains(&name) {
            self.add_region(value);
        } else if mentions_variable(name) && !value.is_empty() {
            let before = self.variables.insert(name.to_owned(), value.to_owned());
            let name = printable(name, 120);
            ensure!(before.is_none_or(|before| before == value), "{name} was given before, with another value");
        }
        Ok(())
    }

    pub fn add_region(&mut self, region: &str) {
        self.regions.extend((!region.is_empty()).then(|| printable(region, 63)));
    }

    pub fn leave_out(&mut self, what: impl Into<String>, reason: impl Into<String>) {
        self.left_out.push(LeftOut { what: what.into(), reason: reason.into() });
    }

    /// Lays the variables over the stored settings, as MinIO does. Call it once all inputs are read.
    pub fn apply_variables(&mut self) {
        let variables = std::mem::take(&mut self.variables);
        // A key and an id may both hold `_`, so a name can be split only once the ids are known.
        for name in variables.keys() {
            if let Some((_, target)) = readings(name).into_iter().find(|(key, _)| *key == "enable") {
                self.targets.entry(target).or_default();
            }
        }
        for (name, value) in variables {
            match readings(&name).into_iter().find(|(_, target)| self.targets.contains_key(target)) {
                Some((key, target)) => drop(self.targets.entry(target).or_default().values.insert(key, value)),
                None => self.leave_out(printable(&name, 120), why_unused(&name)),
            }
        }
    }
}

/// In any case, so that a misspelt variable is reported.
pub fn mentions_variable(text: &str) -> bool {
    text.to_ascii_uppercase().contains(PREFIX)
}

fn kind_prefix(kind: Kind) -> String {
    format!("{PREFIX}{}_", kind.word().to_uppercase())
}

fn split_kind(name: &str) -> Option<(Kind, &str)> {
    Kind::all().find_map(|kind| Some((kind, name.strip_prefix(&kind_prefix(kind))?)))
}

/// Each way to read a variable's name as a key and a target, the longest key first.
fn readings(name: &str) -> Vec<(&'static str, TargetId)> {
    let Some((kind, rest)) = split_kind(name) else { return Vec::new() };
    let splits = rest.rmatch_indices('_').map(|(at, _)| (&rest[..at], &rest[at + 1..]));
    std::iter::once((rest, UNNAMED))
        .chain(splits)
        .filter(|(key, id)| !id.is_empty() && !key.ends_with('_') && *key == key.to_ascii_uppercase())
        .filter_map(|(key, id)| Some((kind.key(key)?, TargetId { kind, id: id.to_owned() })))
        .collect()
}

fn why_unused(name: &str) -> String {
    match (split_kind(name), readings(name).first()) {
        (None, _) => {
            let start = name.split_inclusive('_').take(3).collect::<String>();
            format!("MinIO has no such kind of target{}", suggest(&start, Kind::all().map(kind_prefix)))
        }
        (Some((kind, rest)), None) => {
            format!("MinIO has no such setting{}", suggest(rest, kind.keys().map(str::to_uppercase)))
        }
        (Some((kind, _)), Some((_, TargetId { id, .. }))) => {
            let suffix = if id == UNNAMED { String::new() } else { format!("_{}", printable(id, 80)) };
            format!("it belongs to no target, since {}ENABLE{suffix} is not set", kind_prefix(kind))
        }
    }
}
