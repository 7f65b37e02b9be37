//! `filter test`: a module in the production sandbox, on event files.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    MODULE_FILE, SCRIPT_FILE,
    cases::{self, Behaviour, Case},
    names_script,
    source_map::Sources,
};
use crate::{
    api::{
        FilterRun, Invalid, JsonText, LimitOverrides, Limits, LogLine, OnError, SecretValues, SourceKind, from_json,
    },
    cli::{
        document, fields, files,
        output::{Output, plain},
        progress::Progress,
    },
    digest::Digest,
    id::TenantId,
    pipeline::{Chain, Filtered, OperatorFilters},
    printable::printable,
    sandbox::{self, Filter, Sandbox, builtin},
};

const TENANT: TenantId = TenantId(0);
const PARAMS_FILE: &str = "params.json";

#[derive(clap::Args)]
#[command(after_help = "The result for FILE.json is compared with FILE.expected.json, if that exists.

Examples:
  bucketsieve filter test
  bucketsieve filter test other.wasm upload.json --limit fuel=50000
  bucketsieve filter test builtin:jq events/ --param program@pick.jq")]
pub struct TestArgs {
    /// A .wasm file, a .js file or builtin:NAME [default: filter.wasm or filter.js], then files or directories of events
    /// or dead letters [default: events]
    #[arg(value_name = "MODULE|EVENTS")]
    paths: Vec<PathBuf>,
    /// The params, as JSON or as a TOML, YAML or JSON file [default: params.json, if no module or param is given]
    #[arg(long, value_name = "JSON|FILE")]
    params: Option<String>,
    /// One param: NAME=TEXT, NAME:=JSON or NAME@FILE
    #[arg(long, value_name = "NAME=VALUE")]
    param: Vec<String>,
    /// One secret: NAME=TEXT or NAME@FILE
    #[arg(long, value_name = "NAME=VALUE")]
    secret: Vec<String>,
    /// A limit in place of its default
    #[arg(long, value_name = "NAME=NUMBER")]
    limit: Vec<String>,
    /// The kind of source that the event files are from [default: minio if they have `Records`, or else native]
    #[arg(long, value_name = "KIND", value_parser = source_kind)]
    source_kind: Option<SourceKind>,
    /// Write what the filter does to the expected files
    #[arg(long)]
    update: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Tested {
    file: String,
    event: String,
    /// `ok`, `failed`, or `unchecked` if nothing is expected.
    status: &'static str,
    differences: Vec<String>,
    result: Value,
    /// The exact text of what was emitted or rewritten.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    warnings: Vec<&'static str>,
    fuel: u64,
    memory: u64,
    output: u64,
    logs: Vec<LogLine>,
}

pub async fn run(mut args: TestArgs) -> Result<()> {
    let names_module = |path: &PathBuf| {
        path.extension() == Some("wasm".as_ref())
            || names_script(path)
            || path.to_string_lossy().starts_with(builtin::PREFIX)
    };
    let module = args.paths.first().is_some_and(names_module).then(|| args.paths.remove(0));
    let limits = limits(&args.limit)?;
    let params = params(&args, module.is_none())?;
    let is_typescript = !Path::new("Cargo.toml").exists() && Path::new("package.json").exists();
    let module = module.unwrap_or_else(|| if is_typescript { SCRIPT_FILE } else { MODULE_FILE }.into());
    let sources = Sources::beside(&module);
    let mut secrets = json!({});
    fields::assign(&mut secrets, &args.secret)?;
    let secrets = from_json(secrets).context("--secret")?;
    if args.paths.is_empty() {
        args.paths.push("events".into());
    }
    let sandbox = super::sandbox()?;
    let chain =
        Arc::new(Progress::during("compiling", load(&sandbox, &module, &params, secrets, &limits, &sources)).await?);

    let mut tested = Vec::new();
    for path in cases::find(&args.paths)? {
        tested.extend(run_case(&sandbox, &chain, Case::read(path, args.source_kind)?, args.update, &sources).await?);
    }
    let count = |status: &str| tested.iter().filter(|test| test.status == status).count();
    let passed = count("ok");
    let failed = count("failed");
    let unchecked = count("unchecked");
    Output { json: args.json }.show(&json!({"results": tested, "limits": limits}), || {
        let each: String = tested.iter().map(|test| test.describe(&limits) + "\n\n").collect();
        let advice = if unchecked > 0 {
            format!(", {unchecked} unchecked (--update records what they do)")
        } else {
            String::new()
        };
        format!("{each}{passed} passed, {failed} failed{advice}")
    })?;
    ensure!(failed == 0, "the filter does not do what is expected");
    Ok(())
}

fn source_kind(text: &str) -> serde_json::Result<SourceKind> {
    serde_json::from_value(text.into())
}

fn limits(arguments: &[String]) -> Result<Limits> {
    // What is no number may be a size with a unit.
    let typed = |limit: &String| match limit.replace(":=", "=").split_once('=') {
        Some((name, value)) if value.parse::<u64>().is_ok() => format!("{name}:={value}"),
        _ => limit.clone(),
    };
    let mut overrides = json!({});
    fields::assign(&mut overrides, &arguments.iter().map(typed).collect::<Vec<_>>())?;
    from_json::<LimitOverrides>(overrides).and_then(|overrides| overrides.over(&Limits::default())).context("--limit")
}

/// `in_project` says that the module is the project's own, so that its params file belongs to it.
fn params(args: &TestArgs, in_project: bool) -> Result<Value> {
    let mut params = match args.params.as_deref() {
        Some(json) if json.trim_start().starts_with(['{', '[']) => {
            serde_json::from_str(json).context("--params is not JSON")?
        }
        Some(file) => document::read(Path::new(file))?,
        None if in_project && args.param.is_empty() && Path::new(PARAMS_FILE).exists() => {
            document::read(Path::new(PARAMS_FILE))?
        }
        None => json!({}),
    };
    fields::assign(&mut params, &args.param)?;
    Ok(params)
}

/// Does what uploading the module and saving a rule with it would.
async fn load(
    sandbox: &Sandbox,
    path: &Path,
    params: &Value,
    secrets: SecretValues,
    limits: &Limits,
    sources: &Sources,
) -> Result<Chain> {
    let label = path.to_string_lossy();
    let module = match label.strip_prefix(builtin::PREFIX) {
        Some(name) if builtin::references().any(|known| known == label) => sandbox.modules.builtin(name).await?,
        Some(_) => return Err(Invalid::unknown("module", &label, builtin::references()).into()),
        None => {
            let wasm = files::read(path).context("there is no module; `bucketsieve filter build` makes one")?;
            limits.check_module_size(wasm.len())?;
            sandbox::check_kind(&wasm, names_script(path)).map_err(Invalid::whole)?;
            let admitted = sandbox.admit(&wasm, Digest::of(&wasm), TENANT, limits).await;
            admitted.map_err(|error| anyhow!(sources.point_into(&error.to_string())))?
        }
    };
    let params = JsonText::from(params);
    limits.check_params_size(params.text().len())?;
    let filter_of = |module| match secrets.is_empty() {
        true => Filter::new(TENANT, module, params.to_bytes(), limits),
        false => Filter::with_secrets(TENANT, module, &params, secrets.clone(), limits),
    };
    let mut filter = filter_of(module);
    if let Err(fault) = sandbox.configure(TENANT, filter.clone()).await? {
        ensure!(label.strip_prefix(builtin::PREFIX) == Some(builtin::JQ), fault);
        filter = filter_of(sandbox.modules.builtin(builtin::JAQ).await?);
        ensure!(sandbox.configure(TENANT, filter.clone()).await?.is_ok(), fault);
        eprintln!(
            "warning: this program runs on jaq, since jq does not compile it: {}",
            printable(&fault.message, 1000)
        );
    }
    Ok(Chain {
        operator_filters: OperatorFilters::default(),
        filters: vec![(label.into(), filter)],
        on_error: OnError::DeadLetter,
    })
}

async fn run_case(
    sandbox: &Sandbox,
    chain: &Arc<Chain>,
    case: Case,
    update: bool,
    sources: &Sources,
) -> Result<Vec<Tested>> {
    let chain = Arc::clone(chain);
    let mut runs = Vec::new();
    let mut actual = Vec::new();
    for result in sandbox.map(TENANT, case.events.clone(), move |runner, event| chain.run(runner, &event)).await? {
        let (mut filters, filtered) = result?;
        let mut run = filters.pop().context("the filter did not run")?;
        run.error = run.error.map(|error| sources.point_into(&error));
        let text = bytes_of(&filtered).and_then(|bytes| String::from_utf8(bytes.to_vec()).ok());
        actual.push(behaviour(&run, filtered));
        runs.push((run, text));
    }
    if update {
        case.write_expected(&actual)?;
    }
    let expected = case.expected()?;
    let tested = case.events.iter().zip(runs).zip(actual).enumerate().map(|(index, ((event, (run, text)), actual))| {
        let differences = expected.as_ref().map(|expected| expected[index].differences(&actual));
        let status = match &differences {
            Some(differences) if differences.is_empty() => "ok",
            None if actual.error.is_none() => "unchecked",
            _ => "failed",
        };
        Tested {
            file: case.path.display().to_string(),
            event: format!("{} {}", event.name(), event.path()),
            status,
            differences: differences.unwrap_or_default(),
            result: json!(actual),
            text,
            warnings: Vec::from_iter(
                run.is_empty_result
                    .then_some("this sends `\"\"` or `0` as the payload; to drop the event, give `false` or `null`"),
            ),
            fuel: run.fuel,
            memory: run.memory,
            output: run.output as u64,
            logs: run.logs,
        }
    });
    Ok(tested.collect())
}

/// What was emitted or rewritten.
fn bytes_of(filtered: &Filtered) -> Option<&[u8]> {
    let Filtered::Passed(passed) = filtered else { return None };
    passed.emitted.as_deref().or(passed.rewritten.as_ref().map(|event| &**event.envelope()))
}

fn behaviour(run: &FilterRun, filtered: Filtered) -> Behaviour {
    let mut behaviour =
        Behaviour { verdict: run.verdict.to_string(), error: run.error.clone(), ..Behaviour::default() };
    if let Some(bytes) = bytes_of(&filtered) {
        match (serde_json::from_slice(bytes), str::from_utf8(bytes)) {
            (Ok(json), _) => behaviour.json = Some(json),
            (_, Ok(text)) => behaviour.body = Some(text.to_owned()),
            _ => behaviour.body_base64 = Some(STANDARD.encode(bytes)),
        }
    }
    let Filtered::Passed(passed) = filtered else { return behaviour };
    let crate::event::Attributes { route, key, content_type, headers } = passed.attributes;
    Behaviour { route, key, content_type, headers: Some(headers).filter(|headers| !headers.is_empty()), ..behaviour }
}

impl Tested {
    fn describe(&self, limits: &Limits) -> String {
        let used = |what: &str, used: u64, limit: u64| {
            format!("{what} {used} of {limit} ({:.1}%)", 100.0 * used as f64 / limit.max(1) as f64)
        };
        let fields = self.result.as_object().into_iter().flatten();
        let mut lines = vec![format!("{}: {}: {}", self.status, self.file, self.event)];
        lines.extend(fields.map(|(field, value)| match (&**field, &self.text) {
            ("json" | "body", Some(text)) => format!("  {field}: {text}"),
            _ => format!("  {field}: {}", plain(value, usize::MAX)),
        }));
        lines.extend(self.warnings.iter().map(|warning| format!("  warning: {warning}")));
        lines.extend(self.logs.iter().map(|log| format!("  log ({}): {}", log.level, log.message)));
        lines.push(format!(
            "  {}, {}, {}",
            used("fuel", self.fuel, limits.fuel),
            used("memory", self.memory, limits.memory_bytes),
            used("output", self.output, limits.output_bytes)
        ));
        lines.extend(self.differences.iter().map(|difference| format!("  ✗ {difference}")));
        lines.iter().map(|line| printable(line, usize::MAX)).collect::<Vec<_>>().join("\n")
    }
}
