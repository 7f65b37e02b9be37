//! Why a write was refused.

use crate::{
    api::Invalid,
    catalog::{Broken, LoadError, RateLimited},
    printable::printable,
    sandbox::{self, HostFault},
    storage::StorageError,
};

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Precondition(&'static str),
    #[error("the key was revoked, or has expired")]
    Revoked,
    #[error("the tenant is suspended")]
    Suspended,
    #[error(transparent)]
    RateLimited(#[from] RateLimited),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Host(#[from] HostFault),
    /// What passed validation could not be loaded, which is a bug.
    #[error(transparent)]
    Load(#[from] LoadError),
}

impl ControlError {
    /// It suggests no name, since a tenant must not learn of others.
    pub fn no_tenant(name: &str) -> Self {
        Self::NotFound(format!("unknown tenant `{}`", printable(name, 80)))
    }

    pub fn broken(Broken { kind, name, cause, .. }: &Broken) -> Self {
        Self::Conflict(format!("the {kind} `{name}` is broken: {cause}; save it again or delete it"))
    }

    /// Places an error in the input inside the field `parent`.
    #[must_use]
    pub fn under(self, parent: impl std::fmt::Display) -> Self {
        match self {
            Self::Invalid(invalid) => Self::Invalid(invalid.under(parent)),
            other => other,
        }
    }
}

impl From<sandbox::LoadError> for ControlError {
    fn from(error: sandbox::LoadError) -> Self {
        match error {
            sandbox::LoadError::Refused(reason) => Self::Invalid(Invalid::whole(reason)),
            sandbox::LoadError::Host(fault) => Self::Host(fault),
        }
    }
}
