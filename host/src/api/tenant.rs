//! Tenants.

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::{
    ClaimView, FilterSpec, Invalid, JsonText, LimitOverrides, Limits, List, ModuleView, Name, TargetView, fields_of,
};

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
    /// The settings that `earlier` has and this has not.
    pub fn lacks_of(&self, earlier: &Self) -> Vec<String> {
        let limits = fields_of(&self.limits);
        let lost_limits = fields_of(&earlier.limits).into_iter().filter(|(name, _)| !limits.contains_key(name));
        let others = [
            ("allow_egress", earlier.allow_egress.iter().any(|network| !self.allow_egress.contains(network))),
            ("trusted", earlier.trusted && !self.trusted),
            ("filters", earlier.filters.len() > self.filters.len()),
            ("suspended", earlier.suspended && !self.suspended),
        ];
        let lost_others = others.into_iter().filter(|(_, is_lost)| *is_lost).map(|(name, _)| name.to_owned());
        lost_limits.map(|(name, _)| format!("limits.{name}")).chain(lost_others).collect()
    }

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
    /// It tells the tenant from an earlier one of the same name.
    #[serde(default)]
    pub tenant_id: String,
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

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TenantFilter {
    /// A part of the name, in any case.
    pub contains: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct CheckQuery {
    /// Gives the answer without saving anything.
    #[serde(default, deserialize_with = "super::server::flag")]
    pub check: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SavedTenant {
    #[serde(flatten)]
    pub tenant: TenantView,
    /// The settings that it had and has no longer, such as `limits.rules` or `filters`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// What is valid, but probably not what was meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}
