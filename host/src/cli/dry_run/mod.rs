//! `dry-run`: on a server or offline, with events or with cases that say what is expected.

mod case_file;
mod cases;
mod describe;
mod engine;
mod expect;
mod junit;
mod offline;
mod record;
mod testing;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub use self::{
    case_file::CaseFile,
    describe::{describe_event, describe_filters, describe_invalid, with_reason},
};
use self::{
    describe::{describe_comparison, describe_result},
    engine::Engine,
    offline::{Fixture, Offline},
};
use super::{
    client::{Client, ClientArgs, Reply},
    document, files,
    output::{Differs, Output},
    progress::Progress,
    rule_file::{self, Module, RuleFile, Sections, Use},
    send::EventArgs,
};
use crate::api::{DryRunOptions, DryRunReport, DryRunRequest, List, Name, Reference};

#[derive(clap::Args)]
#[command(mut_arg("fields", |fields| fields.required_unless_present_any(["recent", "cases", "offline"])))]
#[command(group = clap::ArgGroup::new("tested").args(["cases", "offline"]).multiple(true))]
pub struct DryRunArgs {
    #[command(flatten)]
    events: EventArgs,
    /// The tenant's latest events, in place of given ones. With a draft it shows what would change
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["fields", "file", "offline"])]
    recent: Option<usize>,
    /// The format of --file [default: that of --source, or else native]
    #[arg(long, value_name = "KIND", requires = "file")]
    source_kind: Option<String>,
    /// The source that the events come from, for rules that ask
    #[arg(long, value_name = "NAME", value_parser = Name::reference)]
    source: Option<Name>,
    /// Also show the filters' input, and the result of each condition
    #[arg(long)]
    explain: bool,
    /// Show only this rule
    #[arg(long, value_name = "RULE")]
    only: Vec<Name>,

    /// A rule file, as `apply` takes it, laid over what is saved
    #[arg(long, value_name = "FILE", help_heading = "Drafts")]
    draft: Option<PathBuf>,
    /// A draft rule, in TOML, YAML or JSON
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file, help_heading = "Drafts")]
    rule: Vec<(Name, PathBuf)>,
    /// A draft target, in TOML, YAML or JSON
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file, help_heading = "Drafts")]
    target: Vec<(Name, PathBuf)>,
    /// A draft module or script
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file, help_heading = "Drafts")]
    module: Vec<(Name, PathBuf)>,
    /// Leave the saved rules out
    #[arg(long, help_heading = "Drafts")]
    isolated: bool,
    /// Take the saved rules that --draft does not have as deleted
    #[arg(long, requires = "draft", conflicts_with = "isolated", help_heading = "Drafts")]
    prune: bool,
    /// Show what the drafts change for the given events
    #[arg(long, conflicts_with_all = ["offline", "cases"], help_heading = "Drafts")]
    compare: bool,
    /// Compare, and exit with 3 if the drafts change anything
    #[arg(long, conflicts_with_all = ["offline", "cases"], help_heading = "Drafts")]
    exit_code: bool,

    /// Use this rule file, or directory of them, and no server. Without events or cases, only check it
    #[arg(long, value_name = "FILE", conflicts_with = "draft", help_heading = "Tests")]
    offline: Option<PathBuf>,
    /// Events with their expected outcomes, in TOML, YAML or JSON, or a directory of such files. A mismatch exits with 1
    #[arg(long, value_name = "FILE", help_heading = "Tests")]
    #[arg(conflicts_with_all = ["fields", "file", "recent", "source", "only", "explain"])]
    cases: Option<PathBuf>,
    /// Make the cases that fail expect what happens now
    #[arg(long, requires = "cases", help_heading = "Tests")]
    update: bool,
    /// Write the recent events to this new file of cases, each expecting what happens now
    #[arg(long, value_name = "FILE", requires = "recent", help_heading = "Tests")]
    #[arg(conflicts_with_all = ["compare", "exit_code", "source", "only", "explain"])]
    capture: Option<PathBuf>,
    /// Also write the results and the errors of the files as JUnit XML
    #[arg(long, value_name = "FILE", requires = "tested", conflicts_with_all = ["fields", "file"], help_heading = "Tests")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    client: ClientArgs,
}

fn named_file(argument: &str) -> Result<(Name, PathBuf)> {
    let (name, file) = argument.split_once('=').context("write NAME=FILE")?;
    Ok((name.parse()?, file.into()))
}

pub async fn run(args: DryRunArgs) -> Result<()> {
    let output = Output { json: args.client.json };
    if let Some(path) = &args.cases {
        return args.test(path, args.update, output).await;
    }
    if let Some((path, count)) = args.capture.as_ref().zip(args.recent) {
        record::capture(&Client::new(args.client.clone())?, count, path).await?;
        return args.test(path, true, output).await;
    }
    if let Some(file) = args.offline.as_ref().filter(|_| args.events.is_empty()) {
        return args.check(file, output).await;
    }

    let drafts = args.drafts()?;

    let compare = args.compare || args.exit_code || (args.recent.is_some() && !drafts.is_empty());
    let listed = !compare || output.json || args.explain || !args.only.is_empty();
    let mut request = args.input()?;
    request.options.compare = Some(compare);
    request.options.explain = Some(args.explain);
    let only = List(args.only.iter().map(Name::to_string).collect());
    request.options.only = (!listed || !only.is_empty()).then_some(only);
    let engine = args.engine(drafts, Fixture::default()).await?;
    let progress = Progress::start("running the rules");
    let report = engine.run(request).await;
    engine.close().await;
    drop(progress);

    let Reply { value: DryRunReport { results, comparison, .. }, json } = report?;
    output.show(&json, || {
        let results = results.iter().filter(|result| listed || result.event.is_none());
        let mut parts: Vec<_> = results.map(describe_result).collect();
        parts.extend(comparison.as_ref().map(describe_comparison));
        if parts.is_empty() { "there are no events".to_owned() } else { parts.join("\n\n") }
    })?;
    ensure!(results.iter().all(|result| result.invalid.is_none()), "not every record was valid");
    Differs::exit_if(args.exit_code && comparison.is_some_and(|comparison| comparison.changed_events > 0))
}

impl DryRunArgs {
    fn drafts(&self) -> Result<RuleFile> {
        let file = self.offline.as_deref().or(self.draft.as_deref());
        let mut drafts = file.map(|file| RuleFile::read(file, None, Use::Testing)).transpose()?.unwrap_or_default();
        let single = |name: &Name, file: &Path, place: fn(Value) -> Sections| {
            let sections = place(json!({&**name: document::read(file)?}));
            RuleFile::new(sections, rule_file::dir_of(file), Use::Testing)
                .with_context(|| format!("cannot use {}", file.display()))
        };
        for (name, file) in &self.rule {
            drafts.extend(single(name, file, |rules| Sections { rules, ..Sections::default() })?);
        }
        for (name, file) in &self.target {
            drafts.extend(single(name, file, |targets| Sections { targets, ..Sections::default() })?);
        }
        for (name, file) in &self.module {
            drafts.modules.insert(name.to_string(), Module::Bytes(files::read(file)?));
        }
        Ok(drafts)
    }

    fn input(&self) -> Result<DryRunRequest> {
        let source = self.source.as_ref();
        match (self.recent, &self.events.file) {
            (Some(count), _) => {
                let options = DryRunOptions {
                    source: source.map(Reference::from),
                    recent: Some(count),
                    ..DryRunOptions::default()
                };
                Ok(DryRunRequest { options, ..DryRunRequest::default() })
            }
            (_, Some(_)) => engine::posted(&self.events.body()?, self.source_kind.as_deref(), source),
            _ => {
                let hint =
                    if self.offline.is_some() { "a file of cases takes --cases" } else { "cannot read the event" };
                engine::native(&self.events.body().context(hint)?, source)
            }
        }
    }

    async fn engine(&self, drafts: RuleFile, fixture: Fixture) -> Result<Engine> {
        let _progress = Progress::start("loading the rules");
        let Some(file) = &self.offline else {
            return Engine::on_server(Client::new(self.client.clone())?, drafts, self.isolated, self.prune).await;
        };
        let offline = Offline::start(drafts, fixture, &self.client.tenant).await;
        Ok(Engine::Offline(Box::new(offline.with_context(|| format!("cannot use {}", file.display()))?)))
    }
}
