//! Reads the inputs. Each is recognised by its content. An error never quotes a value, which may be a secret.

mod config_json;
mod export;
mod json;
mod rules;
mod variables;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::found::{Found, mentions_variable};
use crate::{
    cli::files,
    input::text,
    printable::printable,
    rule::notification::{self, Entry},
};

/// What `mc admin cluster bucket export` calls the file in each bucket's directory.
const EXPORTED_RULES: &str = "notification.xml";

/// Reads `FILE`, `BUCKET=FILE` or a directory of buckets.
pub fn argument(argument: &str, found: &mut Found) -> Result<()> {
    let (bucket, path) = match argument.split_once('=') {
        Some((bucket, file)) if !Path::new(argument).exists() => (Some(bucket), Path::new(file)),
        _ => (None, Path::new(argument)),
    };
    if bucket.is_none() && path.is_dir() { directory(path, found) } else { file(bucket, path, found) }
}

fn directory(path: &Path, found: &mut Found) -> Result<()> {
    let listed = path.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let listed = listed.with_context(|| format!("cannot read {}", path.display()))?;
    let places = listed.iter().map(|entry| entry.path()).chain([path.to_owned()]);
    let files: Vec<_> = places.map(|place| place.join(EXPORTED_RULES)).filter(|file| file.exists()).collect();
    ensure!(!files.is_empty(), "cannot use {}: it holds no BUCKET/{EXPORTED_RULES}", path.display());
    files.iter().try_for_each(|path| file(None, path, found))
}

fn file(bucket: Option<&str>, path: &Path, found: &mut Found) -> Result<()> {
    content(&files::read(path)?, bucket, path, found).with_context(|| format!("cannot use {}", path.display()))
}

pub fn content(bytes: &[u8], bucket: Option<&str>, path: &Path, found: &mut Found) -> Result<()> {
    ensure!(!bytes.starts_with(b"PK\x03\x04"), "it is a zip file; unpack it and give the directory");
    let text = text::decode_file(bytes)?;
    match (recognise(&tidy(&text), found)?, bucket) {
        (Content::Rules(entries), _) => {
            let bucket = bucket_name(bucket, path)?;
            found.buckets.entry(bucket).or_default().extend(entries);
        }
        (Content::Targets, None) => {}
        (Content::Targets, Some(_)) => bail!("it holds targets, not a bucket's rules; leave out `BUCKET=`"),
        (Content::Nothing, None) => bail!("it is empty"),
        // That is what `aws` and `mc event ls` print for a bucket without rules.
        (Content::Nothing, Some(_)) => {
            let bucket = bucket_name(bucket, path)?;
            found.notes.push(format!("the file for {bucket} is empty: it has no rules, or their export failed"));
            found.buckets.entry(bucket).or_default();
        }
    }
    Ok(())
}

/// With one kind of line end, and without a manual's code fences. Each line keeps its number.
fn tidy(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    text.split(['\n', '\r']).map(|line| if line.starts_with("```") { "" } else { line }).collect::<Vec<_>>().join("\n")
}

enum Content {
    Nothing,
    /// They have been added to what was found.
    Targets,
    Rules(Vec<Entry>),
}

fn recognise(text: &str, found: &mut Found) -> Result<Content> {
    if text.trim().is_empty() {
        return Ok(Content::Nothing);
    } else if text.trim_start().starts_with('<') {
        return Ok(Content::Rules(notification::parse(text.trim_start().as_bytes())?));
    } else if let Some(entries) = rules::from_event_list(text)? {
        return Ok(Content::Rules(entries));
    } else if json::is_meant(text) {
        let document = json::parse(text)?;
        if let Some(entries) = rules::from_aws(&document, found)? {
            return Ok(Content::Rules(entries));
        }
        config_json::read(&document, found)?;
    } else if export::is_meant(text) {
        export::read(text, found)?;
    } else if mentions_variable(text) {
        variables::read(text, found)?;
    } else {
        bail!(
            "it holds no `notify` block, MINIO_NOTIFY_* variable, `notify_` line of `mc admin config export` or \
             notification XML"
        );
    }
    Ok(Content::Targets)
}

fn bucket_name(given: Option<&str>, path: &Path) -> Result<String> {
    let named = if path.ends_with(EXPORTED_RULES) { path.parent().and_then(Path::file_name) } else { path.file_stem() };
    let name = given.or(named.and_then(|name| name.to_str())).filter(|name| *name != "-");
    let name = name.context("nothing says whose rules these are; write BUCKET=FILE")?;
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-".contains(c);
    ensure!(
        (3..=63).contains(&name.len()) && name.chars().all(allowed),
        "`{}` is not a bucket's name (3 to 63 of a-z, 0-9, . and -); write BUCKET=FILE",
        printable(name, 80)
    );
    Ok(name.to_owned())
}
