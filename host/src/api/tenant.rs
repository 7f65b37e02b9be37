//! Tenants.

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::{ClaimView, FilterSpec, Invalid, JsonText, LimitOverrides, Limits, List, ModuleView, Name, TargetView};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TenantSpec {
    pub limits: LimitOverrides,
    /// Networks that the tenant's targets may reach although they are not public.
    #[serde(deserialize_with = "networks")]
    #[schemars(with = "List")]
    pub allow_egress: Vec<IpNet>,
    /// Lifts the egress guard.
    pub trusted: bool,
    /// The operator's filters, which run first on everything that the tenant can receive or see.
    pub filters: Vec<FilterSpec>,
    /// Refuses the tenant's keys and events, and holds its backlog.
    pub suspended: bool,
}

impl TenantSpec {
    pub fn limits_in_force(&self, defaults: &Limits) -> Result<Limits, Invalid> {
        self.limits.over(&if self.trusted { defaults.for_trusted() } else { *defaults })
    }
}

/// For `deserialize_with`.
pub fn networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    List::deserialize(deserializer)?.iter().map(|text| parse_network(text).map_err(D::Error::custom)).collect()
}

/// A bare address is a network of one.
pub fn parse_network(text: &str) -> Result<IpNet, String> {
    let network = text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
    network.map_err(|_| format!("`{text}` is not a network such as 10.0.0.0/8"))
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Tenant")]
pub struct TenantView {
    pub name: Name,
    /// The limits that the operator changed for this tenant.
    pub limits: LimitOverrides,
    pub allow_egress: Vec<String>,
    pub trusted: bool,
    pub filters: Vec<OperatorFilterView>,
    pub suspended: bool,
    pub limits_in_force: Limits,
    /// Why the tenant's settings cannot be loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broken: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "OperatorFilter")]
pub struct OperatorFilterView {
    pub module: String,
    /// Only the operator sees the params, since they may hold a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<JsonText>,
}

/// What the operator shares with a tenant.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Shared")]
pub struct SharedView {
    pub targets: Vec<TargetView>,
    pub modules: Vec<ModuleView>,
    pub buckets: Vec<ClaimView>,
}
