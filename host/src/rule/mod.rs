//! Rules: what they say, the immutable revisions that deliveries refer to, and matching.

mod index;
mod matcher;
pub mod notification;
mod pattern;
mod revision;
mod s3;
mod spec;
mod warnings;

pub use index::RuleIndex;
pub use matcher::{Matcher, Miss, Subject};
pub use revision::{Code, Pinned, Revision, RevisionId, Rule, Step};
pub use s3::S3Mark;

#[cfg(test)]
mod tests;
