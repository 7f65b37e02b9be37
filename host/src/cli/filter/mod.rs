//! `filter new`, `filter build` and `filter test`, which need no server.

mod build;
mod cases;
mod new;
mod source_map;
mod test;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Subcommand;

use crate::{sandbox::Sandbox, server};

/// What `filter build` makes and `filter test` looks for.
const MODULE_FILE: &str = "filter.wasm";
const SCRIPT_FILE: &str = "filter.js";

#[derive(Subcommand)]
pub enum FilterAction {
    /// Make a project with a working filter and its tests
    New {
        /// The new directory. Its name is the filter's name
        dir: PathBuf,
        #[arg(long, default_value = "rust")]
        lang: new::Language,
    },
    /// Build a Rust project into filter.wasm, or a TypeScript project into filter.js
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Run a module on event files in the production sandbox, and compare with what is expected
    Test(test::TestArgs),
}

impl FilterAction {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::New { dir, lang } => new::run(&dir, lang),
            Self::Build { dir } => build::run(&dir).await,
            Self::Test(args) => test::run(args).await,
        }
    }
}

fn sandbox() -> Result<Sandbox> {
    Ok(Sandbox::offline(server::own_binary()?)?)
}

pub fn names_script(path: &Path) -> bool {
    path.extension().is_some_and(|end| ["js", "mjs", "cjs"].iter().any(|known| end.eq_ignore_ascii_case(known)))
}
