//! What a search of the journal looks for.

use std::{borrow::Cow, ops::RangeInclusive};

use jiff::Timestamp;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::{
    api::{Name, RuleTrace, Trace, TraceFilter, TraceOutcome},
    event::{Event, key},
    storage::Journalled,
};

pub struct Criteria {
    bucket: Option<String>,
    /// Each of these three has every way to read what was typed, or is empty.
    key: Vec<String>,
    prefix: Vec<String>,
    contains: Vec<String>,
    /// In milliseconds, as the journal keeps times.
    times: RangeInclusive<i64>,
    rule: Option<Name>,
    outcome: Option<TraceOutcome>,
}

impl Criteria {
    /// `times` stands for the filter's `since` and `until`.
    pub fn new(filter: TraceFilter, times: RangeInclusive<Timestamp>) -> Self {
        let readings = |typed: Option<String>| typed.as_deref().map(readings).unwrap_or_default();
        Self {
            bucket: filter.bucket.map(|bucket| bucket.trim().to_owned()),
            key: readings(filter.key),
            prefix: readings(filter.prefix),
            contains: readings(filter.contains).iter().map(|text| text.to_lowercase()).collect(),
            times: times.start().as_millisecond()..=times.end().as_millisecond(),
            rule: filter.rule,
            outcome: filter.outcome,
        }
    }

    /// Whether [`Self::admits_record`] asks how deliveries have ended.
    pub fn needs_outcomes(&self) -> bool {
        self.outcome.is_some()
    }

    /// Tests all that can be told without the event. `outcome_of` takes the index of a route.
    pub fn admits_record(&self, record: &Journalled, outcome_of: impl Fn(usize) -> TraceOutcome) -> bool {
        if !self.times.contains(&record.received_at.as_millisecond()) {
            return false;
        }
        let is_meant = |index: &usize| self.rule.as_ref().is_none_or(|rule| record.routes[*index].rule == *rule);
        let mut routes = (0..record.routes.len()).filter(is_meant);
        match self.outcome {
            None => self.rule.is_none() || routes.next().is_some(),
            Some(TraceOutcome::NoMatch) => record.invalid.is_none() && routes.next().is_none(),
            // Only the whole trace shows a duplicate, so `admits_trace` decides.
            Some(TraceOutcome::Duplicate) => !record.routes.is_empty(),
            Some(wanted) => routes.any(|index| outcome_of(index) == wanted),
        }
    }

    /// `event` is what the tenant may see of the record.
    pub fn admits_event(&self, event: Option<&Event>) -> bool {
        let Self { bucket, key, prefix, contains, .. } = self;
        let Some(event) = event else {
            return bucket.is_none() && key.is_empty() && prefix.is_empty() && contains.is_empty();
        };
        let path = composed(event.path());
        let own = composed(event.key());
        let any = |readings: &[String], test: &dyn Fn(&str) -> bool| {
            readings.is_empty() || readings.iter().any(|text| test(text))
        };
        bucket.as_ref().is_none_or(|bucket| event.bucket() == bucket)
            && any(key, &|text| own == text || path == text)
            && any(prefix, &|text| own.starts_with(text) || (text.contains('/') && path.starts_with(text)))
            && any(contains, &|pattern| has_in_order(&path.to_lowercase(), pattern))
    }

    pub fn admits_trace(&self, trace: &Trace) -> bool {
        let is_meant = |rule: &&RuleTrace| self.rule.as_ref().is_none_or(|name| rule.rule == *name);
        self.outcome != Some(TraceOutcome::Duplicate)
            || trace.rules.iter().filter(is_meant).any(|rule| rule.outcome == TraceOutcome::Duplicate)
    }
}

/// macOS writes `é` as two characters, and most other systems as one.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { String::from_iter(text.nfc()).into() }
}

/// What someone may have meant who pasted a key from a log, a URL or an event.
fn readings(typed: &str) -> Vec<String> {
    let trimmed = typed.trim();
    let bare = trimmed.strip_prefix("s3://").unwrap_or(trimmed).trim_start_matches('/');
    let decoded = key::decode(bare);
    let others = [bare, &decoded].into_iter().filter(|text| !text.is_empty());
    let mut readings = Vec::from_iter([typed].into_iter().chain(others).map(|text| composed(text).into_owned()));
    readings.dedup();
    readings
}

/// Whether `text` has the parts of `pattern` between its stars, one after the other.
fn has_in_order(text: &str, pattern: &str) -> bool {
    pattern.split('*').try_fold(text, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}
