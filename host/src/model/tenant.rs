//! Tenants and their keys, as the API takes them.

use ipnet::IpNet;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::{FilterSpec, LimitOverrides, List, Name};

/// Keys a tenant's stored data. It is never reused, so a new tenant inherits nothing from a deleted namesake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TenantId(pub i64);

impl TenantId {
    /// Holds what the operator shares. It is no tenant, but is stored like one.
    pub const OPERATOR: Self = Self(0);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TenantSpec {
    pub limits: LimitOverrides,
    /// Networks that the tenant's targets may reach although they are not public.
    #[serde(deserialize_with = "networks")]
    pub allow_egress: Vec<IpNet>,
    /// Lifts the egress guard.
    pub trusted: bool,
    /// The operator's. They run first on everything that the tenant can receive or see.
    pub filters: Vec<FilterSpec>,
    /// Refuses the tenant's keys and events, and holds its backlog.
    pub suspended: bool,
}

/// A bare address is a network of one.
fn networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    let parse = |text: &String| {
        let network = text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
        network.map_err(|_| D::Error::custom(format_args!("`{text}` is not a network such as 10.0.0.0/8")))
    };
    List::deserialize(deserializer)?.iter().map(parse).collect()
}

/// What a key may do. Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Test,
    Read,
    Write,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeySpec {
    pub role: Role,
    pub name: Option<Name>,
    pub expires_at: Option<Timestamp>,
}
