//! Looking at what happens to events without changing it.

pub mod dead_letter;
pub mod diff;
pub mod dry_run;
mod input;
pub mod listen;
mod seen;
pub mod trace;

use serde::Serialize;

pub use self::input::{FIXED_TIME, Input};
use self::seen::{Seen, see};
use crate::{event::Event, model::Invalid, sandbox::HostFault, store::StoreError};

#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Host(#[from] HostFault),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What tells one event from another at a glance.
#[derive(Debug, Serialize)]
pub struct Summary {
    name: String,
    bucket: String,
    key: String,
}

impl From<&Event> for Summary {
    fn from(event: &Event) -> Self {
        Self { name: event.name().to_owned(), bucket: event.bucket().to_owned(), key: event.key().to_owned() }
    }
}
