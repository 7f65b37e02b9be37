//! The OpenAPI file, which is generated from the routes and from the types that their handlers take and give.

mod components;
mod settings;

use std::sync::LazyLock;

use axum::Json;
use hyper::Method;
use schemars::{SchemaGenerator, json_schema};
use serde_json::{Value, json};

use self::components::Components;
pub use self::settings::{MergePatch, PutAlert, PutRule, PutSource, PutTarget, PutTenant};
use super::{
    route::{Route, TokenPlace, Who},
    routes,
    signature::{Content, Signature},
};
use crate::api::{Name, ProblemDetails, Reference, schema};

pub async fn get() -> Json<&'static Value> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(document);
    Json(&DOCUMENT)
}

fn document() -> Value {
    let mut components = Components::new();
    let mut paths = json!({});
    for route in routes::all() {
        paths[&route.path][route.method.as_str().to_lowercase()] = operation(&route, &mut components);
    }
    let schemas = components.finish(&mut paths);
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "bucketsieve",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "The S3 API, which takes every path outside `/v1`, `/ui` and `/-`, is not described here.",
        },
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": schemas},
    })
}

fn operation(route: &Route, components: &mut Components) -> Value {
    let token = match route.who {
        Who::Anyone | Who::Source(TokenPlace::Path) => None,
        Who::Source(TokenPlace::Header) => Some("a source's token".to_owned()),
        Who::Admin => Some("an admin token, or an operator's key".to_owned()),
        Who::Key(role) => Some(format!("an admin token, or a key with the role `{role}` or above")),
    };
    let Signature { body, answer, .. } = &route.signature;
    let mut responses = match answer.is_empty() {
        true => json!({"204": {"description": "Done"}}),
        false => json!({"2XX": {"description": "Done", "content": content(answer, &mut components.answers)}}),
    };
    let problem = components.answers.subschema_for::<ProblemDetails>();
    responses["default"] =
        json!({"description": "Refused", "content": {"application/problem+json": {"schema": problem}}});
    let mut operation = json!({
        "operationId": id(route),
        "summary": route.summary,
        "description": format!("Takes {}.", token.as_deref().unwrap_or("no `Authorization` header")),
        "security": Vec::from_iter(token.map(|_| json!({"token": []}))),
        "parameters": parameters(route, &mut components.requests),
        "responses": responses,
    });
    if !body.is_empty() {
        let required = body.iter().any(|form| !may_be_empty(form, &mut components.requests));
        operation["requestBody"] = json!({"required": required, "content": content(body, &mut components.requests)});
    }
    operation
}

/// Client generators name their functions after this: `put_tenants_tenant_rules_name`.
fn id(route: &Route) -> String {
    let words = route.path.split(|c: char| !c.is_alphanumeric()).filter(|word| !["", "v1"].contains(word));
    words.fold(route.method.as_str().to_lowercase(), |id, word| format!("{id}_{word}"))
}

fn content(forms: &[Content], generator: &mut SchemaGenerator) -> Value {
    let described = |form: &Content| match form.schema {
        Some(schema) => (form.media_type, json!({"schema": schema(generator)})),
        None => (form.media_type, json!({})),
    };
    forms.iter().map(described).collect()
}

/// No body is the same as `{}`.
fn may_be_empty(form: &Content, generator: &mut SchemaGenerator) -> bool {
    let Some(schema) = form.schema.map(|schema| schema(generator)) else { return false };
    let name = schema.get("$ref").and_then(Value::as_str).and_then(|path| path.rsplit('/').next());
    let schema = name.and_then(|name| generator.definitions().get(name)).unwrap_or(schema.as_value());
    schema["type"] == "object" && schema["required"].is_null()
}

fn parameters(route: &Route, generator: &mut SchemaGenerator) -> Vec<Value> {
    let mut parameters = Vec::new();
    for name in route.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}')) {
        let schema = match name {
            "name" if route.path.contains("/targets/") => generator.subschema_for::<Reference>(),
            "tenant" | "name" | "id" => generator.subschema_for::<Name>(),
            "version" => json_schema!({"type": "integer", "minimum": 1}),
            _ => json_schema!({"type": "string", "minLength": 1}),
        };
        parameters.push(json!({"name": name, "in": "path", "required": true, "schema": schema}));
    }
    for query in &route.signature.query {
        for (name, field) in schema::properties(query(generator).as_value()) {
            // A parameter without a value counts as absent.
            let schema = components::without_null(field);
            parameters.push(json!({"name": name, "in": "query", "allowEmptyValue": true, "schema": schema}));
        }
    }
    let header = |name: &str, description: &str| json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}});
    if route.signature.has_preconditions {
        parameters.push(header("If-Match", "The ETag that was read."));
        parameters.extend((route.method == Method::PUT).then(|| header("If-None-Match", "`*` only creates.")));
    }
    parameters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reference_leads_somewhere() {
        let document = document();
        let text = document.to_string();
        let references: Vec<_> =
            text.split(r##""$ref":"#"##).skip(1).filter_map(|rest| rest.split('"').next()).collect();
        assert!(references.len() > 100);
        references.iter().for_each(|path| assert!(document.pointer(path).is_some(), "{path}"));
    }

    /// `scripts/generate` sets the variable.
    #[test]
    fn the_committed_file_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/openapi.json");
        let current = format!("{:#}\n", document());
        if std::env::var_os("UPDATE_OPENAPI").is_some() {
            std::fs::write(path, &current).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == current, "docs/openapi.json is stale; run scripts/generate");
    }

    #[test]
    fn no_answer_has_a_secret() {
        let mut components = Components::new();
        routes::all().iter().for_each(|route| drop(operation(route, &mut components)));
        settings::describe_target_view(&mut components.answers);
        assert!(json!(components.requests.definitions()).to_string().contains("writeOnly"));
        for (name, schema) in components.answers.definitions() {
            assert!(!schema.to_string().contains("writeOnly"), "{name}");
        }
    }
}
