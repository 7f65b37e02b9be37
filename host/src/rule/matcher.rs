//! Decides whether an event meets a rule's conditions, and says which one it missed.

use std::{cell::OnceCell, collections::BTreeMap};

use regex::Regex;

use super::{RuleSpec, pattern};
use crate::{
    event::{Event, names},
    model::{Invalid, Name},
};

/// The first condition that an event did not meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Disabled,
    TargetDisabled,
    TargetBroken,
    Bucket,
    Source,
    Events,
    Prefix,
    Suffix,
    Glob,
    Exclude,
    Size,
    ContentType,
    Metadata,
    /// The target is a mirror, and the event neither creates nor removes an object.
    NoChange,
}

/// An event on its way past many rules, with what is worth deriving only once.
pub struct Subject<'a> {
    pub event: &'a Event,
    /// `None` in a dry run that names no source, where every `source` condition counts as met.
    source: Option<&'a Name>,
    lower_key: OnceCell<String>,
    metadata: OnceCell<BTreeMap<String, String>>,
}

impl<'a> Subject<'a> {
    pub fn new(event: &'a Event, source: Option<&'a Name>) -> Self {
        Self { event, source, lower_key: OnceCell::new(), metadata: OnceCell::new() }
    }
}

/// The conditions of a rule that need preparing. The others are read from its spec.
#[derive(Debug)]
pub struct Matcher {
    /// The prefixes and suffixes in lower case, for a rule that ignores case.
    folded: Option<Box<[Vec<String>; 2]>>,
    glob: Option<Regex>,
    exclude: Option<Regex>,
    content_type: Vec<String>,
    metadata: Vec<(String, Vec<String>)>,
}

impl Matcher {
    pub fn new(spec: &RuleSpec) -> Result<Self, Invalid> {
        let for_keys = |list: &[String]| -> Vec<String> {
            list.iter().map(|item| if spec.ignore_case { fold(item) } else { item.clone() }).collect()
        };
        Ok(Self {
            folded: spec.ignore_case.then(|| Box::new([for_keys(&spec.prefix), for_keys(&spec.suffix)])),
            glob: pattern::globs("glob", &for_keys(&spec.glob))?,
            exclude: pattern::globs("exclude", &for_keys(&spec.exclude))?,
            content_type: spec.content_type.iter().map(|item| media_type(item)).collect(),
            metadata: spec.metadata.iter().map(|(name, values)| (names::metadata(name), values.to_vec())).collect(),
        })
    }

    /// `keeps_rows` says that the target keeps one entry for each object.
    pub fn check(&self, spec: &RuleSpec, subject: &Subject<'_>, keeps_rows: bool) -> Result<(), Miss> {
        let event = subject.event;
        let key = if spec.ignore_case { subject.lower_key.get_or_init(|| fold(event.key())) } else { event.key() };
        require(spec.enabled, Miss::Disabled)?;
        require(pattern::wildcard(&spec.bucket, event.bucket()), Miss::Bucket)?;
        require(subject.source.is_none_or(|source| any(&spec.source, |name| name == &**source)), Miss::Source)?;
        require(any(&spec.events, |name| names::covers(name, event.name())), Miss::Events)?;
        let [prefixes, suffixes] = self.folded.as_deref().map_or([&spec.prefix.0, &spec.suffix.0], <[_; 2]>::each_ref);
        require(any(prefixes, |prefix| key.starts_with(prefix)), Miss::Prefix)?;
        require(any(suffixes, |suffix| key.ends_with(suffix)), Miss::Suffix)?;
        require(self.glob.as_ref().is_none_or(|glob| glob.is_match(key)), Miss::Glob)?;
        require(self.exclude.as_ref().is_none_or(|glob| !glob.is_match(key)), Miss::Exclude)?;
        // A removal says nothing of the object's content, and its entry must still go.
        if keeps_rows && names::is_removal(event.name()) {
            return Ok(());
        }
        self.check_content(spec, subject)
    }

    fn check_content(&self, spec: &RuleSpec, subject: &Subject<'_>) -> Result<(), Miss> {
        let event = subject.event;
        if let Some(range) = spec.size.filter(|range| range.min.or(range.max).is_some()) {
            let range = range.min.unwrap_or(0)..=range.max.unwrap_or(u64::MAX);
            require(event.size().is_some_and(|size| range.contains(&size)), Miss::Size)?;
        }
        if !self.content_type.is_empty() {
            let actual = event.content_type().map(media_type).ok_or(Miss::ContentType)?;
            require(any(&self.content_type, |wanted| pattern::wildcard(wanted, &actual)), Miss::ContentType)?;
        }
        for (name, values) in &self.metadata {
            let actual = subject.metadata.get_or_init(|| event.metadata()).get(name).ok_or(Miss::Metadata)?;
            require(any(values, |wanted| wanted == actual), Miss::Metadata)?;
        }
        Ok(())
    }
}

fn require(met: bool, miss: Miss) -> Result<(), Miss> {
    if met { Ok(()) } else { Err(miss) }
}

/// An empty list is no condition.
fn any(list: &[String], test: impl Fn(&str) -> bool) -> bool {
    list.is_empty() || list.iter().any(|item| test(item))
}

/// Character by character, since `str::to_lowercase` treats the end of a word specially and a prefix ends early.
fn fold(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}

fn media_type(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

impl Miss {
    /// The dry run's `reason_code`.
    pub fn code(self) -> &'static str {
        match self {
            Self::Disabled => "disabled",
            Self::TargetDisabled => "target_disabled",
            Self::TargetBroken => "target_broken",
            Self::Bucket => "bucket",
            Self::Source => "source",
            Self::Events => "events",
            Self::Prefix => "prefix",
            Self::Suffix => "suffix",
            Self::Glob => "glob",
            Self::Exclude => "exclude",
            Self::Size => "size",
            Self::ContentType => "content_type",
            Self::Metadata => "metadata",
            Self::NoChange => "no_change",
        }
    }

    /// A sentence for people that names the condition and the event's value.
    pub fn explain(self, spec: &RuleSpec, event: &Event) -> String {
        let key = event.key();
        match self {
            Self::Disabled => "the rule is disabled".to_owned(),
            Self::TargetDisabled => format!("the target `{}` is disabled, or no longer granted", spec.target),
            Self::TargetBroken => format!("the target `{}` is broken, so its deliveries wait", spec.target),
            Self::NoChange => format!("{} changes nothing in a mirror", event.name()),
            Self::Bucket => format!("bucket: {:?} is not {:?}", event.bucket(), spec.bucket),
            Self::Source => format!("source: the event did not come from any of {:?}", spec.source.0),
            Self::Events => format!("events: {} is not among {:?}", event.name(), spec.events.0),
            Self::Prefix => format!("prefix: {key:?} starts with none of {:?}", spec.prefix.0),
            Self::Suffix => format!("suffix: {key:?} ends with none of {:?}", spec.suffix.0),
            Self::Glob => format!("glob: {key:?} fits none of {:?}", spec.glob.0),
            Self::Exclude => format!("exclude: {key:?} fits one of {:?}", spec.exclude.0),
            Self::Size => match event.size() {
                Some(size) => format!("size: {size} is outside {}", serde_json::json!(spec.size)),
                None => "size: the event has no size".to_owned(),
            },
            Self::ContentType => match event.content_type() {
                Some(actual) => format!("content_type: {actual:?} fits none of {:?}", spec.content_type.0),
                None => "content_type: the event has no content type".to_owned(),
            },
            Self::Metadata => format!("metadata: the object does not have {}", serde_json::json!(spec.metadata)),
        }
    }
}
