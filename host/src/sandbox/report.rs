//! What comes out of the sandbox. wasmtime's errors are turned into these at its edge.

use bytes::Bytes;

use crate::{
    api::{FaultKind, FilterVerdict, LogLine},
    budget::Panicked,
    event::Attributes,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Keep,
    Drop,
    Rewrite(Bytes),
    Emit(Bytes),
}

impl Verdict {
    /// What was emitted or rewritten.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Keep | Self::Drop => &[],
            Self::Rewrite(bytes) | Self::Emit(bytes) => bytes,
        }
    }

    pub fn name(&self) -> FilterVerdict {
        match self {
            Self::Keep => FilterVerdict::Keep,
            Self::Drop => FilterVerdict::Drop,
            Self::Rewrite(_) => FilterVerdict::Rewrite,
            Self::Emit(_) => FilterVerdict::Emit,
        }
    }
}

/// The tenant's fault. The same event would cause it again, so the event is not retried.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Whether the filter itself said no, as opposed to being stopped.
    pub fn is_fail(&self) -> bool {
        self.kind == FaultKind::Fail
    }

    /// What stands in place of [`Verdict::name`].
    pub fn verdict_name(&self) -> FilterVerdict {
        if self.is_fail() { FilterVerdict::Fail } else { FilterVerdict::Error }
    }
}

/// The host's fault, such as a missed deadline or a failed allocation. It is worth retrying.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct HostFault(pub String);

impl HostFault {
    pub(super) fn from_cause(doing: &str, cause: impl std::fmt::Display) -> Self {
        Self(format!("the host could not {doing}: {cause:#}"))
    }
}

/// One run of one filter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub verdict: Result<Verdict, Fault>,
    pub attributes: Attributes,
    pub fuel: u64,
    /// The size of the linear memory at the end, in bytes.
    pub memory: u64,
    pub logs: Vec<LogLine>,
    /// Whether a program's result is `""` or `0`. These are sent, although a failed test often gives them.
    pub is_empty_result: bool,
}

impl From<Panicked> for HostFault {
    fn from(panicked: Panicked) -> Self {
        Self(panicked.to_string())
    }
}
