//! `export`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::{
    client::{Client, ClientArgs},
    document::Format,
    output::{items, print, text, write_file},
    progress::Progress,
    rule_file::{self, references},
};
use crate::{
    control::apply::takes_saved_secret,
    model::{Digest, Name},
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
    let (client, path) = (Client::new(args.client)?, args.path.filter(|path| path != Path::new("-")));
    let plain = if client.output.json { Format::Json } else { Format::Toml };
    let format = args.format.or_else(|| Format::of(path.as_deref()?)).unwrap_or(plain);
    let mut all = client.get(&client.path("export")).await?;
    ensure!(["targets", "modules", "rules"].iter().all(|part| all[part].is_object()), "the answer is not an export");

    references::escape(&mut all["targets"], false);
    each(&mut all["targets"]).for_each(|(name, target)| refer_to_secrets(name, target));
    for (name, rule) in each(&mut all["rules"]) {
        references::escape(rule, false);
        let filters = rule.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten();
        for (index, filter) in filters.enumerate().filter(|(_, filter)| filter["params"]["secret"].is_string()) {
            if takes_saved_secret(filter) {
                filter["params"]["secret"] = optional(&format!("rule_{name}_filter_{index}_secret"));
            } else {
                eprintln!("warning: rule {name}: a filter's `secret` is in the export; put \"${{NAME}}\" in its place");
            }
        }
    }
    if format == Format::Toml {
        spell_nulls(&mut all);
    }
    let render = |all: &Value| format.render(all).context("cannot export in this format; try --format json");
    let Some(path) = path else { return print(render(&all)?.strip_suffix('\n').unwrap_or_default()) };

    download(&client, &mut all["modules"], rule_file::dir_of(&path)).await?;
    write_file(&path, render(&all)?.as_bytes())?;
    let [targets, modules, rules] = ["targets", "modules", "rules"].map(|part| each(&mut all[part]).count());
    client.output.show(&json!({"file": path, "targets": targets, "modules": modules, "rules": rules}), || {
        format!("wrote {} (targets: {targets}, modules: {modules}, rules: {rules})", path.display())
    })
}

fn each(section: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    section.as_object_mut().into_iter().flatten()
}

fn optional(name: &str) -> Value {
    format!("${{?{}}}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase()).into()
}

/// Each secret becomes an optional variable: unset, the saved one stays; set, the file fills another tenant.
fn refer_to_secrets(name: &str, target: &mut Value) {
    let Some(target) = target.as_object_mut() else { return };
    let [secrets, headers] = ["secrets", "header_names"].map(|field| target.shift_remove(field).unwrap_or_default());
    let variable = |path: &str| optional(&format!("target_{name}_{path}"));
    for path in items(&secrets).filter_map(Value::as_str) {
        if path == "headers" {
            let headers = items(&headers).map(text).map(|header| (variable(&format!("header_{header}")), header));
            target.insert(path.to_owned(), Map::from_iter(headers.map(|(value, header)| (header, value))).into());
        } else if let Some((parent, field)) = path.split_once('.') {
            let parent = target.get_mut(parent).and_then(Value::as_object_mut);
            parent.into_iter().for_each(|parent| drop(parent.insert(field.to_owned(), variable(path))));
        } else {
            target.insert(path.to_owned(), variable(path));
        }
    }
}

fn spell_nulls(value: &mut Value) {
    match value {
        Value::Null => *value = references::NULL.into(),
        Value::Array(items) => items.iter_mut().for_each(spell_nulls),
        Value::Object(fields) => fields.values_mut().for_each(spell_nulls),
        _ => {}
    }
}

/// Writes each module to a file, and puts the file's path in its place.
async fn download(client: &Client, modules: &mut Value, dir: &Path) -> Result<()> {
    let progress = Progress::counting("downloading modules", each(modules).count());
    for (label, module) in each(modules) {
        // Parsed, since they become part of a path.
        let name: Name = label.split('@').next().unwrap_or_default().parse()?;
        let version = module["version"].as_u64().context("the answer is not an export")?;
        let file =
            format!("{MODULES_DIR}/{name}{}.wasm", if *label == *name { String::new() } else { format!("@{version}") });
        let is_it = |wasm: &[u8]| json!(Digest::of(wasm)) == module["sha256"];
        if !fs::read(dir.join(&file)).is_ok_and(|wasm| is_it(&wasm)) {
            let wasm = client.bytes(&client.path(&format!("modules/{name}/versions/{version}"))).await?;
            ensure!(is_it(&wasm), "the module `{name}` was replaced meanwhile; export again");
            write_file(&dir.join(&file), &wasm)?;
        }
        *module = file.into();
        progress.step();
    }
    Ok(())
}
