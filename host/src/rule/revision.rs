//! A saved state of a rule, with its modules pinned.
//!
//! An outbox entry names a revision, so editing a rule never sends a queued event past the filters that it was
//! accepted under.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Miss, S3Mark, Subject, glob::Clue, matcher::Matcher};
use crate::{
    api::{Condition, FilterSpec, Invalid, JsonText, Name, RuleSpec},
    digest::Digest,
    id::RevisionId,
    sandbox::builtin,
};

/// The code behind one filter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Code {
    /// Ships with the binary, and is updated with it.
    Builtin(Name),
    /// jq itself. `Builtin("jq")` is what release 0.1.0 stored, and still means jaq.
    Jq,
    Module(Digest),
    /// One of the operator's modules.
    Shared(Digest),
}

impl Code {
    /// What runs a filter that is called `builtin:jq`, if jq itself does not.
    pub fn jq_on_jaq() -> Self {
        Self::Builtin(builtin::JQ.parse().expect("it is a valid name"))
    }

    pub fn is_jq_on_jaq(&self) -> bool {
        matches!(self, Self::Builtin(name) if **name == *builtin::JQ)
    }

    /// The hash of the uploaded module that it is, if any.
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::Module(digest) | Self::Shared(digest) => Some(*digest),
            Self::Builtin(_) | Self::Jq => None,
        }
    }

    /// The built-in module that it is, if any.
    pub fn builtin(&self) -> Option<&str> {
        match self {
            _ if self.is_jq_on_jaq() => Some(builtin::JAQ),
            Self::Builtin(name) => Some(name),
            Self::Jq => Some(builtin::JQ),
            Self::Module(_) | Self::Shared(_) => None,
        }
    }
}

/// A filter outside a rule, with its code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pinned {
    pub spec: FilterSpec,
    pub code: Code,
}

impl Pinned {
    pub fn step(&self) -> Step<'_> {
        Step { module: &self.spec.module, code: &self.code, params: &self.spec.params, secrets: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    pub id: RevisionId,
    pub rule: Name,
    pub number: u32,
    pub saved_at: jiff::Timestamp,
    /// Uploaded modules are written `name@version` here.
    pub spec: RuleSpec,
    /// One for each of `spec.filters`.
    pub code: Vec<Code>,
    /// The revisions before this one that are still kept, newest first.
    pub earlier: Vec<RevisionId>,
    /// Set if the rule was made through the S3 API.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub s3: Option<Box<S3Mark>>,
    /// The encrypted secrets of each filter that has some, by its index. `spec` has only their names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<usize, String>,
}

/// One filter, ready to load.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub module: &'a str,
    pub code: &'a Code,
    pub params: &'a JsonText,
    /// The secrets are still encrypted.
    pub secrets: Option<&'a str>,
}

impl Step<'_> {
    /// Equal for the same code with the same params, in whatever order those are.
    fn canonical(&self) -> String {
        let mut step = Value::Array(vec![serde_json::json!(self.code), self.params.to_value()]);
        step.sort_all_objects();
        step.to_string() + self.secrets.unwrap_or_default()
    }
}

impl Revision {
    /// The indexes of the `builtin:jq` filters that run on jaq.
    pub fn on_jaq(&self) -> impl Iterator<Item = usize> {
        self.code.iter().enumerate().filter(|(_, code)| code.is_jq_on_jaq()).map(|(index, _)| index)
    }

    /// What is doubtful about the revision, whatever else the tenant has.
    pub fn warnings(&self) -> Vec<String> {
        let on_jaq = self.on_jaq().map(|index| {
            format!(
                "filters[{index}]: this program runs on jaq, which differs from jq, because release 0.1.0 saved it or \
                 only jaq compiles it. A dry run shows what jq would do. A changed program moves to jq, and \
                 `builtin:jaq` stays on jaq"
            )
        });
        self.spec.warnings().into_iter().chain(on_jaq).collect()
    }

    pub fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        let filters = self.spec.filters.iter().zip(&self.code).enumerate();
        filters.map(|(index, (filter, code))| Step {
            module: &filter.module,
            code,
            params: &filter.params,
            secrets: self.secrets.get(&index).map(String::as_str),
        })
    }
}

/// The current revision of a rule, ready to match.
#[derive(Debug)]
pub struct Rule {
    pub revision: Revision,
    /// Equal for rules that run the same code with the same params.
    pub chain: Digest,
    /// Its part of the limit `match_cost`: one for each pattern, and one for each of their bytes.
    pub match_cost: usize,
    matcher: Matcher,
}

impl Rule {
    pub fn new(revision: Revision) -> Result<Self, Invalid> {
        // A copy has none of the spare room that parsing leaves in each list, and a server holds many rules.
        let revision = revision.clone();
        let chain: Vec<_> = revision.steps().map(|step| step.canonical()).collect();
        let chain = Digest::of(format!("[{}]", chain.join(",")).as_bytes());
        let match_cost = revision.spec.patterns().map(|pattern| pattern.len() + 1).sum();
        Ok(Self { chain, match_cost, matcher: Matcher::new(&revision.spec)?, revision })
    }

    /// About what it takes in memory, with its part of the index.
    pub fn resident_bytes(&self) -> usize {
        const RULE_BYTES: usize = 1024;
        const FILTER_BYTES: usize = 256;
        const PATTERN_BYTES: usize = 128;
        const BYTES_PER_CHARACTER: usize = 24;
        let spec = self.spec();
        let filters: usize = spec.filters.iter().map(|filter| FILTER_BYTES + filter.params.text().len()).sum();
        let patterns = spec.patterns().count() + spec.events.len();
        let s3_id = self.revision.s3.as_ref().map_or(0, |mark| mark.id.len());
        let secrets: usize = self.revision.secrets.values().map(|sealed| 2 * sealed.len()).sum();
        RULE_BYTES + filters + secrets + PATTERN_BYTES * patterns + BYTES_PER_CHARACTER * self.match_cost + s3_id
    }

    /// At most how many steps it takes to check the event. A step is about a nanosecond.
    pub fn steps_to_check(&self, subject: &Subject<'_>) -> usize {
        const STEPS_PER_RULE: usize = 50;
        const STEPS_PER_CHARACTER: usize = 4;
        let content_type = if self.spec().content_type.is_empty() { None } else { subject.media_type() };
        let text = subject.event.key().len() + content_type.map_or(0, str::len);
        STEPS_PER_RULE + self.match_cost * (STEPS_PER_CHARACTER + text / 64)
    }

    pub(super) fn clues(&self) -> [Vec<Vec<Clue>>; 3] {
        self.matcher.clues(self.spec())
    }

    pub fn name(&self) -> &Name {
        &self.revision.rule
    }

    pub fn spec(&self) -> &RuleSpec {
        &self.revision.spec
    }

    /// Whether both would send an event through the same filters to the same target.
    pub fn delivers_like(&self, other: &Self) -> bool {
        self.chain == other.chain && self.spec().target == other.spec().target
    }

    /// Whether the event meets one condition, whatever the others say.
    pub fn meets(&self, condition: Condition, subject: &Subject<'_>, keeps_rows: bool) -> bool {
        self.matcher.meets(condition, self.spec(), subject.for_rule(self.revision.saved_at), keeps_rows)
    }

    /// `keeps_rows` says that the rule's target keeps one entry for each object.
    pub fn check(&self, subject: &Subject<'_>, keeps_rows: bool) -> Result<(), Miss> {
        self.matcher.check(self.spec(), subject.for_rule(self.revision.saved_at), keeps_rows)
    }
}
