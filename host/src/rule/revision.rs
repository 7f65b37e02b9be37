//! A saved state of a rule, with its modules pinned.
//!
//! An outbox entry names a revision, so editing a rule never sends a queued event past the filters that it was
//! accepted under.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Miss, S3Mark, Subject, matcher::Matcher};
use crate::{
    api::{Condition, FilterSpec, Invalid, Name, RuleSpec},
    digest::Digest,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RevisionId(pub i64);

/// The code behind one filter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Code {
    /// Ships with the binary, and is updated with it.
    Builtin(Name),
    Module(Digest),
    /// One of the operator's modules.
    Shared(Digest),
}

/// A filter outside a rule, with its code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pinned {
    pub spec: FilterSpec,
    pub code: Code,
}

impl Pinned {
    pub fn step(&self) -> Step<'_> {
        Step { module: &self.spec.module, code: &self.code, params: &self.spec.params }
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
}

/// One filter, ready to load.
pub struct Step<'a> {
    pub module: &'a str,
    pub code: &'a Code,
    pub params: &'a Value,
}

impl Revision {
    pub fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        let filters = self.spec.filters.iter().zip(&self.code);
        filters.map(|(filter, code)| Step { module: &filter.module, code, params: &filter.params })
    }
}

/// The current revision of a rule, ready to match.
#[derive(Debug)]
pub struct Rule {
    pub revision: Revision,
    /// Equal for rules that run the same code with the same params.
    pub chain: Digest,
    matcher: Matcher,
}

impl Rule {
    pub fn new(revision: Revision) -> Result<Self, Invalid> {
        // A copy has none of the spare room that parsing leaves in each list, and a server holds many rules.
        let revision = revision.clone();
        let mut chain: Value = revision.steps().map(|step| serde_json::json!([step.code, step.params])).collect();
        chain.sort_all_objects();
        Ok(Self { chain: Digest::of(chain.to_string().as_bytes()), matcher: Matcher::new(&revision.spec)?, revision })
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
        self.matcher.meets(condition, self.spec(), subject, keeps_rows)
    }

    /// `keeps_rows` says that the rule's target keeps one entry for each object.
    pub fn check(&self, subject: &Subject<'_>, keeps_rows: bool) -> Result<(), Miss> {
        self.matcher.check(self.spec(), subject, keeps_rows)
    }
}
