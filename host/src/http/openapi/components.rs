//! The named schemas of the OpenAPI file.
//!
//! A request may leave out a field that an answer always has. So each direction has its own generator, and a type
//! whose two schemas differ gets both.

use std::collections::{BTreeMap, BTreeSet};

use schemars::{
    Schema, SchemaGenerator,
    generate::SchemaSettings,
    transform::{RecursiveTransform, Transform},
};
use serde_json::{Value, json};

use super::settings;
use crate::api::is_secret;

const SCHEMAS: &str = "/components/schemas/";
/// The generator for requests writes this in its references, until their final names are known.
const REQUESTS: &str = "/requests/";

pub struct Components {
    pub requests: SchemaGenerator,
    pub answers: SchemaGenerator,
}

impl Components {
    pub fn new() -> Self {
        let settings = |path: &'static str| SchemaSettings::draft2020_12().with(|it| it.definitions_path = path.into());
        Self {
            requests: settings(REQUESTS).for_deserialize().into_generator(),
            answers: settings(SCHEMAS).for_serialize().into_generator(),
        }
    }

    /// All schemas by name. The references in `paths` are made to point at them.
    pub fn finish(mut self, paths: &mut Value) -> BTreeMap<String, Value> {
        settings::describe_target_view(&mut self.answers);
        let mut schemas = definitions(&mut self.answers);
        let mut requests = definitions(&mut self.requests);

        // A schema also differs if one that it refers to does, so this goes on until nothing more is found.
        let mut differing = BTreeSet::new();
        while let Some(name) = requests.keys().find(|name| {
            let mut request = requests[*name].clone();
            resolve_references(&mut request, &differing);
            !differing.contains(*name) && schemas.get(*name).is_some_and(|answer| *answer != request)
        }) {
            differing.insert(name.clone());
        }
        // An answer may gain fields in a later release.
        for (_, schema) in
            schemas.iter_mut().filter(|(name, _)| differing.contains(*name) || !requests.contains_key(*name))
        {
            transform(schema, allow_more_fields);
        }
        requests.values_mut().for_each(|schema| resolve_references(schema, &differing));
        schemas.extend(requests.into_iter().map(|(name, schema)| (request_name(&name, &differing), schema)));
        resolve_references(paths, &differing);
        schemas
    }
}

fn definitions(generator: &mut SchemaGenerator) -> BTreeMap<String, Value> {
    let mut definitions = BTreeMap::from_iter(generator.take_definitions(false));
    definitions.values_mut().for_each(|schema| transform(schema, simplify));
    definitions
}

fn transform(schema: &mut Value, change: fn(&mut Schema)) {
    if let Ok(schema) = schema.try_into() {
        RecursiveTransform(change).transform(schema);
    }
}

fn request_name(name: &str, differing: &BTreeSet<String>) -> String {
    if differing.contains(name) { format!("{name}Input") } else { name.to_owned() }
}

fn resolve_references(value: &mut Value, differing: &BTreeSet<String>) {
    match value {
        Value::String(text) => {
            if let Some(name) = text.strip_prefix('#').and_then(|path| path.strip_prefix(REQUESTS)) {
                *text = format!("#{SCHEMAS}{}", request_name(name, differing));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| resolve_references(item, differing)),
        Value::Object(fields) => fields.values_mut().for_each(|field| resolve_references(field, differing)),
        _ => {}
    }
}

fn allow_more_fields(schema: &mut Schema) {
    if schema.get("additionalProperties") == Some(&json!(false)) {
        schema.remove("additionalProperties");
    }
}

/// Takes out what only Rust knows, and what client generators stumble over.
fn simplify(schema: &mut Schema) {
    if schema.get("format").is_some_and(|format| format != "date-time") {
        schema.remove("format");
    }
    // A secret is serialised as whether it is set, so a default that is or holds one would be wrong.
    if is_secret(schema.as_value()) || schema.get("default").is_some_and(|value| value.is_null() || value.is_object()) {
        schema.remove("default");
    }
    // schemars gives each variant that has a doc comment a schema of its own.
    for union in ["oneOf", "anyOf"] {
        let Some(Value::Array(variants)) = schema.get_mut(union) else { continue };
        let is_word = |variant: &mut Value| variant["const"].is_string() || variant["enum"].is_array();
        let words = variants.extract_if(.., is_word).flat_map(|mut variant| match variant["enum"].take() {
            Value::Array(words) => words,
            _ => vec![variant["const"].take()],
        });
        let words: Vec<_> = words.collect();
        if variants.is_empty() {
            schema.remove(union);
            schema.insert("type".to_owned(), "string".into());
            schema.insert("enum".to_owned(), words.into());
        } else if !words.is_empty() {
            variants.insert(0, json!({"type": "string", "enum": words}));
        }
    }
}

/// The schema of an optional field as a query parameter, which has no `null`.
pub fn without_null(field: &Value) -> Value {
    let mut field = field.clone();
    if let Some(types) = field["type"].as_array() {
        field["type"] = types[0].clone();
    }
    if let Some(Value::Array(variants)) = field.as_object_mut().and_then(|field| field.shift_remove("anyOf")) {
        field["$ref"] = variants[0]["$ref"].clone();
    }
    transform(&mut field, simplify);
    field
}
