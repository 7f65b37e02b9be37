//! Decides whether an event meets a rule's conditions, and says which one it missed.

use strum::VariantArray;

use super::{
    glob::{Clue, Glob},
    pattern,
    subject::{Subject, fold, media_type},
};
use crate::{
    api::{Condition, Invalid, ReasonCode, RuleSpec, SizeRange},
    event::{Event, names},
};

/// Why a rule does not take an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Disabled,
    TargetDisabled,
    TargetBroken,
    /// The first condition that the event did not meet.
    Unmet(Condition),
    /// The target is a mirror, and the event neither creates nor removes an object.
    NoChange,
}

/// The conditions of a rule that need preparing. The others are read from its spec.
#[derive(Debug)]
pub struct Matcher {
    /// The prefixes and suffixes in lower case, for a rule that ignores case.
    folded: Option<Box<[Vec<String>; 2]>>,
    glob: Box<[Glob]>,
    exclude: Box<[Glob]>,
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
            glob: Glob::parse_all("glob", &for_keys(&spec.glob))?,
            exclude: Glob::parse_all("exclude", &for_keys(&spec.exclude))?,
            content_type: spec.content_type.iter().map(|item| media_type(item)).collect(),
            metadata: spec.metadata.iter().map(|(name, values)| (names::metadata(name), values.to_vec())).collect(),
        })
    }

    /// `keeps_rows` says that the target keeps one entry for each object.
    pub fn check(&self, spec: &RuleSpec, subject: &Subject<'_>, keeps_rows: bool) -> Result<(), Miss> {
        if !spec.enabled {
            return Err(Miss::Disabled);
        }
        let unmet = Condition::VARIANTS.iter().find(|condition| !self.meets(**condition, spec, subject, keeps_rows));
        unmet.map_or(Ok(()), |condition| Err(Miss::Unmet(*condition)))
    }

    /// For each condition on the key, the clues of each of its items. A key that matches fits one item of each.
    pub(super) fn clues(&self, spec: &RuleSpec) -> [Vec<Vec<Clue>>; 3] {
        let plain = |list: &[String]| list.iter().map(|text| vec![vec![text.clone()]]).collect();
        [plain(&spec.prefix), plain(&spec.suffix), self.glob.iter().map(Glob::clues).collect()]
    }

    /// An event meets every condition that the rule does not have.
    #[inline]
    pub fn meets(&self, condition: Condition, spec: &RuleSpec, subject: &Subject<'_>, keeps_rows: bool) -> bool {
        let event = subject.event;
        let key = || subject.key(spec.ignore_case);
        let [prefixes, suffixes] = self.folded.as_deref().map_or([&spec.prefix.0, &spec.suffix.0], <[_; 2]>::each_ref);
        match condition {
            Condition::Bucket => pattern::wildcard(&spec.bucket, event.bucket()),
            Condition::Source => subject.source.is_none_or(|source| any(&spec.source, |name| name == &**source)),
            Condition::Events => any(&spec.events, |name| names::covers(name, event.name())),
            Condition::Prefix => any(prefixes, |prefix| key().as_str().starts_with(prefix)),
            Condition::Suffix => any(suffixes, |suffix| key().as_str().ends_with(suffix)),
            Condition::Glob => self.glob.is_empty() || self.glob.iter().any(|glob| glob.is_match(key())),
            Condition::Exclude => !self.exclude.iter().any(|glob| glob.is_match(key())),
            // A removal says nothing of the object's content, and its entry must still go.
            Condition::Size | Condition::ContentType | Condition::Metadata | Condition::Tags
                if keeps_rows && names::is_removal(event.name()) =>
            {
                true
            }
            Condition::Size => spec.size.filter(|_| spec.has(condition)).is_none_or(|SizeRange { min, max }| {
                event.size().is_some_and(|size| (min.unwrap_or(0)..=max.unwrap_or(u64::MAX)).contains(&size))
            }),
            Condition::ContentType => {
                let is_wanted = |actual: &str| any(&self.content_type, |wanted| pattern::wildcard(wanted, actual));
                self.content_type.is_empty() || subject.media_type().is_some_and(is_wanted)
            }
            Condition::Metadata => self.metadata.iter().all(|(name, values)| {
                let actual = subject.metadata().get(name);
                actual.is_some_and(|actual| any(values, |wanted| wanted == actual))
            }),
            Condition::Tags => spec.tags.iter().all(|(name, values)| {
                subject.tags().get(name).is_some_and(|actual| any(values, |wanted| wanted == actual))
            }),
        }
    }
}

/// An empty list is no condition.
fn any(list: &[String], test: impl Fn(&str) -> bool) -> bool {
    list.is_empty() || list.iter().any(|item| test(item))
}

impl Miss {
    pub fn code(self) -> ReasonCode {
        match self {
            Self::Disabled => ReasonCode::Disabled,
            Self::TargetDisabled => ReasonCode::TargetDisabled,
            Self::TargetBroken => ReasonCode::TargetBroken,
            Self::Unmet(condition) => ReasonCode::Unmet(condition),
            Self::NoChange => ReasonCode::NoChange,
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
            Self::Unmet(Condition::Bucket) => format!("bucket: {:?} is not {:?}", event.bucket(), spec.bucket),
            Self::Unmet(Condition::Source) => format!("source: the event did not come from any of {:?}", spec.source.0),
            Self::Unmet(Condition::Events) => format!("events: {} is not among {:?}", event.name(), spec.events.0),
            Self::Unmet(Condition::Prefix) => format!("prefix: {key:?} starts with none of {:?}", spec.prefix.0),
            Self::Unmet(Condition::Suffix) => format!("suffix: {key:?} ends with none of {:?}", spec.suffix.0),
            Self::Unmet(Condition::Glob) => format!("glob: {key:?} fits none of {:?}", spec.glob.0),
            Self::Unmet(Condition::Exclude) => format!("exclude: {key:?} fits one of {:?}", spec.exclude.0),
            Self::Unmet(Condition::Size) => match event.size() {
                Some(size) => format!("size: {size} is outside {}", serde_json::json!(spec.size)),
                None => "size: the event has no size".to_owned(),
            },
            Self::Unmet(Condition::ContentType) => match event.content_type() {
                Some(actual) => format!("content_type: {actual:?} fits none of {:?}", spec.content_type.0),
                None => "content_type: the event has no content type".to_owned(),
            },
            Self::Unmet(Condition::Tags) => format!("tags: the object does not have {}", serde_json::json!(spec.tags)),
            Self::Unmet(Condition::Metadata) => {
                format!("metadata: the object does not have {}", serde_json::json!(spec.metadata))
            }
        }
    }
}
