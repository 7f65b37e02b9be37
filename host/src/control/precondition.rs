//! `If-Match` and `If-None-Match`, which keep two editors from overwriting each other.

use serde::Serialize;

use super::{ControlError, Result};
use crate::{catalog::to_json, digest::Digest};

#[derive(Debug, Default)]
pub struct Precondition {
    pub if_match: Option<String>,
    pub if_none_match: Option<String>,
}

/// The entity tag of a resource that is shown as `view`, with its quotes.
pub fn etag(view: &impl Serialize) -> String {
    format!("\"{}\"", Digest::of(to_json(view).as_bytes()).short())
}

impl Precondition {
    /// For a resource that does not exist.
    pub(super) fn check_absent(&self) -> Result<()> {
        self.check(|| None::<()>)
    }

    /// `current` gives the resource's view, or `None` if it does not exist.
    pub(super) fn check<V: Serialize>(&self, current: impl Fn() -> Option<V>) -> Result<()> {
        let lists_current = |header: &String| {
            let tag = current().map(|view| etag(&view));
            tag.is_some_and(|tag| header.split(',').map(str::trim).any(|listed| listed == "*" || listed == tag))
        };
        if self.if_match.as_ref().is_some_and(|header| !lists_current(header)) {
            return Err(ControlError::Precondition(match current() {
                Some(_) => "someone has changed this since you read it; read it again, and repeat your change",
                None => "someone has deleted this since you read it",
            }));
        }
        if self.if_none_match.as_ref().is_some_and(lists_current) {
            return Err(ControlError::Precondition("this name exists already; choose another name"));
        }
        Ok(())
    }
}
