//! `/v1/openapi.json`: the list of routes, with the schemas in `schemas/`.

use axum::{Json, http::Method};
use serde_json::{Value, json};

use super::{
    Problem, Result,
    routes::{self, Route, Who},
};
use crate::model::{Limits, merged};

const MORE_SCHEMAS: [&str; 3] =
    [include_str!("schemas/input.json5"), include_str!("schemas/targets.json5"), include_str!("schemas/testing.json5")];

pub async fn get() -> Result<Json<Value>> {
    document().map(Json).map_err(|error| Problem::internal(&error))
}

fn document() -> Result<Value, json5::Error> {
    let (mut components, mut paths): (Value, _) =
        (json5::from_str(include_str!("schemas/components.json5"))?, json!({}));
    for more in MORE_SCHEMAS {
        components["schemas"] = merged([components["schemas"].take(), json5::from_str(more)?]).into();
    }
    for (name, highest) in merged([json!(Limits::HIGHEST)]) {
        let kind = if name.ends_with("_bytes") { json!(["integer", "string"]) } else { json!("integer") };
        components["schemas"]["Limits"]["properties"][name] = json!({"type": kind, "minimum": 0, "maximum": highest});
    }
    let parameters = components["parameters"].as_object_mut().into_iter().flat_map(|all| all.values_mut());
    parameters.filter(|it| it["in"] == "query").for_each(|it| it["allowEmptyValue"] = true.into());
    for route in routes::all() {
        paths[&route.path][route.method.as_str().to_lowercase()] = operation(&route);
    }
    let description = "The S3 API, which takes every path outside `/v1`, `/ui` and `/-`, is not described here.";
    let info = json!({"title": "bucketsieve", "version": env!("CARGO_PKG_VERSION"), "description": description});
    Ok(json!({"openapi": "3.1.0", "info": info, "paths": paths, "components": components}))
}

fn operation(route: &Route) -> Value {
    let (description, security) = match route.who {
        Who::Anyone => ("Takes no `Authorization` header.".to_owned(), json!([])),
        Who::Source => ("Takes a source's token.".to_owned(), json!([{"token": []}])),
        Who::Admin => ("Takes an admin token.".to_owned(), json!([{"token": []}])),
        Who::Key(role) => {
            (format!("Takes an admin token, or a key of the role {} or above.", json!(role)), json!([{"token": []}]))
        }
    };
    let done = match route.gives {
        "" => json!({"204": {"description": "Done"}}),
        gives => json!({"2XX": {"description": "Done", "content": content(gives)}}),
    };
    let problem =
        json!({"description": "Refused", "content": {"application/problem+json": {"schema": schema("Problem")}}});
    let mut operation = json!({
        "operationId": id(route),
        "summary": route.summary,
        "description": description,
        "security": security,
        "parameters": parameters(route),
        "responses": merged([done, json!({"default": problem})]),
    });
    if !route.takes.is_empty() {
        let required = route.method == Method::PUT && route.takes != "Tenant"
            || ["Key", "Posted", "DryRun"].contains(&route.takes);
        operation["requestBody"] = json!({"required": required, "content": content(route.takes)});
    }
    if route.query.contains(&"format") {
        operation["responses"]["2XX"]["content"]["text/csv"] = json!({});
    }
    operation
}

/// Client generators name their functions after it: `put_tenants_tenant_rules_name`.
fn id(route: &Route) -> String {
    let words = route.path.split(|c: char| !c.is_alphanumeric()).filter(|word| !["", "v1"].contains(word));
    words.fold(route.method.as_str().to_lowercase(), |id, word| format!("{id}_{word}"))
}

fn parameters(route: &Route) -> Vec<Value> {
    let in_path = route.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_path = in_path.map(|name| {
        let schema = match name {
            "name" if route.path.contains("/targets/") => schema("Reference"),
            "tenant" | "name" | "id" => schema("Name"),
            "version" => json!({"type": "integer", "minimum": 1}),
            _ => json!({"type": "string", "minLength": 1}),
        };
        json!({"name": name, "in": "path", "required": true, "schema": schema})
    });
    let in_head: &[&str] = match route.method {
        Method::PUT if route.takes != "application/xml" => &["If-Match", "If-None-Match"],
        Method::DELETE => &["If-Match"],
        _ => &[],
    };
    let named =
        route.query.iter().chain(in_head).map(|name| json!({"$ref": format!("#/components/parameters/{name}")}));
    in_path.chain(named).collect()
}

fn content(body: &str) -> Value {
    if body.contains('/') { json!({body: {}}) } else { json!({"application/json": {"schema": schema(body)}}) }
}

fn schema(name: &str) -> Value {
    match name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        None => json!({"$ref": format!("#/components/schemas/{name}")}),
        Some(item) => json!({
            "type": "object",
            "required": ["items", "next"],
            "properties": {"items": {"type": "array", "items": schema(item)}, "next": {"type": ["string", "null"]}},
        }),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_reference_leads_somewhere() {
        let document = super::document().unwrap();
        let text = document.to_string();
        let references: Vec<_> =
            text.split(r##""$ref":"#"##).skip(1).filter_map(|rest| rest.split('"').next()).collect();
        assert!(references.len() > 100);
        references.iter().for_each(|path| assert!(document.pointer(path).is_some(), "{path}"));
    }
}
