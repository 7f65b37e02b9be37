//! An event on its way past many rules, with what is worth deriving only once.

use std::{cell::OnceCell, collections::BTreeMap};

use jiff::Timestamp;

use super::glob::KeyText;
use crate::{api::Name, event::Event};

pub struct Subject<'a> {
    pub event: &'a Event,
    /// `None` in a dry run that names no source, where every `source` condition counts as met.
    pub(super) source: Option<&'a Name>,
    key: KeyText<'a>,
    lower_key: OnceCell<KeyText<'a>>,
    media_type: OnceCell<Option<String>>,
    metadata: OnceCell<BTreeMap<String, String>>,
    tags: OnceCell<BTreeMap<String, String>>,
    filtered: Option<Box<Filtered<'a>>>,
}

/// The event as the operator's filters show it to the tenant.
struct Filtered<'a> {
    received_at: Timestamp,
    subject: Subject<'a>,
}

impl<'a> Subject<'a> {
    pub fn new(event: &'a Event, source: Option<&'a Name>) -> Self {
        Self {
            event,
            source,
            key: KeyText::new(event.key()),
            lower_key: OnceCell::new(),
            media_type: OnceCell::new(),
            metadata: OnceCell::new(),
            tags: OnceCell::new(),
            filtered: None,
        }
    }

    /// A stored event, with what the operator's filters let the tenant see of it.
    ///
    /// A rule that was saved after the event came is checked only against `shown`. Otherwise one rule after another
    /// could spell out what the filters hide.
    pub fn stored(event: &'a Event, shown: &'a Event, received_at: Timestamp, source: Option<&'a Name>) -> Self {
        let is_filtered = event.envelope() != shown.envelope();
        let filtered = is_filtered.then(|| Box::new(Filtered { received_at, subject: Self::new(shown, source) }));
        Self { filtered, ..Self::new(event, source) }
    }

    pub(super) fn is_filtered(&self) -> bool {
        self.filtered.is_some()
    }

    /// What a rule that was saved at that time meets. The journal keeps milliseconds.
    pub(super) fn for_rule(&self, saved_at: Timestamp) -> &Self {
        let filtered = self.filtered.as_deref();
        let is_later = |filtered: &&Filtered<'_>| saved_at.as_millisecond() > filtered.received_at.as_millisecond();
        filtered.filter(is_later).map_or(self, |filtered| &filtered.subject)
    }

    pub(super) fn key(&self, ignore_case: bool) -> &KeyText<'a> {
        if ignore_case { self.lower_key.get_or_init(|| KeyText::new(fold(self.event.key()))) } else { &self.key }
    }

    pub(super) fn media_type(&self) -> Option<&str> {
        self.media_type.get_or_init(|| self.event.content_type().map(media_type)).as_deref()
    }

    pub(super) fn metadata(&self) -> &BTreeMap<String, String> {
        self.metadata.get_or_init(|| self.event.metadata())
    }

    pub(super) fn tags(&self) -> &BTreeMap<String, String> {
        self.tags.get_or_init(|| self.event.tags())
    }
}

/// Lowers the case character by character, since `str::to_lowercase` treats the end of a word specially and a prefix
/// may end within a word.
pub(super) fn fold(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}

pub fn media_type(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}
