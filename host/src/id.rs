//! The ids that storage gives to things.

use std::{fmt, num::ParseIntError, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Keys a tenant's stored data. It is never reused, so a new tenant inherits nothing from a deleted namesake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TenantId(pub i64);

impl TenantId {
    /// Holds what the operator shares. It is no tenant, but is stored like one.
    pub const OPERATOR: Self = Self(0);
}

/// A hash of an object's `bucket/key`. The deliveries of one object arrive in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ObjectId(pub u64);

impl ObjectId {
    /// The databases' integers are signed, so a column has the same bits with a sign.
    pub fn to_column(self) -> i64 {
        self.0.cast_signed()
    }

    pub fn from_column(column: i64) -> Self {
        Self(column.cast_unsigned())
    }
}

macro_rules! serial_ids {
    ($($(#[$doc:meta])* $name:ident;)+) => {
        $($(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        #[schemars(inline)]
        pub struct $name(pub u64);

        impl $name {
            /// This is above every id that is given out. The default is below them all.
            pub const MAX: Self = Self(u64::MAX);

            /// The databases' integers are signed. [`Self::MAX`] becomes the highest of those.
            pub fn to_column(self) -> i64 {
                self.0.try_into().unwrap_or(i64::MAX)
            }

            pub fn from_column(column: i64) -> Self {
                Self(column.cast_unsigned())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIntError;

            fn from_str(text: &str) -> Result<Self, ParseIntError> {
                text.parse().map(Self)
            }
        })+
    };
}

serial_ids! {
    /// The id of an event. A tenant's later events have higher ids.
    EventId;
    /// The id of a dead letter. A tenant's later dead letters have higher ids.
    DeadLetterId;
}

/// A delivery's place in its lane. It grows in accepted order and is never reused. Lanes calculate with positions, so
/// this is a name for the number and not a type of its own.
pub type Position = u64;

/// One revision of a rule. It is random, and so differs between tenants too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RevisionId(pub i64);
