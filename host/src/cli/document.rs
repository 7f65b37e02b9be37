//! Files in TOML, YAML or JSON, which all stand for the same JSON.

use std::{
    collections::HashSet,
    fmt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess},
};
use serde_json::Value;

use super::files;
use crate::{input::text, printable::printable};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Toml,
    Yaml,
    Json,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_str()?.to_ascii_lowercase() {
            "toml" => Some(Self::Toml),
            "yaml" | "yml" => Some(Self::Yaml),
            "json" => Some(Self::Json),
            _ => None,
        }
    }

    /// An error gives the line's number but not its text, which may be a secret.
    pub fn parse(self, text: &str) -> Result<Value> {
        match self {
            Self::Toml => Ok(times_as_text(text::parse_toml(text)?)),
            Self::Json => {
                let value = serde_json::from_str(text).map_err(|error| anyhow!("it is not JSON: {error}"))?;
                serde_json::from_str::<NoRepeats>(text)?;
                Ok(value)
            }
            Self::Yaml => {
                // So that `no` and `007` stay the text that they most likely are.
                let options = serde_saphyr::options! {
                    with_snippet: false, strict_booleans: true, leading_zero_numbers_as_strings: true,
                    // One anchor may serve every rule. The bounds on what aliases expand to still hold.
                    budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false, max_nodes: 1_000_000 },
                };
                serde_saphyr::from_str_with_options(text, options).map_err(|error| {
                    let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                    let starred = matches!(error.original_error(), serde_saphyr::Error::UnknownAnchor { .. });
                    let hint = if starred { "; text that starts with `*` needs quotes" } else { "" };
                    anyhow!("it is not YAML: {}{hint}", printable(&cause, 300))
                })
            }
        }
    }

    pub fn render(self, value: &Value) -> Result<String> {
        let text = match self {
            Self::Toml => toml::to_string(value)?,
            Self::Yaml => serde_saphyr::to_string(value)?,
            Self::Json => format!("{value:#}\n"),
        };
        ensure!(self.parse(&text).is_ok_and(|read| read == *value), "a value would not read back the same");
        Ok(text)
    }
}

/// With `\n` for `\r\n`, so that a script is the same in every checkout.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(files::read_text(path)?.replace("\r\n", "\n"))
}

/// The value of a file, for a caller that need not point into it.
pub fn read(path: &Path) -> Result<Value> {
    Document::read(path, None).map(|document| document.value)
}

/// A file that has been read, with what it takes to point into it.
pub struct Document {
    pub path: PathBuf,
    pub text: String,
    pub format: Format,
    pub value: Value,
}

impl Document {
    /// Reads in `format`, or else in the format that the file's name says, or else in one that gives an object.
    fn read(path: &Path, format: Option<Format>) -> Result<Self> {
        let text = read_text(path)?;
        let parse = |format: Format| format.parse(&text).map(|value| (format, value));
        let parsed = match format.or_else(|| Format::of(path)) {
            Some(format) => parse(format),
            None if text.trim_start().starts_with('{') => parse(Format::Json),
            None => parse(Format::Toml)
                .or_else(|error| parse(Format::Yaml).ok().filter(|(_, value)| value.is_object()).ok_or(error)),
        };
        let (format, value) = parsed.with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { path: path.to_owned(), text, format, value })
    }

    /// The file at `path`, or else the files of that directory, in the order of their names.
    ///
    /// Rules, cases and the bodies that cases name may share a directory. So it gives only the files of cases, or only
    /// the others, and no JSON that has none of the sections of either.
    pub fn read_all(path: &Path, format: Option<Format>, wants_cases: bool) -> Result<Vec<Result<Self>>> {
        if !path.is_dir() {
            return Ok(vec![Self::read(path, format)]);
        }
        let entries = path.read_dir().with_context(|| format!("cannot read {}", path.display()))?;
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        paths.retain(|path| Format::of(path).is_some() && path.is_file() && !is_hidden(path));
        paths.sort();
        let is_wanted = |Self { value, format, .. }: &Self| {
            let has_cases = value.get("cases").is_some() || value[0].get("expect").is_some();
            let has_rules = !has_cases && ["rules", "targets", "modules"].iter().any(|name| value.get(name).is_some());
            if has_cases || has_rules { has_cases == wants_cases } else { *format != Format::Json }
        };
        let found: Vec<_> = paths
            .iter()
            .map(|path| Self::read(path, None))
            .filter(|read| read.as_ref().map_or(true, is_wanted))
            .collect();
        ensure!(!found.is_empty(), "{} has no file of {}", path.display(), if wants_cases { "cases" } else { "rules" });
        Ok(found)
    }
}

/// Tells an editor the file's schema, and means nothing to us.
pub const SCHEMA_FIELD: &str = "$schema";

/// The `toml` crate gives a time without quotes as an object with this one field.
fn times_as_text(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => match fields.shift_remove("$__toml_private_datetime") {
            Some(time) => return time,
            None => fields.values_mut().for_each(|field| *field = times_as_text(field.take())),
        },
        Value::Array(items) => items.iter_mut().for_each(|item| *item = times_as_text(item.take())),
        _ => {}
    }
    value
}

/// JSON in which no object has a name twice. `serde_json` would keep the last, and so lose a rule in silence.
struct NoRepeats;

impl<'de> Deserialize<'de> for NoRepeats {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! pass {
    ($($visit:ident($($type:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> de::Visitor<'de> for NoRepeats {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    pass!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut names = HashSet::new();
        while let Some(name) = fields.next_key::<String>()? {
            if let Some(twice) = names.replace(name) {
                return Err(de::Error::custom(format_args!("`{}` is given twice", printable(&twice, 80))));
            }
            fields.next_value::<Self>()?;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn awkward_values_survive_every_format() {
        let texts =
            ["no", "007", "1e3", "null", "~", "", " a ", "a: b # c", "x\n\n  y\n", "x\r\ny", "'''\"\"\"\\", "é\u{7}"];
        let long = "word ".repeat(60);
        let value = json!({"a b": {"texts": texts, "long": long, "n": [1, -2, 0.5], "none": {}, "<<": [{"1": []}]}});
        for format in [Format::Toml, Format::Yaml, Format::Json] {
            assert_eq!(format.parse(&format.render(&value).unwrap()).unwrap(), value);
        }
    }

    #[test]
    fn what_looks_like_text_stays_text() {
        assert_eq!(Format::Yaml.parse("a: [no, 007, true]").unwrap(), json!({"a": ["no", "007", true]}));
        assert_eq!(Format::Toml.parse("a = [2026-01-02T03:04:05Z]").unwrap(), json!({"a": ["2026-01-02T03:04:05Z"]}));
    }

    #[test]
    fn a_repeated_name_is_refused_with_its_line_and_without_values() {
        for (format, text) in [
            (Format::Json, "{\"a\": 1,\n\"a\": \"hunter2\"}"),
            (Format::Yaml, "a: 1\na: hunter2"),
            (Format::Toml, "a = 1\na = 'hunter2'"),
        ] {
            let error = format.parse(text).unwrap_err().to_string();
            assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_yaml_anchor_may_be_used_a_thousand_times_but_not_to_explode() {
        let uses: String = (0..1000).map(|number| format!("r{number}: {{<<: *base, prefix: p}}\n")).collect();
        assert_eq!(Format::Yaml.parse(&format!("base: &base {{bucket: b}}\n{uses}")).unwrap()["r999"]["bucket"], "b");
        let levels: String =
            (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10))).collect();
        assert!(Format::Yaml.parse(&format!("a0: &a0 x\n{levels}")).is_err());
    }
}
