//! JSON as it is pasted from a manual: with comments and trailing commas, and often without the outer braces.

use std::fmt;

use anyhow::{Result, anyhow};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use crate::printable::printable;

const MAX_DEPTH: usize = 32;

/// The text from its first character that is neither white space nor in a comment.
fn after_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let Some((_, end)) =
            [("//", "\n"), ("#", "\n"), ("/*", "*/")].iter().find(|(start, _)| text.starts_with(start))
        else {
            return text;
        };
        text = text.split_once(end).map_or("", |(_, rest)| rest);
    }
}

pub fn is_meant(text: &str) -> bool {
    let text = after_comments(text);
    text.starts_with(['{', '"', '\'', '“'])
        || text.strip_prefix("notify").is_some_and(|rest| rest.trim_start().starts_with(':'))
}

pub fn parse(text: &str) -> Result<Value> {
    let whole = if after_comments(text).starts_with('{') { text.to_owned() } else { format!("{{{text}\n}}") };
    json5::from_str(&whole).map(|Document(value)| value).map_err(|error| {
        let cause = error.code().map_or_else(|| error.to_string(), |code| code.to_string());
        match error.position().filter(|_| error.code().is_some()) {
            Some(at) => anyhow!("it is not JSON: line {}: {cause}", (at.line + 1).min(text.lines().count())),
            None => anyhow!("it is not usable JSON: {cause}"),
        }
    })
}

struct Document(Value);

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Strict { depth: 0 }.deserialize(deserializer).map(Self)
    }
}

/// Builds a [`Value`], but refuses a repeated key, which would drop a target, and nesting, which json5 does not bound.
#[derive(Clone, Copy)]
struct Strict {
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > MAX_DEPTH {
            return Err(D::Error::custom(format_args!("more than {MAX_DEPTH} levels of nesting")));
        }
        deserializer.deserialize_any(Self { depth: self.depth + 1 })
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    /// Every setting ends as text, and this spells `2.0` as `2`.
    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            if object.contains_key(&key) {
                return Err(A::Error::custom(format_args!("`{}` is given twice", printable(&key, 80))));
            }
            object.insert(key, fields.next_value_seed(self)?);
        }
        Ok(object.into())
    }
}
