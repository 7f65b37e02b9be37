//! Files in TOML, YAML or JSON, which all stand for the same JSON.

use std::{collections::HashSet, fmt, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess},
};
use serde_json::Value;

use super::fields;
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
    Ok(fields::read_text(path)?.replace("\r\n", "\n"))
}

/// In `format`, or else the one that the file's name says. Failing both, in the one that reads it as an object.
pub fn read(path: &Path, format: Option<Format>) -> Result<Value> {
    let text = read_text(path)?;
    let parsed = match format.or_else(|| Format::of(path)) {
        Some(format) => format.parse(&text),
        None if text.trim_start().starts_with('{') => Format::Json.parse(&text),
        None => Format::Toml
            .parse(&text)
            .or_else(|error| Format::Yaml.parse(&text).ok().filter(Value::is_object).ok_or(error)),
    };
    parsed.with_context(|| format!("cannot use {}", path.display()))
}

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
}
