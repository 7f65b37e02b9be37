//! `dry-run` as a test: it checks a rule file, or runs files of cases.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use super::{
    DryRunArgs,
    case_file::Suite,
    cases::{Results, Tested},
    engine::Engine,
    junit,
    offline::Fixture,
    record,
};
use crate::cli::{document::Document, files, output::Output, problems::Problems};

impl DryRunArgs {
    /// Checks the rule file of `--offline`, without any event.
    pub(super) async fn check(&self, file: &Path, output: Output) -> Result<()> {
        let started = async { self.engine(self.drafts()?, Fixture::default()).await }.await;
        let name = file.display().to_string();
        let engine = self.with_junit(&Results::new(name.clone(), Vec::new()), started)?;
        let [targets, modules, rules] = if let Engine::Offline(offline) = &engine { offline.counts() } else { [0; 3] };
        engine.close().await;
        output.show(&json!({"file": name, "targets": targets, "modules": modules, "rules": rules}), || {
            format!("{name} is valid (targets: {targets}, modules: {modules}, rules: {rules})")
        })
    }

    pub(super) async fn test(&self, path: &Path, update: bool, output: Output) -> Result<()> {
        let mut tested = Vec::new();
        let ran = self.run_suites(path, update, &mut tested).await;
        let results = Results::new(path.display().to_string(), tested);
        self.with_junit(&results, ran)?;
        output.show(&json!(results), || results.describe())?;
        ensure!(results.failed == 0, "the rules do not do what is expected");
        Ok(())
    }

    async fn run_suites(&self, path: &Path, update: bool, tested: &mut Vec<Tested>) -> Result<()> {
        let mut errors = Vec::new();
        let mut suites = Vec::new();
        for document in Document::read_all(path, None, true)? {
            match document.and_then(|document| Suite::new(document, update)) {
                Ok(suite) => suites.push(suite),
                Err(error) => errors.push(error),
            }
        }
        // Each file of cases has a fixture of its own.
        for (suite, fixture) in suites {
            let engine = match async { self.engine(self.drafts()?, fixture).await }.await {
                Ok(engine) => engine,
                Err(error) => {
                    errors.push(error);
                    break;
                }
            };
            let ran = suite.run(&engine).await;
            engine.close().await;
            let mut cases = ran?;
            if update {
                record::update(&suite.document, &mut cases)?;
            }
            tested.extend(cases);
        }
        if errors.len() > 1 {
            let mut problems = Problems::default();
            errors.into_iter().for_each(|error| problems.add(error));
            return problems.into_result();
        }
        errors.pop().map_or(Ok(()), Err)
    }

    /// Writes the JUnit file, if one is wanted, with whatever has kept the tests from running.
    fn with_junit<T>(&self, results: &Results, outcome: Result<T>) -> Result<T> {
        let Some(path) = &self.junit else { return outcome };
        let mut problems = Problems::default();
        let outcome = outcome.map_err(|error| {
            let whole = anyhow!("{error:#}");
            problems.add(error);
            whole
        });
        files::write(path, &junit::report(results, &problems)?)?;
        outcome
    }
}
