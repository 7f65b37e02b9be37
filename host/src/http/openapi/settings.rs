//! The schemas of what a PUT takes. Each is the resource's settings, and the read-only fields of its answer.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use strum::VariantArray;

use crate::{
    api::{
        AlertSpec, AlertView, QueueSettings, RuleSpec, RuleView, SavedTenant, Sharing, SourceKind, SourceSpec,
        SourceView, StoreSettings, StoreView, TargetView, TenantSpec, is_secret, schema,
    },
    targets::{Common, KindName},
};

/// Defines a type that only stands for a schema.
macro_rules! named_schemas {
    ($($marker:ident: $name:literal = $schema:expr;)+) => {
        $(pub enum $marker {}

        impl JsonSchema for $marker {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                $schema(generator)
            }
        })+
    };
}

named_schemas! {
    PutTenant: "TenantSpec" = with_read_only::<SavedTenant, TenantSpec>;
    PutAlert: "AlertSpec" = with_read_only::<AlertView, AlertSpec>;
    MergePatch: "MergePatch" = merge_patch;
    PutRule: "RuleSpec" = with_read_only::<RuleView, RuleSpec>;
    PutSource: "SourceSpec" = source_spec;
    PutTarget: "TargetSpec" = target_spec;
}

fn with_read_only<View: JsonSchema, Spec: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let mut object = Object::default();
    object.add(&Spec::json_schema(generator), |_| true);
    object.add_read_only(schema::read_only_fields::<View, Spec>());
    let mut spec = Spec::json_schema(generator);
    spec.insert("properties".to_owned(), object.properties.into());
    spec
}

fn merge_patch(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "description": "A JSON merge patch (RFC 7396) over the settings that a PUT takes. A `null` removes a setting.",
        "type": "object",
    })
}

fn source_spec(generator: &mut SchemaGenerator) -> Schema {
    let of_kind = |&kind: &SourceKind| {
        let mut object = Object::default();
        object.add(&SourceSpec::json_schema(generator), |field| kind.takes(field));
        if kind.polls() {
            object.add(&QueueSettings::json_schema(generator), |_| true);
        }
        let of_queue = schema::field_names::<QueueSettings>();
        let read_only = schema::read_only_fields::<SourceView, SourceSpec>();
        object.add_read_only(read_only.into_iter().filter(|field| !of_queue.contains(field) && field != "store"));
        object.add(&store_field(generator), |_| true);
        object.define(&format!("{kind:?}SourceSpec"), &kind.to_string(), generator)
    };
    one_of(SourceKind::VARIANTS.iter().map(of_kind).collect())
}

fn store_field(generator: &mut SchemaGenerator) -> Schema {
    let mut store = Object::default();
    store.add(&StoreSettings::json_schema(generator), |_| true);
    store.add_read_only(schema::read_only_fields::<StoreView, StoreSettings>());
    let Object { properties, required } = store;
    let store = json!({"type": ["object", "null"], "properties": properties, "required": required, "additionalProperties": false});
    schemars::json_schema!({"properties": {"store": store}})
}

fn target_spec(generator: &mut SchemaGenerator) -> Schema {
    let of_kind = |&kind: &KindName| {
        let mut object = Object::default();
        object.add(&Common::json_schema(generator), |_| true);
        object.add(&(kind.profile().schema)(generator), |_| true);
        object.add(&Sharing::json_schema(generator), |_| true);
        object.allow_null();
        object.add_read_only(schema::read_only_fields::<TargetView, Common>());
        object.define(&format!("{kind:?}TargetSpec"), &kind.to_string(), generator)
    };
    let mut schema = one_of(KindName::VARIANTS.iter().map(of_kind).collect());
    schema.insert("description".to_owned(), "A secret that is left out stays as it is, and `null` clears it.".into());
    schema.insert("examples".to_owned(), json!([{"kind": "webhook", "url": "https://example.com/events"}]));
    schema
}

/// [`TargetView`] has a map for the settings that depend on the kind. This replaces its schema by one for each kind.
pub(super) fn describe_target_view(generator: &mut SchemaGenerator) {
    let of_kind = |&kind: &KindName| {
        let mut object = Object::default();
        object.add(&Common::json_schema(generator), |_| true);
        object.add(&(kind.profile().schema)(generator), |_| true);
        remove_secrets(&mut object.properties);
        // A tenant sees only a few settings of a shared target.
        object.required.clear();
        object.add(&TargetView::json_schema(generator), |_| true);
        object.define(&format!("{kind:?}Target"), &kind.to_string(), generator)
    };
    let schema = one_of(KindName::VARIANTS.iter().map(of_kind).collect());
    generator.definitions_mut().insert(TargetView::schema_name().into_owned(), schema.into());
}

fn remove_secrets(properties: &mut Map<String, Value>) {
    properties.retain(|_, property| !is_secret(property));
    for nested in properties.values_mut().filter_map(Value::as_object_mut) {
        if let Some(Value::Object(properties)) = nested.get_mut("properties") {
            remove_secrets(properties);
            nested.shift_remove("required");
        }
    }
}

/// `kinds` has each kind with the reference to its schema.
fn one_of(kinds: Vec<(String, String)>) -> Schema {
    let variants = Vec::from_iter(kinds.iter().map(|(_, reference)| json!({"$ref": reference})));
    json_schema!({"oneOf": variants, "discriminator": {"propertyName": "kind", "mapping": Value::from_iter(kinds)}})
}

/// The schema of an object that is put together from several types.
#[derive(Default)]
struct Object {
    properties: Map<String, Value>,
    required: Vec<String>,
}

impl Object {
    fn add(&mut self, part: &Schema, is_wanted: impl Fn(&str) -> bool) {
        let part = part.as_value();
        for (name, property) in schema::properties(part).filter(|(name, _)| is_wanted(name)) {
            let mut property = property.clone();
            keep_secrets_optional(&mut property);
            // An update may leave out a secret that is saved.
            if part["required"].as_array().is_some_and(|all| all.contains(&json!(name))) && !is_secret(&property) {
                self.required.push(name.clone());
            }
            self.properties.insert(name.clone(), property);
        }
    }

    fn add_read_only(&mut self, fields: impl IntoIterator<Item = String>) {
        for field in fields {
            self.properties.entry(field).or_insert_with(|| json!({"readOnly": true}));
        }
    }

    /// In a target's settings, `null` is the same as no value.
    fn allow_null(&mut self) {
        for (_, property) in self.properties.iter_mut().filter(|(name, _)| !self.required.contains(name)) {
            if let Some(only) = property["type"].as_str() {
                property["type"] = json!([only, "null"]);
            } else if let Some(reference) = property.as_object_mut().and_then(|it| it.shift_remove("$ref")) {
                property["anyOf"] = json!([{"$ref": reference}, {"type": "null"}]);
            }
        }
    }

    /// Adds the schema for one `kind` to the generator's, and returns the kind with the reference to it.
    fn define(mut self, name: &str, kind: &str, generator: &mut SchemaGenerator) -> (String, String) {
        self.properties.insert("kind".to_owned(), json!({"type": "string", "const": kind}));
        let Self { properties, required } = self;
        let schema =
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        generator.definitions_mut().insert(name.to_owned(), schema);
        (kind.to_owned(), format!("#{}{name}", generator.settings().definitions_path))
    }
}

/// An update may also leave out a saved secret inside `object`.
fn keep_secrets_optional(object: &mut Value) {
    let secrets = schema::properties(object).filter(|(_, property)| is_secret(property));
    let secrets: Vec<_> = secrets.map(|(name, _)| json!(name)).collect();
    if let Some(Value::Array(required)) = object.get_mut("required") {
        required.retain(|name| !secrets.contains(name));
    }
}
