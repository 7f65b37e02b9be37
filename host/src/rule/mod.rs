//! Rules: what they say, the immutable revisions that deliveries refer to, and matching.

mod index;
mod matcher;
mod pattern;
mod revision;
mod spec;

pub use index::RuleIndex;
pub use matcher::{Miss, Subject};
pub use revision::{Code, Revision, RevisionId, Rule};
pub use spec::{FilterSpec, OnError, RuleSpec};

#[cfg(test)]
mod tests;
