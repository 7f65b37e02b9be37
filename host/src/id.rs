//! The ids that storage gives to things.

use serde::{Deserialize, Serialize};

/// Keys a tenant's stored data. It is never reused, so a new tenant inherits nothing from a deleted namesake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TenantId(pub i64);

impl TenantId {
    /// Holds what the operator shares. It is no tenant, but is stored like one.
    pub const OPERATOR: Self = Self(0);
}
