//! An env file, as a shell, systemd or Docker reads it, or as `env` prints it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use crate::cli::import::found::{Found, REGION_VARIABLES, mentions_variable};

pub fn read(text: &str, found: &mut Found) -> Result<()> {
    // Within one file, the last assignment wins.
    let mut variables = BTreeMap::new();
    for (line, number) in text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.starts_with('#')) {
        variables.extend(assignment(line).with_context(|| format!("line {number}"))?);
    }
    variables.iter().try_for_each(|(name, value)| found.add_variable(name, value))
}

/// `None` for a line that has no bearing on notifications.
fn assignment(line: &str) -> Result<Option<(&str, String)>> {
    let bare = line.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t'])).unwrap_or(line);
    let (name, rest) = bare.split_once('=').map_or(("", ""), |(name, rest)| (name.trim(), rest));
    if !mentions_variable(line) && !REGION_VARIABLES.contains(&name) {
        return Ok(None);
    }
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    ensure!(is_name, "expected NAME=VALUE; for a container, give what `docker exec CONTAINER env` prints");
    let value = value(rest).context(name.to_owned())?;
    ensure!(!mentions_variable(&value), "put each variable on a line of its own");
    Ok(Some((name, value)))
}

fn value(text: &str) -> Result<String> {
    let start = text.trim_start();
    let (value, rest) = if let Some(quoted) = start.strip_prefix('\'') {
        quoted.split_once('\'').map(|(value, rest)| (value.to_owned(), rest)).context("the quote is not closed")?
    } else if let Some(quoted) = start.strip_prefix('"') {
        double_quoted(quoted)?
    } else {
        let end = [" #", "\t#"].iter().filter_map(|comment| text.find(comment)).min();
        let bare = text[..end.unwrap_or(text.len())].trim();
        ensure!(!bare.ends_with('\\'), "the value goes on in the next line; join the two");
        ensure!(!bare.starts_with(['“', '‘']), "the value is in typographic quotes; use plain ones");
        bare.match_indices('$').try_for_each(|(at, _)| refuse_expansion(&bare[at + 1..]))?;
        (bare.to_owned(), "")
    };
    let rest = rest.trim_start().trim_start_matches(';').trim_start();
    ensure!(rest.is_empty() || rest.starts_with('#'), "there is more after the closing quote");
    Ok(value)
}

/// The value, and what follows its closing quote.
fn double_quoted(text: &str) -> Result<(String, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '"' => return Ok((value, chars.as_str())),
            '\\' if chars.as_str().starts_with(['"', '\\', '$', '`']) => value.extend(chars.next()),
            '$' => refuse_expansion(chars.as_str()).map(|()| value.push(c))?,
            _ => value.push(c),
        }
    }
    bail!("the quote is not closed")
}

/// A shell would expand it and Docker would not, and the file does not say which of them reads it.
fn refuse_expansion(after_dollar: &str) -> Result<()> {
    ensure!(
        !after_dollar.starts_with(|c: char| c.is_ascii_alphanumeric() || "_{($".contains(c)),
        "its `$` may stand for another variable; put the value in single quotes if it does not, or else load the file \
         into your shell and use --env"
    );
    Ok(())
}
