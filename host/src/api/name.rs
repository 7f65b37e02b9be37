//! The name of a tenant or of one of its resources.

use std::{
    borrow::{Borrow, Cow},
    fmt,
    ops::Deref,
    str::FromStr,
    sync::Arc,
};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::Invalid;
use crate::printable::printable;

/// What a tenant writes before the name of one of the operator's sources, targets and modules.
pub const SHARED: &str = "shared:";

/// 1 to 63 of `a-z`, `0-9` and `-`, so it is safe in a URL, a log line and a routing key. Only a
/// [reference](Self::reference) may start with [`SHARED`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(Arc<str>);

impl Name {
    /// Reads `NAME` or `shared:NAME`.
    pub fn reference(text: &str) -> Result<Self, Invalid> {
        text.strip_prefix(SHARED).map_or_else(|| text.parse(), |bare| Ok(bare.parse::<Self>()?.shared()))
    }

    pub fn read_reference<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::reference(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }

    /// How tenants refer to the operator's resource of this name.
    #[must_use]
    pub fn shared(&self) -> Self {
        Self(format!("{SHARED}{self}").into())
    }

    pub fn is_shared(&self) -> bool {
        self.starts_with(SHARED)
    }

    /// Without [`SHARED`].
    pub fn bare(&self) -> &str {
        self.strip_prefix(SHARED).unwrap_or(self)
    }
}

impl FromStr for Name {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if (1..=63).contains(&text.len()) && text.bytes().all(allowed) {
            return Ok(Self(text.into()));
        }
        Err(Invalid::whole(format!("`{}` is not a valid name: use 1 to 63 of a-z, 0-9 and -", printable(text, 80))))
    }
}

impl TryFrom<String> for Name {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl JsonSchema for Name {
    fn schema_name() -> Cow<'static, str> {
        "Name".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^[a-z0-9-]{1,63}$"})
    }
}

/// A name that may start with [`SHARED`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Reference(#[serde(deserialize_with = "Name::read_reference")] pub Name);

impl Deref for Reference {
    type Target = Name;

    fn deref(&self) -> &Name {
        &self.0
    }
}

impl From<&Name> for Reference {
    fn from(name: &Name) -> Self {
        Self(name.clone())
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl JsonSchema for Reference {
    fn schema_name() -> Cow<'static, str> {
        "Reference".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^(shared:)?[a-z0-9-]{1,63}$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lower_case_digits_and_dashes_make_a_name() {
        for good in ["a", "acme-2", &"x".repeat(63)] {
            assert!(good.parse::<Name>().is_ok(), "{good}");
        }
        for bad in ["", "Acme", "a_b", "a.b", "é", "../x", "shared:a", &"x".repeat(64)] {
            assert!(bad.parse::<Name>().is_err(), "{bad}");
        }
    }
}
