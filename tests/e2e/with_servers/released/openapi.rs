//! Compares two OpenAPI files by what a client depends on, however each arranges its schemas.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

/// A schema with its references followed, and the variants of its unions laid side by side.
#[derive(Clone)]
struct Shape<'a> {
    document: &'a Value,
    variants: Vec<&'a Value>,
    /// The name of the first component that it refers to.
    component: Option<&'a str>,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn resolved<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
    value["$ref"].as_str().map_or(value, |path| document.pointer(&path[1..]).unwrap())
}

impl<'a> Shape<'a> {
    fn of(document: &'a Value, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut shape = Self { document, variants: Vec::new(), component: None };
        schemas.into_iter().filter(|schema| !schema.is_null()).for_each(|schema| shape.add(schema));
        shape
    }

    fn add(&mut self, schema: &'a Value) {
        self.component = self.component.or(schema["$ref"].as_str());
        let schema = resolved(self.document, schema);
        let union: Vec<_> = items(&schema["oneOf"]).chain(items(&schema["anyOf"])).collect();
        if union.is_empty() || !schema["type"].is_null() {
            self.variants.push(schema);
        }
        union.into_iter().for_each(|variant| self.add(variant));
    }

    fn part(&self, pointer: &str) -> Self {
        Self::of(self.document, self.variants.iter().filter_map(|variant| variant.pointer(pointer)))
    }

    /// The fields that are not marked with `hidden`.
    fn field_names(&self, hidden: &str) -> BTreeSet<&'a str> {
        let all = self.variants.iter().flat_map(|variant| fields(&variant["properties"]));
        all.filter(|(_, field)| field[hidden] != true).map(|(name, _)| name.as_str()).collect()
    }

    /// Its `type`s or its `enum` values. `None` if some variant allows any.
    fn allowed(&self, keyword: &str) -> Option<BTreeSet<String>> {
        let mut all = BTreeSet::new();
        for variant in &self.variants {
            match &variant[keyword] {
                Value::Array(list) => all.extend(list.iter().map(Value::to_string)),
                Value::Null if keyword == "enum" && variant["type"] == "null" => drop(all.insert("null".to_owned())),
                Value::Null => drop(all.insert(variant.get("const")?.to_string())),
                one => drop(all.insert(one.to_string())),
            }
        }
        Some(all)
    }

    fn always_requires(&self, field: &str) -> bool {
        self.variants.iter().all(|variant| items(&variant["required"]).any(|name| name == field))
    }

    fn bound(&self, keyword: &str) -> Option<f64> {
        self.variants.iter().find_map(|variant| variant[keyword].as_f64())
    }
}

#[derive(Default)]
struct Comparison {
    losses: Vec<String>,
    /// A released file may describe several answers by one component that has the fields of all. So a field counts as
    /// lost only if none of those answers has it any more.
    answer_fields: BTreeMap<String, bool>,
}

impl Comparison {
    fn check(&mut self, holds: bool, place: &str, loss: &str) {
        self.losses.extend((!holds).then(|| format!("{place}: {loss}")));
    }

    fn request(&mut self, place: &str, old: &Shape, new: &Shape) {
        for keyword in ["type", "enum"] {
            let sets = old.allowed(keyword).zip(new.allowed(keyword));
            self.check(sets.is_none_or(|(old, new)| old.is_subset(&new)), place, &format!("its {keyword} is narrower"));
        }
        let bounds = |keyword| old.bound(keyword).zip(new.bound(keyword));
        self.check(bounds("minimum").is_none_or(|(old, new)| new <= old), place, "its minimum is higher");
        self.check(bounds("maximum").is_none_or(|(old, new)| new >= old), place, "its maximum is lower");
        for name in new.field_names("readOnly").into_iter().filter(|name| new.always_requires(name)) {
            self.check(old.variants.is_empty() || old.always_requires(name), place, &format!("`{name}` is required"));
        }
        let names = old.field_names("readOnly").into_iter().map(|name| format!("/properties/{name}"));
        for pointer in names.chain(["/items".to_owned(), "/additionalProperties".to_owned()]) {
            let [old, new] = [old, new].map(|shape| shape.part(&pointer));
            let place = format!("{place}{pointer}");
            self.check(!new.variants.is_empty() || !pointer.starts_with("/properties"), &place, "it is gone");
            if old.variants.iter().any(|variant| variant.is_object()) && !new.variants.is_empty() {
                self.request(&place, &old, &new);
            }
        }
    }

    /// To a client, `null` in a field that may be absent is no new type.
    fn answer(&mut self, place: &str, old: &Shape, new: &Shape, may_be_absent: bool) {
        let place = old.component.unwrap_or(place);
        let types = old.allowed("type").filter(|_| !old.variants.is_empty()).zip(new.allowed("type"));
        let is_harmless = |added: &String| may_be_absent && added == r#""null""#;
        self.check(types.is_none_or(|(old, new)| new.difference(&old).all(is_harmless)), place, "it has a new type");
        let names = old.field_names("writeOnly").into_iter().map(|name| format!("/properties/{name}"));
        for pointer in names.chain(["/items".to_owned()]) {
            let may_be_absent = pointer.strip_prefix("/properties/").is_some_and(|name| !new.always_requires(name));
            let [old, new] = [old, new].map(|shape| shape.part(&pointer));
            let place = format!("{place}{pointer}");
            if !old.variants.is_empty() {
                *self.answer_fields.entry(place.clone()).or_default() |= !new.variants.is_empty();
            }
            if !old.variants.is_empty() && !new.variants.is_empty() {
                self.answer(&place, &old, &new, may_be_absent);
            }
        }
    }

    fn operation(&mut self, place: &str, documents: [&Value; 2], old: &Value, new: &Value) {
        let shapes = |old, new| (Shape::of(documents[0], [old]), Shape::of(documents[1], [new]));
        self.check(old["operationId"] == new["operationId"], place, "its id has changed");
        self.check(old["security"] == new["security"], place, "it takes another credential");
        for parameter in items(&old["parameters"]).map(|parameter| resolved(documents[0], parameter)) {
            let place = format!("{place} {}", parameter["name"]);
            let mut known = items(&new["parameters"]).map(|parameter| resolved(documents[1], parameter));
            match known.find(|known| known["name"] == parameter["name"] && known["in"] == parameter["in"]) {
                Some(known) => {
                    let (old, new) = shapes(&parameter["schema"], &known["schema"]);
                    self.request(&place, &old, &new);
                }
                None => self.check(false, &place, "it is gone"),
            }
        }
        let [old_body, new_body] = [old, new].map(|operation| &operation["requestBody"]);
        self.check(old_body["required"] == true || new_body["required"] != true, place, "it needs a body");
        for (media, form) in fields(&old_body["content"]) {
            self.check(new_body["content"][media].is_object(), place, &format!("it no longer takes {media}"));
            let (old, new) = shapes(&form["schema"], &new_body["content"][media]["schema"]);
            self.request(&format!("{place} body"), &old, &new);
        }
        for (status, response) in fields(&old["responses"]) {
            let now = &new["responses"][status];
            self.check(now.is_object(), place, &format!("it no longer answers {status}"));
            for (media, form) in fields(&response["content"]) {
                self.check(now["content"][media].is_object(), place, &format!("it no longer gives {media}"));
                let (old, new) = shapes(&form["schema"], &now["content"][media]["schema"]);
                self.answer(&format!("{place} {status}"), &old, &new, false);
            }
        }
    }
}

/// Everything that a client of the `old` file could miss in the `new` one.
pub fn losses(old: &Value, new: &Value) -> Vec<String> {
    let mut comparison = Comparison::default();
    for (path, methods) in fields(&old["paths"]) {
        for (method, operation) in fields(methods) {
            comparison.operation(&format!("{method} {path}"), [old, new], operation, &new["paths"][path][method]);
        }
    }
    let lost = comparison.answer_fields.iter().filter(|(_, is_kept)| !**is_kept);
    comparison.losses.into_iter().chain(lost.map(|(place, _)| format!("{place}: no answer has it"))).collect()
}

#[test]
fn a_loss_is_found_and_a_new_arrangement_is_none() {
    let file = |request: Value, answer: Value| {
        let content = |schema| json!({"content": {"application/json": {"schema": schema}}});
        let put = json!({"requestBody": content(request), "responses": {"2XX": content(answer)}});
        json!({"paths": {"/x": {"put": put}}})
    };
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let flat = object(json!({"kind": {"enum": ["a", "b"]}, "size": {"type": "integer", "maximum": 9}}));
    let old = file(flat.clone(), flat.clone());
    let a = object(json!({"kind": {"const": "a"}}));
    let b = |size: Value| object(json!({"kind": {"const": "b"}, "size": size}));
    let split = json!({"oneOf": [a, b(json!({"type": "integer"}))]});
    assert_eq!(losses(&old, &file(split.clone(), split)), [""; 0]);

    let mut strict = flat.clone();
    strict["required"] = json!(["size"]);
    for (request, answer, loss) in [
        (a.clone(), flat.clone(), "size: it is gone"),
        (b(json!({})), flat.clone(), "kind: its enum is narrower"),
        (b(json!({"type": "string"})), flat.clone(), "size: its type is narrower"),
        (b(json!({"maximum": 8})), flat.clone(), "size: its maximum is lower"),
        (strict, flat.clone(), "`size` is required"),
        (flat.clone(), a, "size: no answer has it"),
        (flat.clone(), b(json!({"type": "string"})), "size: it has a new type"),
    ] {
        let found = losses(&old, &file(request, answer));
        assert!(found.iter().any(|found| found.ends_with(loss)), "{loss}: {found:?}");
    }
    assert!(!losses(&old, &json!({"paths": {}})).is_empty());
}
