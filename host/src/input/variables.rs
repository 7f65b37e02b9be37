//! Secrets in environment variables, or in the files that those name.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::text;

/// The value of the variable `name`, or else the text of the file that `NAME_FILE` names. An empty variable is unset.
pub fn secret(name: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Option<String>> {
    let of_file = format!("{name}_FILE");
    let set = |name: &str| variable(name).filter(|value| !value.trim().is_empty());
    match (set(name), set(&of_file)) {
        (Some(_), Some(_)) => bail!("both {name} and {of_file} are set; unset one"),
        (None, Some(path)) => secret_file(Path::new(&path)).context(of_file).map(Some),
        (value, None) => Ok(value),
    }
}

/// Without the line break or the spaces that an editor or `echo` leaves around it.
pub fn secret_file(path: &Path) -> Result<String> {
    let read = || anyhow::Ok(text::decode_file(&std::fs::read(path)?)?.trim().replace("\r\n", "\n"));
    let secret = read().with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!secret.is_empty(), "{} is empty", path.display());
    Ok(secret)
}

pub fn from_environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
