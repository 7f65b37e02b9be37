//! Reads a file of cases: events, and what the rules are expected to do with them.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    engine,
    expect::{Expected, WrittenExpectation},
    offline::Fixture,
};
use crate::{
    api::{DryRunRequest, FilterSpec, Invalid, LimitOverrides, Name, Reference, SourceKind, from_json},
    cli::{
        document::{self, Document, SCHEMA_FIELD},
        output::text,
        positions::{Outline, Position},
        problems::{Problem, Problems},
        rule_file::{self, Sections},
    },
    printable::printable,
};

/// Events, and what the rules are expected to do with them. The other fields stand in for a server in an offline run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaseFile {
    #[schemars(with = "Vec<Written>")]
    cases: Vec<Value>,
    tenant: Option<Name>,
    #[serde(default)]
    region: String,
    #[serde(default)]
    #[schemars(with = "LimitOverrides")]
    limits: Map<String, Value>,
    /// The operator's filters.
    #[serde(default)]
    #[schemars(with = "Vec<FilterSpec>")]
    filters: Vec<Value>,
    /// Targets that are kept elsewhere.
    #[serde(default)]
    targets: Value,
    /// Modules that are kept elsewhere.
    modules: Option<BTreeMap<String, Value>>,
}

/// Give exactly one of `event`, `body` and `file`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Case")]
struct Written {
    name: Option<String>,
    /// One native event.
    event: Option<Map<String, Value>>,
    /// What a store would post.
    body: Option<Value>,
    /// A file with what a store would post.
    file: Option<String>,
    #[schemars(with = "Option<SourceKind>")]
    source_kind: Option<String>,
    source: Option<Reference>,
    /// By rule. A rule that is not named must neither deliver nor fail. `--update` writes it.
    #[schemars(with = "Option<BTreeMap<Name, WrittenExpectation>>")]
    expect: Option<Map<String, Value>>,
}

pub struct Case {
    pub name: String,
    pub at: Position,
    pub request: DryRunRequest,
    /// `None` only where outcomes are to be recorded.
    pub expected: Option<Expected>,
}

pub struct Suite {
    pub document: Document,
    pub cases: Vec<Case>,
}

impl Case {
    fn new(written: Value, number: usize, at: Position, dir: &Path, may_lack_expect: bool) -> Result<Self> {
        let Written { name, event, body, file, source_kind, source, expect } = from_json(written)?;
        let posted = |body: &str| engine::posted(body, source_kind.as_deref(), source.as_deref());
        let request = match (event, body, file) {
            (Some(_), ..) if source_kind.is_some() => {
                bail!("`event` is a native event; `source_kind` is for `body` and `file`")
            }
            (Some(event), None, None) => engine::native(&event, source.as_deref())?,
            (None, Some(Value::String(body)), None) => posted(&body)?,
            (None, Some(body), None) => posted(&body.to_string())?,
            // An editor's last newline is not part of what the store posted.
            (None, None, Some(file)) => posted(document::read_text(&rule_file::beside(dir, &file))?.trim())?,
            _ => bail!("give exactly one of `event`, `body` and `file`"),
        };
        ensure!(
            expect.is_some() || may_lack_expect,
            Invalid::new("expect", "this field is required; `--update` writes it")
        );
        let name = name.map_or_else(|| format!("case {number}"), |name| printable(&name, 200));
        Ok(Self { name, at, request, expected: expect.map(Expected::new).transpose()? })
    }
}

impl Suite {
    pub fn new(document: Document, may_lack_expect: bool) -> Result<(Self, Fixture)> {
        let dir = rule_file::dir_of(&document.path).to_owned();
        let is_bare_list = document.value.is_array();
        let mut fields = if is_bare_list { json!({"cases": document.value}) } else { document.value.clone() };
        fields.as_object_mut().into_iter().for_each(|fields| drop(fields.shift_remove(SCHEMA_FIELD)));
        let located = |errors: Vec<Invalid>| Problems::locate(std::slice::from_ref(&document), errors);
        let context = || format!("cannot use {}", document.path.display());
        let no_cases = || Invalid::whole("it has no `cases`");

        let read =
            if fields.as_object().is_none_or(Map::is_empty) { Err(no_cases()) } else { from_json::<CaseFile>(fields) };
        let read = read.and_then(|file| if file.cases.is_empty() { Err(no_cases()) } else { Ok(file) });
        let CaseFile { cases: written, tenant, region, limits, filters, targets, modules } =
            read.map_err(|error| located(vec![error])).with_context(context)?;

        let outline = Outline::of(&document);
        let mut cases = Vec::new();
        let mut problems = Problems::default();
        for (index, case) in written.into_iter().enumerate() {
            let field = format!("{}[{index}]", if is_bare_list { "" } else { "cases" });
            let name = case.get("name").map(|name| format!(" ({})", text(name))).unwrap_or_default();
            match Case::new(case, index + 1, outline.find(&field).1, &dir, may_lack_expect) {
                Ok(case) => cases.push(case),
                Err(error) => {
                    let inner = error.downcast_ref::<Invalid>().map_or("", |invalid| &invalid.field);
                    let at = outline.find(&format!("{field}.{inner}")).1;
                    let place = Some((document.path.display().to_string(), at));
                    problems.0.push(Problem { place, message: format!("case {}{name}: {error:#}", index + 1) });
                }
            }
        }
        problems.into_result().with_context(context)?;
        let stand_ins = (Sections { targets, modules, rules: Value::Null }, dir);
        Ok((Self { document, cases }, Fixture { tenant, region, limits, filters, stand_ins }))
    }
}
