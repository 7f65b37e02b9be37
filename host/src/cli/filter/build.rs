//! `filter build`.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{MODULE_FILE, sandbox};
use crate::{api::Limits, cli::output::print, digest::Digest, id::TenantId};

const TARGET: &str = "wasm32-unknown-unknown";
/// The host copies a module's stack back after every event, and Rust's default is 1 MiB.
const SMALL_STACK: &str = "-Clink-arg=-zstack-size=32768";

pub async fn run(dir: &Path) -> Result<()> {
    ensure!(
        dir.join("Cargo.toml").exists(),
        "{} has no Cargo.toml; `bucketsieve filter new` makes a project",
        dir.display()
    );
    check_target(dir)?;
    let wasm = std::fs::read(compile(dir)?)?;
    let limits = Limits::default();
    let module = sandbox()?.modules.admit(&wasm, Digest::of(&wasm), TenantId::OPERATOR, &limits).await;
    module.context("it builds, but a server would refuse it")?;

    let path = dir.join(MODULE_FILE);
    std::fs::write(&path, &wasm).with_context(|| format!("cannot write {}", path.display()))?;
    print(format_args!("Built {} ({} kB).", path.display(), wasm.len().div_ceil(1000)))
}

/// A Rust tool, as Cargo itself would find it.
fn tool(variable: &str, dir: &Path) -> Command {
    let mut command =
        Command::new(std::env::var_os(variable).unwrap_or_else(|| OsString::from(variable.to_lowercase())));
    command.current_dir(dir).stderr(Stdio::inherit());
    command
}

fn check_target(dir: &Path) -> Result<()> {
    let asked = tool("RUSTC", dir).args(["--print", "target-libdir", "--target", TARGET]).output();
    let libraries = asked.context("cannot run rustc; install Rust, for example from https://rustup.rs")?.stdout;
    ensure!(
        Path::new(String::from_utf8_lossy(&libraries).trim()).exists(),
        "this Rust lacks the target {TARGET}. Add it with\n\n  rustup target add {TARGET}\n\n\
         or, without rustup, install the packages `rust` and `rust-std-{TARGET}` from conda-forge"
    );
    Ok(())
}

/// The path of the module. Cargo's own messages go to the terminal.
fn compile(dir: &Path) -> Result<PathBuf> {
    let mut cargo = tool("CARGO", dir);
    cargo.args(["rustc", "--lib", "--release", "--crate-type=cdylib", "--target", TARGET]);
    let built = cargo
        .args(["--message-format=json-render-diagnostics", "--", SMALL_STACK])
        .output()
        .context("cannot run cargo")?;
    ensure!(built.status.success(), "the build failed");
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>().map_while(Result::ok);
    let files = messages.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    match files
        .filter_map(|file| file.as_str().map(PathBuf::from))
        .filter(|file| file.extension() == Some("wasm".as_ref()))
        .last()
    {
        Some(module) => Ok(module),
        None => bail!("cargo made no .wasm file"),
    }
}
