//! The write-only secrets of a rule's filter.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

use super::Secret;

const MAX_SECRETS: usize = 32;
const MAX_NAME_BYTES: usize = 64;

/// Each secret's value by its name.
pub type SecretValues = BTreeMap<String, String>;

/// Secrets by name. One without a value stands for the saved one. Only the names are ever serialised.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct FilterSecrets(pub BTreeMap<String, Option<Secret<String>>>);

impl FilterSecrets {
    pub fn named<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        Self(names.into_iter().map(|name| (name.clone(), None)).collect())
    }

    fn parse(given: Value) -> Result<Self, &'static str> {
        const WRONG: &str = "must be an object from names to strings, or a list of the names that keep their values";
        let entries: Result<_, _> = match given {
            Value::Null => Ok(BTreeMap::new()),
            Value::Array(names) => {
                names.iter().map(|name| Ok((name.as_str().ok_or(WRONG)?.to_owned(), None))).collect()
            }
            Value::Object(values) => values
                .into_iter()
                .map(|(name, value)| match value {
                    Value::String(value) => Ok((name, Some(Secret::new(value)))),
                    Value::Bool(true) => Ok((name, None)),
                    _ => Err(WRONG),
                })
                .collect(),
            _ => Err(WRONG),
        };
        let entries: BTreeMap<String, _> = entries?;
        let is_name = |name: &String| {
            (1..=MAX_NAME_BYTES).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        if entries.len() > MAX_SECRETS || !entries.keys().all(is_name) {
            return Err("takes at most 32 secrets, whose names have 1 to 64 letters, digits, `_`, `-` and `.`");
        }
        Ok(Self(entries))
    }

    /// Tells `null`, which removes the secrets, from a field that is left out, which keeps them.
    pub(super) fn read_field<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Self>, D::Error> {
        Self::parse(Value::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
    }
}

impl Serialize for FilterSecrets {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.keys())
    }
}

impl fmt::Debug for FilterSecrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

impl JsonSchema for FilterSecrets {
    fn schema_name() -> Cow<'static, str> {
        "FilterSecrets".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Values by name, which the module gets as `params.secrets`. An answer has only the list of names. A name in a list, or with `true` as its value, keeps its saved value.",
            "anyOf": [
                {"type": "object", "additionalProperties": {"anyOf": [{"type": "string"}, {"const": true}]}},
                {"type": "array", "items": {"type": "string"}},
            ],
        })
    }
}
