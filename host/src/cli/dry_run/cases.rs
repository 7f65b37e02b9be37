//! Runs cases, and reports how they went.

use std::{collections::BTreeSet, time::Instant};

use anyhow::{Context, Result};
use serde::Serialize;

use super::{
    case_file::{Case, Suite},
    engine::Engine,
};
use crate::{
    api::{DryRunOutcome, EventResult, Name, RuleResult},
    cli::{
        output::{diff_lines, text},
        positions::Position,
        progress::Progress,
    },
};

#[derive(Serialize)]
pub struct Tested {
    pub name: String,
    #[serde(skip)]
    pub file: String,
    #[serde(flatten)]
    pub at: Position,
    pub passed: bool,
    /// What is wrong, a line each.
    pub differences: Vec<String>,
    pub seconds: f64,
    pub results: Vec<EventResult>,
}

#[derive(Serialize)]
pub struct Results {
    /// The file or the directory.
    pub file: String,
    passed: usize,
    pub failed: usize,
    pub cases: Vec<Tested>,
    /// The rules that no event of any case has matched.
    unmatched_rules: Vec<Name>,
}

impl Suite {
    pub async fn run(&self, engine: &Engine) -> Result<Vec<Tested>> {
        let progress = Progress::counting("running cases", self.cases.len());
        let file = self.document.path.display().to_string();
        let mut tested = Vec::new();
        for Case { name, at, request, expected } in &self.cases {
            let start = Instant::now();
            let place = || format!("{file}:{}:{}: {name}", at.line, at.column);
            let results = engine.run(request.clone()).await.with_context(place)?.value.results;
            let unrecorded = || vec!["it has no `expect`".to_owned()];
            let differences = expected.as_ref().map_or_else(unrecorded, |expected| expected.differences(&results));
            let seconds = start.elapsed().as_secs_f64();
            let passed = differences.is_empty();
            tested.push(Tested {
                name: name.clone(),
                file: file.clone(),
                at: *at,
                passed,
                differences,
                seconds,
                results,
            });
            progress.step();
        }
        Ok(tested)
    }
}

impl Results {
    pub fn new(file: String, cases: Vec<Tested>) -> Self {
        let mut known = BTreeSet::new();
        let mut matched = BTreeSet::new();
        for RuleResult { rule, ending, .. } in
            cases.iter().flat_map(|case| &case.results).flat_map(|result| &result.rules)
        {
            if ending.outcome == DryRunOutcome::NoMatch { &mut known } else { &mut matched }.insert(rule.clone());
        }
        let passed = cases.iter().filter(|case| case.passed).count();
        let unmatched_rules = known.difference(&matched).cloned().collect();
        Self { file, passed, failed: cases.len() - passed, cases, unmatched_rules }
    }

    pub fn describe(&self) -> String {
        let mut lines = Vec::new();
        for of_file in self.cases.chunk_by(|one, next| one.file == next.file) {
            lines.extend((of_file[0].file != self.file).then(|| text(&of_file[0].file)));
            for case in of_file {
                lines.push(format!("{}  {}", if case.passed { "ok  " } else { "FAIL" }, case.name));
                lines.extend(diff_lines(&case.differences.join("\n"), "      "));
            }
        }
        lines.push(format!("\n{} passed, {} failed", self.passed, self.failed));
        if !self.unmatched_rules.is_empty() {
            lines.push(format!("rules that no case matches: {}", text(&self.unmatched_rules)));
        }
        lines.join("\n")
    }
}
