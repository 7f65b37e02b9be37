//! A limit that can be lifted.

use std::{borrow::Cow, marker::PhantomData};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use super::size;

/// TOML and command lines have no `null`, so this word stands for it.
const NONE: &str = "none";

/// A number of `U`, or `null` for no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Nullable<U>(Option<u64>, #[serde(skip)] PhantomData<U>);

pub trait Unit {
    const DESCRIPTION: &str;

    fn read(value: Value) -> Result<Option<u64>, serde_json::Error>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteCount {}

impl Unit for Count {
    const DESCRIPTION: &str = "A number. `null` or `none` lifts the limit.";

    fn read(value: Value) -> Result<Option<u64>, serde_json::Error> {
        Option::deserialize(value)
    }
}

impl Unit for ByteCount {
    const DESCRIPTION: &str = "Bytes, or text such as `10MB` or `4 MiB`. `null` or `none` lifts the limit.";

    fn read(value: Value) -> Result<Option<u64>, serde_json::Error> {
        size::optional(value)
    }
}

impl<U: Unit> Nullable<U> {
    pub fn get(self) -> Option<u64> {
        self.0
    }

    /// For `deserialize_with`, since serde takes a `null` for a field that is left out.
    pub fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Self>, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let limit = if value == NONE { None } else { U::read(value).map_err(D::Error::custom)? };
        Ok(Some(Self(limit, PhantomData)))
    }
}

impl<U: Unit> JsonSchema for Nullable<U> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Nullable".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        if generator.contract().is_serialize() {
            return json_schema!({"type": ["integer", "null"], "minimum": 0});
        }
        json_schema!({"type": ["integer", "string", "null"], "minimum": 0, "description": U::DESCRIPTION})
    }
}
