//! `filter new`, `filter build` and `filter test`, which need no server.

mod build;
mod cases;
mod new;
mod test;

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;

use crate::{sandbox::Sandbox, server};

/// What `filter build` makes and `filter test` looks for.
const MODULE_FILE: &str = "filter.wasm";

#[derive(Subcommand)]
pub enum FilterAction {
    /// Make a Rust project with a working filter, its tests and a copy of the SDK
    New {
        /// The new directory. Its name is the filter's name
        dir: PathBuf,
    },
    /// Build a Rust project into filter.wasm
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
            Self::New { dir } => new::run(&dir),
            Self::Build { dir } => build::run(&dir).await,
            Self::Test(args) => test::run(args).await,
        }
    }
}

fn sandbox() -> Result<Sandbox> {
    Ok(Sandbox::offline(server::own_binary()?)?)
}
