//! JSON whose size a tenant chooses, such as a filter's params.

use std::{borrow::Cow, sync::Arc};

use bytes::Bytes;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Value, value::RawValue};

/// Any JSON, kept as compact text. As a tree it could take 36 times its size.
#[derive(Clone, Debug)]
pub struct JsonText(Arc<RawValue>);

impl JsonText {
    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// The text, without a copy.
    pub fn to_bytes(&self) -> Bytes {
        Bytes::from_owner(self.clone())
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.text()).unwrap_or_default()
    }
}

impl AsRef<[u8]> for JsonText {
    fn as_ref(&self) -> &[u8] {
        self.text().as_bytes()
    }
}

impl Default for JsonText {
    fn default() -> Self {
        Self::from(&serde_json::json!({}))
    }
}

impl From<&Value> for JsonText {
    fn from(value: &Value) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("a JSON value always serialises").into())
    }
}

/// The order of an object's fields makes no difference.
impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text() || (self.text().len() == other.text().len() && self.to_value() == other.to_value())
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

/// `null` is the same as `{}`.
impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = serde_json::value::to_raw_value(&serde_transcode::Transcoder::new(deserializer));
        let raw = raw.map_err(D::Error::custom)?;
        Ok(if raw.get() == "null" { Self::default() } else { Self(raw.into()) })
    }
}

impl JsonSchema for JsonText {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Value::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Value::json_schema(generator)
    }
}
