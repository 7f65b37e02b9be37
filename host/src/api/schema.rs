//! Answers questions about a type's fields from its JSON Schema, so that no list of fields is kept by hand.

use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde_json::Value;

/// The schema of what a `T` is read from, with no references in it.
pub fn of_request<T: JsonSchema>() -> Schema {
    inlined::<T>(SchemaSettings::default().for_deserialize())
}

fn inlined<T: JsonSchema>(mut settings: SchemaSettings) -> Schema {
    settings.inline_subschemas = true;
    settings.into_generator().into_root_schema_for::<T>()
}

/// The properties of an object's schema, in the order of their declaration.
pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// The names of the fields that a `T` is read from.
pub fn field_names<T: JsonSchema>() -> Vec<String> {
    properties(of_request::<T>().as_value()).map(|(name, _)| name.clone()).collect()
}

/// The fields that `View` has and the settings `Spec` lack. A PUT ignores them, so that an answer can be sent back.
pub fn read_only_fields<View: JsonSchema, Spec: JsonSchema>() -> Vec<String> {
    let settings = field_names::<Spec>();
    let view = inlined::<View>(SchemaSettings::default().for_serialize());
    properties(view.as_value()).map(|(name, _)| name.clone()).filter(|name| !settings.contains(name)).collect()
}
