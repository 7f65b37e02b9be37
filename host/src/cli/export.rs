//! `export`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{
    client::{Client, ClientArgs},
    document::Format,
    files,
    output::print,
    progress::Progress,
    rule_file::{self, references},
};
use crate::{
    api::{ExportedTarget, JsonText, KeptModule, Name, RuleSet, fields_of},
    control::apply::takes_saved_secret,
    digest::Digest,
    sandbox::is_script,
};

/// Beside the file.
const MODULES_DIR: &str = "modules";

#[derive(clap::Args)]
pub struct ExportArgs {
    /// The modules go into `modules/` beside it [default: standard output, with each module's hash in its place]
    #[arg(value_name = "FILE")]
    path: Option<PathBuf>,
    /// [default: by the file's name, or else toml]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn run(args: ExportArgs) -> Result<()> {
    let client = Client::new(args.client)?;
    let path = args.path.filter(|path| path != Path::new("-"));
    let plain = if client.output.json { Format::Json } else { Format::Toml };
    let format = args.format.or_else(|| Format::of(path.as_deref()?)).unwrap_or(plain);
    let RuleSet { targets, modules, rules } = client.get(&client.path("export")).await?.value;

    let targets: Map<_, _> =
        targets.into_iter().map(|(name, it)| (name.to_string(), target_in_file(&name, it))).collect();
    let rules: Map<_, _> =
        rules.into_iter().map(|(name, rule)| (name.to_string(), rule_in_file(&name, &rule))).collect();
    let render = |modules: Value| {
        let mut file = json!({"targets": targets, "modules": modules, "rules": rules});
        if format == Format::Toml {
            spell_nulls(&mut file);
        }
        format.render(&file).context("cannot export in this format; try --format json")
    };
    let Some(path) = path else { return print(render(json!(modules))?.strip_suffix('\n').unwrap_or_default()) };

    let module_files = download(&client, &modules, rule_file::dir_of(&path)).await?;
    files::write(&path, render(module_files.into())?.as_bytes())?;
    let [targets, modules, rules] = [targets.len(), modules.len(), rules.len()];
    client.output.show(&json!({"file": path, "targets": targets, "modules": modules, "rules": rules}), || {
        format!("wrote {} (targets: {targets}, modules: {modules}, rules: {rules})", path.display())
    })
}

fn rule_in_file(name: &Name, settings: &JsonText) -> Value {
    let mut rule = settings.to_value();
    references::escape(&mut rule, false);
    let filters = rule.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten();
    for (index, filter) in filters.enumerate() {
        if let Some(names) = filter["secrets"].as_array() {
            let variable =
                |secret: &str| (secret.to_owned(), optional(&format!("rule_{name}_filter_{index}_{secret}")));
            filter["secrets"] = names.iter().filter_map(Value::as_str).map(variable).collect();
        }
        if !filter["params"]["secret"].is_string() {
            continue;
        }
        if takes_saved_secret(filter) {
            filter["params"]["secret"] = optional(&format!("rule_{name}_filter_{index}_secret"));
        } else {
            eprintln!("warning: rule {name}: a filter's `secret` is in the export; put \"${{NAME}}\" in its place");
        }
    }
    rule
}

fn optional(name: &str) -> Value {
    format!("${{?{}}}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase()).into()
}

/// Each secret becomes an optional variable. If that is unset, the saved secret stays. If it is set, the file can fill
/// another tenant.
fn target_in_file(name: &Name, ExportedTarget { settings, secrets, header_names }: ExportedTarget) -> Value {
    let mut settings = Value::from(settings);
    references::escape(&mut settings, false);
    let mut settings = fields_of(&settings);
    let variable = |path: &str| optional(&format!("target_{name}_{path}"));
    for path in &secrets {
        let reference = match path.as_str() {
            "headers" => header_names.iter().map(|header| (header, variable(&format!("header_{header}")))).collect(),
            path => variable(path),
        };
        if let Some(place) = path.entry(&mut settings) {
            place.or_insert(reference);
        }
    }
    settings.into()
}

fn spell_nulls(value: &mut Value) {
    match value {
        Value::Null => *value = references::NULL.into(),
        Value::Array(items) => items.iter_mut().for_each(spell_nulls),
        Value::Object(fields) => fields.values_mut().for_each(spell_nulls),
        _ => {}
    }
}

/// Writes each module to a file, and returns the files' paths by the modules' labels.
async fn download(client: &Client, modules: &IndexMap<String, KeptModule>, dir: &Path) -> Result<Map<String, Value>> {
    let progress = Progress::counting("downloading modules", modules.len());
    let mut files = Map::new();
    for (label, module) in modules {
        // The name is parsed, since it becomes part of a path.
        let name: Name = label.split('@').next().unwrap_or_default().parse()?;
        let version = module.version.context("the answer is not an export")?;
        let stem = if *label == *name { name.to_string() } else { format!("{name}@{version}") };
        let file_of = |is_script: bool| format!("{MODULES_DIR}/{stem}.{}", if is_script { "js" } else { "wasm" });
        let is_it = |bytes: &[u8]| Digest::of(bytes) == module.sha256;
        let present = [false, true]
            .map(file_of)
            .into_iter()
            .find(|file| fs::read(dir.join(file)).is_ok_and(|bytes| is_it(&bytes)));
        let file = match present {
            Some(file) => file,
            None => {
                let bytes = client.bytes(&client.path(&format!("modules/{name}/versions/{version}"))).await?;
                ensure!(is_it(&bytes), "the module `{name}` was replaced meanwhile; export again");
                let file = file_of(is_script(&bytes));
                files::write(&dir.join(&file), &bytes)?;
                file
            }
        };
        files.insert(label.clone(), file.into());
        progress.step();
    }
    Ok(files)
}
