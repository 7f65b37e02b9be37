//! `filter build`.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::{MODULE_FILE, SCRIPT_FILE, sandbox, source_map::Sources};
use crate::{
    api::Limits,
    cli::{files, output::print},
    digest::Digest,
    id::TenantId,
};

const TARGET: &str = "wasm32-unknown-unknown";
/// The host compares a module's whole memory with a snapshot before every event, and Rust's default stack is 1 MiB.
const SMALL_STACK: &str = "-Clink-arg=-zstack-size=32768";

pub async fn run(dir: &Path) -> Result<()> {
    let is_rust = dir.join("Cargo.toml").exists();
    let advice = "`bucketsieve filter new` makes a project";
    ensure!(
        is_rust || dir.join("package.json").exists(),
        "{} has no Cargo.toml and no package.json; {advice}",
        dir.display()
    );
    let built = if is_rust { check_target(dir).and_then(|()| compile(dir))? } else { bundle(dir)? };
    let bytes = std::fs::read(&built)?;
    let limits = Limits::default();
    let refusal = "it builds, but a server would refuse it";
    limits.check_module_size(bytes.len()).context(refusal)?;
    let module = sandbox()?.admit(&bytes, Digest::of(&bytes), TenantId::OPERATOR, &limits).await;
    module.map_err(|error| anyhow!(Sources::beside(&built).point_into(&error.to_string()))).context(refusal)?;

    let path = dir.join(if is_rust { MODULE_FILE } else { SCRIPT_FILE });
    files::write(&path, &bytes)?;
    print(format_args!("Built {} ({} kB).", path.display(), bytes.len().div_ceil(1000)))
}

/// Bundles a TypeScript project with its own esbuild, and returns the path of the script.
fn bundle(dir: &Path) -> Result<PathBuf> {
    let esbuild = std::path::absolute(dir.join("node_modules/.bin/esbuild"))?;
    if !esbuild.exists() {
        let mut npm = tool("NPM", dir);
        // Its report goes to standard error, like the compilers' messages.
        let installed = npm.args(["install", "--no-audit", "--no-fund"]).stdout(std::io::stderr()).status();
        let installed = installed.context("cannot run npm; install Node.js, for example from https://nodejs.org")?;
        ensure!(installed.success(), "`npm install` failed");
        ensure!(esbuild.exists(), "the project has no esbuild; add it with `npm install --save-dev esbuild`");
    }
    let mut command = Command::new(esbuild);
    command.current_dir(dir).args([
        "src/filter.ts",
        "--bundle",
        "--format=esm",
        "--target=es2022",
        "--log-level=warning",
    ]);
    // Shorter text takes less fuel and memory. Names stay, because errors quote them.
    command.args(["--minify-whitespace", "--minify-syntax", "--sourcemap=external", "--sources-content=false"]);
    let built = command.arg(format!("--outfile={SCRIPT_FILE}")).status().context("cannot run esbuild")?;
    ensure!(built.success(), "the build failed");
    Ok(dir.join(SCRIPT_FILE))
}

/// A tool that a variable may name, as Cargo finds its own.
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
    let paths = files.filter_map(|file| file.as_str().map(PathBuf::from));
    paths.filter(|path| path.extension() == Some("wasm".as_ref())).last().context("cargo made no .wasm file")
}
