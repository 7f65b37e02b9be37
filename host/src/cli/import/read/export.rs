//! What `mc admin config export` and `mc admin config get` print: a line for each target.
//!
//! Two kinds of comment carry settings there: a disabled target, and a variable of the server's environment.

use anyhow::{Context, Result, bail, ensure};

use crate::{
    api::suggest,
    cli::import::{
        found::{Found, Given, PREFIX, mentions_variable},
        kinds::{Kind, TargetId, UNNAMED},
    },
    printable::printable,
};

/// The line as it would be if its target were enabled, if it is a target's at all.
fn target_line(line: &str) -> Option<&str> {
    let is_off = |word: &str| matches!(&*word.replace('"', ""), "enable=off" | "state=off");
    let disabled = line.strip_prefix('#').filter(|rest| rest.split_whitespace().any(is_off));
    disabled.unwrap_or(line).trim_start().strip_prefix("notify_")
}

pub fn is_meant(text: &str) -> bool {
    text.lines().any(|line| target_line(line.trim()).is_some())
}

pub fn read(text: &str, found: &mut Found) -> Result<()> {
    let is_whole = text.lines().any(|line| line.trim_start().starts_with("api "));
    for (line, number) in text.lines().zip(1..) {
        read_line(line.trim(), is_whole, found).with_context(|| format!("line {number}"))?;
    }
    Ok(())
}

fn read_line(line: &str, is_whole: bool, found: &mut Found) -> Result<()> {
    let (first, rest) = first_word(line);
    if let Some(target) = target_line(line) {
        read_target(target, is_whole, found)?;
    } else if let Some(comment) = line.strip_prefix('#') {
        let variable = comment.trim_start().split_once('=').filter(|(name, _)| !name.contains(' '));
        if let Some((name, value)) = variable {
            found.add_variable(name, value)?;
        }
    } else if let Some(key) = [("site", "region"), ("region", "name")].iter().find(|(word, _)| *word == first) {
        pairs(rest)?.iter().filter(|(name, _)| *name == key.1).for_each(|(_, region)| found.add_region(region));
    } else {
        // Any other line is a part of MinIO's configuration that is not about notifications.
        ensure!(!mentions_variable(line), "it mixes variables with `notify_` lines; give them as two files");
        ensure!(!line.contains(" notify_"), "a target's line must start with `notify_`");
        ensure!(!first.contains('='), "settings must be on their target's line");
    }
    Ok(())
}

fn first_word(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace).unwrap_or((line, ""))
}

fn read_target(line: &str, is_whole: bool, found: &mut Found) -> Result<()> {
    let (head, rest) = first_word(line);
    ensure!(!head.contains('='), "expected notify_KIND:ID, a space, and the settings");
    let (word, id) = head.split_once(':').unwrap_or((head, UNNAMED));
    let Some(kind) = Kind::named(word) else {
        let reason = format!("MinIO has no such kind of target{}", suggest(word, Kind::all().map(Kind::word)));
        found.leave_out(format!("notify_{}", printable(head, 80)), reason);
        return Ok(());
    };
    let target = TargetId { kind, id: id.to_owned() };
    let pairs = pairs(rest)?;
    let mut given = Given::default();
    pairs.iter().try_for_each(|(key, value)| given.set(kind, key, value))?;
    // A line without settings stands for a target that only variables describe.
    if !pairs.is_empty() {
        given.values.entry("enable").or_insert_with(|| "on".to_owned());
    }
    if !is_whole {
        given.hidden = hidden_secrets(kind, &pairs);
        if pairs.is_empty() {
            found.notes.push(format!(
                "`mc admin config get` does not show the secrets among the {PREFIX}* variables of {target}; if it has \
                 any, use `mc admin config export`"
            ));
        }
    }
    found.add_target(target, given)
}

/// `config get` prints every key but the secrets that are set. A line typed by hand lacks others too.
fn hidden_secrets(kind: Kind, pairs: &[(&str, &str)]) -> Vec<&'static str> {
    let (neighbour, secrets): (_, &[_]) = match kind {
        Kind::Webhook => ("client_key", &["auth_token"]),
        Kind::Kafka => ("sasl_username", &["sasl_password"]),
        Kind::Nats => ("ping_interval", &["password", "token"]),
        Kind::Elasticsearch | Kind::Mqtt => ("username", &["password"]),
        Kind::Redis => ("format", &["password"]),
        Kind::Amqp | Kind::Mysql | Kind::Nsq | Kind::Postgresql => return Vec::new(),
    };
    let has = |key: &str| pairs.iter().any(|(name, _)| *name == key);
    let is_printed = [neighbour, "queue_dir", "queue_limit"].into_iter().all(has);
    secrets.iter().copied().filter(|secret| is_printed && !has(secret)).collect()
}

/// The key at the start of `text`, and what follows its `=`.
fn key(text: &str) -> Option<(&str, &str)> {
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    text.split_once('=').filter(|(key, _)| is_key(key))
}

fn pairs(text: &str) -> Result<Vec<(&str, &str)>> {
    let mut pairs = Vec::<(&str, &str)>::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let Some((name, after)) = key(rest) else {
            let place = pairs.last().map_or("the target's name".to_owned(), |(name, _)| format!("`{name}`"));
            bail!("expected KEY=VALUE after {place}; a value with spaces needs quotes, and a target takes one line");
        };
        let (value, after) = match after.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                quoted(&after[1..], quote).with_context(|| format!("the quote of `{name}` is not closed"))?
            }
            _ => first_word(after),
        };
        pairs.push((name, value));
        rest = after.trim_start();
    }
    Ok(pairs)
}

/// MinIO escapes nothing, so the closing quote is the one before the next key or the line's end.
fn quoted(text: &str, quote: char) -> Option<(&str, &str)> {
    let closes =
        |after: &str| after.is_empty() || (after.starts_with([' ', '\t']) && key(after.trim_start()).is_some());
    text.match_indices(quote).map(|(at, _)| (&text[..at], &text[at + 1..])).find(|(_, after)| closes(after))
}
