//! A file of cases: events, and what the rules are expected to do with them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    engine::{self, Engine},
    expect::Expected,
    junit,
    offline::Setting,
};
use crate::{
    api::{DryRunOutcome, DryRunRequest, EventResult, Name, Reference, RuleResult, from_json},
    cli::{
        document,
        output::{Output, diff_lines, text, write_file},
        progress::Progress,
        rule_file::{self, Sections},
    },
    printable::printable,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseFile {
    cases: Vec<Value>,
    tenant: Option<Name>,
    #[serde(default)]
    region: String,
    #[serde(default)]
    limits: Map<String, Value>,
    #[serde(default)]
    filters: Vec<Value>,
    #[serde(default)]
    targets: Value,
    modules: Option<BTreeMap<String, Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Option<String>,
    event: Option<Map<String, Value>>,
    body: Option<Value>,
    file: Option<String>,
    source_kind: Option<String>,
    source: Option<Reference>,
    expect: Map<String, Value>,
}

struct Case {
    name: String,
    request: DryRunRequest,
    expected: Expected,
}

pub struct Suite {
    name: String,
    cases: Vec<Case>,
}

#[derive(Serialize)]
pub struct Tested {
    pub name: String,
    pub passed: bool,
    /// What is wrong, a line each.
    pub differences: Vec<String>,
    pub seconds: f64,
    results: Vec<EventResult>,
}

#[derive(Serialize)]
pub struct Results {
    pub file: String,
    passed: usize,
    pub failed: usize,
    pub cases: Vec<Tested>,
    /// The rules that no event of any case has matched.
    unmatched_rules: Vec<Name>,
}

impl Case {
    fn new(written: Value, number: usize, dir: &Path) -> Result<Self> {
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
        let name = name.map_or_else(|| format!("case {number}"), |name| printable(&name, 200));
        Ok(Self { name, request, expected: Expected::new(expect)? })
    }
}

impl Suite {
    pub fn read(path: &Path) -> Result<(Self, Setting)> {
        let document = document::read(path, None)?;
        let dir = rule_file::dir_of(path);
        let read = || {
            let document = if document.is_array() { json!({"cases": document}) } else { document };
            ensure!(document.as_object().is_some_and(|fields| !fields.is_empty()), "it has no `cases`");
            let CaseFile { cases, tenant, region, limits, filters, targets, modules } = from_json(document)?;
            ensure!(!cases.is_empty(), "it has no `cases`");
            let case = |(number, case): (usize, Value)| {
                let name = case.get("name").map(|name| format!(" ({})", text(name))).unwrap_or_default();
                Case::new(case, number, dir).with_context(|| format!("case {number}{name}"))
            };
            let cases = (1..).zip(cases).map(case).collect::<Result<_>>()?;
            let stand_ins = (Sections { targets, modules, rules: Value::Null }, dir.to_owned());
            Ok((
                Self { name: path.display().to_string(), cases },
                Setting { tenant, region, limits, filters, stand_ins },
            ))
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    pub async fn run(self, engine: &Engine) -> Result<Results> {
        let progress = Progress::counting("running cases", self.cases.len());
        let mut cases = Vec::new();
        let mut known = BTreeSet::new();
        let mut matched = BTreeSet::new();
        for Case { name, request, expected } in self.cases {
            let start = Instant::now();
            let report = engine.run(request).await.with_context(|| format!("{}: {name}", self.name))?;
            let results = report.value.results;
            for RuleResult { rule, ending, .. } in results.iter().flat_map(|result| &result.rules) {
                if ending.outcome == DryRunOutcome::NoMatch { &mut known } else { &mut matched }.insert(rule.clone());
            }
            let differences = expected.differences(&results);
            let seconds = start.elapsed().as_secs_f64();
            cases.push(Tested { name, passed: differences.is_empty(), differences, seconds, results });
            progress.step();
        }
        let passed = cases.iter().filter(|case| case.passed).count();
        let unmatched_rules = known.difference(&matched).cloned().collect();
        Ok(Results { file: self.name, passed, failed: cases.len() - passed, cases, unmatched_rules })
    }
}

impl Results {
    pub fn report(&self, output: Output, junit: Option<&Path>) -> Result<()> {
        if let Some(path) = junit {
            write_file(path, &junit::report(self)?)?;
        }
        let shown = output.show(&json!(self), || self.describe());
        // Before `shown`, since a reader that has gone must not turn a failure into success.
        ensure!(self.failed == 0, "the rules do not do what is expected");
        shown
    }

    fn describe(&self) -> String {
        let mut lines = Vec::new();
        for case in &self.cases {
            lines.push(format!("{}  {}", if case.passed { "ok  " } else { "FAIL" }, case.name));
            lines.extend(diff_lines(&case.differences.join("\n"), "      "));
        }
        lines.push(format!("\n{} passed, {} failed", self.passed, self.failed));
        if !self.unmatched_rules.is_empty() {
            lines.push(format!("rules that no case matches: {}", text(&self.unmatched_rules)));
        }
        lines.join("\n")
    }
}
