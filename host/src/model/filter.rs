//! A filter as a rule, a listener or the operator names it.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `module` and `params`")]
pub struct FilterSpec {
    /// `name`, `name@version`, the same after `shared:`, or `builtin:NAME`.
    pub module: String,
    #[serde(default = "no_params", deserialize_with = "params")]
    pub params: Value,
}

fn no_params() -> Value {
    Value::Object(Map::new())
}

fn params<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_else(no_params))
}
