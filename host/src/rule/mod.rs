//! Rules: what they say, the immutable revisions that deliveries refer to, and matching.

mod glob;
mod index;
mod matcher;
pub mod notification;
pub mod pattern;
mod revision;
mod s3;
mod spec;
mod subject;
mod warnings;

pub use index::RuleIndex;
pub use matcher::{Matcher, Miss};
pub use revision::{Code, Pinned, Revision, Rule, Step};
pub use s3::S3Mark;
pub use subject::{Subject, media_type};

#[cfg(test)]
mod tests;
