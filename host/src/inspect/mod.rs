//! Looking at what happens to events without changing it.

pub mod dead_letter;
pub mod diff;
pub mod dry_run;
mod input;
pub mod listen;
mod seen;
pub mod trace;

use std::sync::Arc;

use self::seen::{Seen, see};
use crate::{
    api::Invalid,
    pipeline::Pipeline,
    sandbox::{HostFault, Sandbox},
    storage::{History, StorageError},
};

pub use self::input::{FIXED_TIME, Input};

/// What dry runs, traces and listeners work with.
#[derive(Clone)]
pub struct Inspector {
    pipeline: Pipeline,
    sandbox: Arc<Sandbox>,
    history: Arc<dyn History>,
}

impl Inspector {
    pub fn new(pipeline: Pipeline, sandbox: Arc<Sandbox>, history: Arc<dyn History>) -> Self {
        Self { pipeline, sandbox, history }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Host(#[from] HostFault),
    #[error(transparent)]
    Storage(#[from] StorageError),
}
