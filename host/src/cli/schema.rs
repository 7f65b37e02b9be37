//! `schema`: the JSON Schema of a rule file or of a file of cases, for editors.

use std::{borrow::Cow, collections::BTreeMap};

use anyhow::Result;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::json;

use super::{document::SCHEMA_FIELD, dry_run::CaseFile, output::print};
use crate::{
    api::KeptModule,
    http::openapi::{PutRule, PutTarget},
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FileKind {
    /// What `apply` takes
    Rules,
    /// What `dry-run --cases` takes
    Cases,
}

enum RuleFile {}

impl JsonSchema for RuleFile {
    fn schema_name() -> Cow<'static, str> {
        "RuleFile".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let path = json!({"type": "string", "description": "The path of a .wasm or .js file."});
        let module = json!({"anyOf": [path, generator.subschema_for::<KeptModule>()]});
        json_schema!({
            "description": "A tenant's targets, modules and rules.",
            "type": "object",
            "properties": {
                "targets": section::<PutTarget>(generator),
                "modules": {"type": ["object", "null"], "additionalProperties": module},
                "rules": section::<PutRule>(generator),
            },
            "additionalProperties": false,
        })
    }
}

/// Settings by name, or a list of them in which each has its `name`.
fn section<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let forms = [generator.subschema_for::<Option<BTreeMap<String, T>>>(), generator.subschema_for::<Vec<T>>()];
    json_schema!({"anyOf": forms})
}

pub fn run(kind: FileKind) -> Result<()> {
    let generator = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/$defs/".into()).into_generator();
    let mut schema = match kind {
        FileKind::Rules => generator.into_root_schema_for::<RuleFile>(),
        FileKind::Cases => generator.into_root_schema_for::<CaseFile>(),
    }
    .to_value();
    schema["properties"][SCHEMA_FIELD] = json!({"type": "string"});
    print(format_args!("{schema:#}"))
}
