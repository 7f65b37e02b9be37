//! `filter new`. A Rust project gets its own copy of the SDK, so it builds without a checkout or a published crate.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};

use crate::{
    api::Name,
    cli::{files, output::print},
};

/// Pairs each path below `$to` with the text of that path below `scaffold/$from`.
macro_rules! files {
    ($from:literal => $to:literal: $($path:literal),*) => {
        &[$((concat!($to, $path), include_str!(concat!("../../../scaffold/", $from, $path)))),*]
    };
}

/// The manifests are kept under other names, or Cargo would take them for packages and leave them out of ours.
const MANIFESTS: &[(&str, &str)] = &[
    ("Cargo.toml", include_str!("../../../scaffold/project/manifest")),
    ("sdk/Cargo.toml", include_str!("../../../scaffold/sdk-manifest")),
    ("sdk/LICENSE", include_str!("../../../LICENSE")),
    (".gitignore", "/target/\n/filter.wasm\n"),
];

const PROJECT: &[(&str, &str)] = files!("project/" => "":
    "README.md", "src/lib.rs");

/// Both languages start with the same filter.
const CASES: &[(&str, &str)] = files!("project/" => "":
    "params.json", "events/large.json", "events/large.expected.json", "events/small.json", "events/small.expected.json"
);

const TYPESCRIPT: &[(&str, &str)] = files!("typescript/" => "":
    "README.md", "package.json", "tsconfig.json", "src/bucketsieve.d.ts", "src/filter.ts"
);

const TYPESCRIPT_IGNORED: &[(&str, &str)] = &[(".gitignore", "/node_modules/\n/filter.js\n/filter.js.map\n")];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    /// TypeScript
    Ts,
}

const SDK: &[(&str, &str)] = files!("sdk-src/" => "sdk/src/":
    "abi.rs", "envelope.rs", "event.rs", "export.rs", "fields.rs", "json.rs", "key.rs", "lib.rs", "log.rs",
    "message.rs", "params.rs", "recorder.rs", "scan.rs", "testing.rs", "testing/builder.rs", "verdict.rs"
);

pub fn run(dir: &Path, language: Language) -> Result<()> {
    let given = std::path::absolute(dir)?.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name: Name =
        given.replace(['_', ' ', '.'], "-").parse().context("the directory's name is the filter's name")?;
    ensure!(
        language == Language::Ts || name.starts_with(|c: char| c.is_ascii_lowercase()),
        "a Rust project's name must start with a letter"
    );
    let is_free = fs::read_dir(dir).map_or_else(|_| !dir.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free, "{} exists and is not an empty directory", dir.display());

    let (own, sdk, entry) = match language {
        Language::Rust => ([MANIFESTS, PROJECT, CASES], SDK, "src/lib.rs"),
        Language::Ts => ([TYPESCRIPT_IGNORED, TYPESCRIPT, CASES], &[][..], "src/filter.ts"),
    };
    let named = own.into_iter().flatten().map(|(path, text)| (path, text.replace("{name}", &name)));
    for (path, text) in named.chain(sdk.iter().map(|(path, text)| (path, (*text).to_owned()))) {
        files::write(&dir.join(path), text.as_bytes())?;
    }
    print(format_args!(
        "Made {0}. The filter is the function in {entry}. Next:\n\n  cd {0}\n  bucketsieve filter build\n  bucketsieve filter test",
        dir.display()
    ))
}
