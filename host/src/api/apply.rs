//! A tenant's rules, targets and modules as a whole.

use std::{borrow::Cow, collections::BTreeMap};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Invalid, JsonText, Name, SecretPath, display_as_in_json, from_json, is_set};
use crate::{digest::Digest, printable::printable};

/// Several rules or targets, each with the settings that its PUT takes. They come as an object by name, or as a list
/// in which each has its `name`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Section(pub Value);

impl JsonSchema for Section {
    fn schema_name() -> Cow<'static, str> {
        "Section".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["object", "array"],
            "description": "Rules or targets as their PUT takes them: an object by name, or a list in which each has its `name`.",
        })
    }
}

impl Section {
    pub fn is_empty(&self) -> bool {
        matches!(self.0, Value::Object(_) | Value::Array(_)) && !is_set(&self.0)
    }

    /// Each name with its settings. `field` is what errors call this section.
    pub fn entries(self, field: &str) -> Result<Map<String, Value>, Invalid> {
        let list = match self.0 {
            Value::Null => Vec::new(),
            Value::Object(by_name) => return Ok(by_name),
            Value::Array(list) => list,
            _ => return Err(Invalid::new(field, "must be an object from names to settings")),
        };
        let mut by_name = Map::new();
        for (index, settings) in list.into_iter().enumerate() {
            let missing = || Invalid::new(format!("{field}[{index}].name"), "this field is required");
            let name = settings["name"].as_str().ok_or_else(missing)?.to_owned();
            if by_name.contains_key(&name) {
                return Err(Invalid::new(field, format!("`{}` is given twice", printable(&name, 80))));
            }
            by_name.insert(name, settings);
        }
        Ok(by_name)
    }
}

impl From<Map<String, Value>> for Section {
    fn from(by_name: Map<String, Value>) -> Self {
        Self(by_name.into())
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApplyRequest {
    pub targets: Option<Section>,
    /// By `NAME`, or by `NAME@VERSION` for an earlier version that a rule uses.
    #[schemars(with = "Option<IndexMap<String, GivenModule>>")]
    pub modules: Option<Map<String, Value>>,
    pub rules: Option<Section>,
    /// Makes every check and gives the plan, but changes nothing.
    pub check: bool,
    /// Deletes the targets, modules and rules that the request does not have.
    pub prune: bool,
}

impl ApplyRequest {
    /// Moves the sections out of `json`, since serde would copy them.
    pub fn parse(mut json: Value) -> Result<Self, Invalid> {
        let mut take = |name: &str| json.get_mut(name).map(Value::take).filter(|given| !given.is_null()).map(Section);
        let targets = take("targets");
        let rules = take("rules");
        Ok(Self { targets, rules, ..from_json(json)? })
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum GivenModule {
    /// The module's bytes in base64.
    Bytes(String),
    Kept(KeptModule),
}

impl GivenModule {
    /// serde's own error for an untagged enum would name neither the field nor the cause.
    pub fn parse(given: Value) -> Result<Self, Invalid> {
        match given {
            Value::String(base64) => Ok(Self::Bytes(base64)),
            Value::Object(_) => from_json(given).map(Self::Kept),
            _ => Err(Invalid::whole("must be the module's bytes in base64, or an object with `sha256`")),
        }
    }
}

/// A module whose bytes the tenant has already.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeptModule {
    pub sha256: Digest,
    /// An export gives the version, and `apply` ignores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
}

/// What `apply` takes, without defaults and without secrets.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RuleSet {
    pub targets: BTreeMap<Name, ExportedTarget>,
    pub modules: IndexMap<String, KeptModule>,
    #[schemars(with = "BTreeMap<Name, Map<String, Value>>")]
    pub rules: BTreeMap<Name, JsonText>,
}

/// A target's settings as they were given.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ExportedTarget {
    #[serde(flatten)]
    pub settings: Map<String, Value>,
    /// The secrets that are set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretPath>,
    /// The names in a webhook's `headers`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub header_names: Vec<String>,
}

/// What applying does, for people to review. It shows no secret.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Plan")]
pub struct ApplyReport {
    pub applied: bool,
    pub changes: Vec<PlannedChange>,
    pub unchanged: usize,
    pub warnings: Vec<RuleWarning>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PlannedChange {
    pub action: PlannedAction,
    pub kind: PlannedKind,
    pub name: Name,
    pub diff: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PlannedAction {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PlannedKind {
    Target,
    Module,
    Rule,
}

display_as_in_json!(PlannedAction, PlannedKind);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RuleWarning {
    pub rule: Name,
    pub warning: String,
}
