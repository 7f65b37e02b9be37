//! Parses a rule's params, with errors that name the field.

use std::cell::Cell;

use serde::{
    Deserialize,
    de::{DeserializeOwned, value::MapDeserializer},
};
use serde_json::{Map, Value};

/// The params of a filter that takes none. Any that a rule gives are refused.
///
/// ```
/// use bucketsieve_sdk::{Event, NoParams, Result, Verdict, testing::Filter};
///
/// fn all(_: &Event, _: &NoParams) -> Result<Verdict> {
///     Ok(Verdict::Keep)
/// }
///
/// assert!(Filter::new(all, "{}").is_ok());
/// assert!(Filter::new(all, r#"{"limit":1}"#).is_err());
/// ```
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

pub(crate) fn parse<P: DeserializeOwned>(json: &str) -> Result<P, String> {
    serde_json::from_str(json).map_err(|error| {
        blame_field::<P>(json).unwrap_or_else(|| {
            // A position means nothing to the tenant, who wrote the params inside a rule.
            let position = format!(" at line {} column {}", error.line(), error.column());
            format!("params: {error}").replace(&position, "")
        })
    })
}

/// Serde does not say which field is wrong, so feed it the fields again and see where it stops.
fn blame_field<P: DeserializeOwned>(json: &str) -> Option<String> {
    let fields: Map<String, Value> = serde_json::from_str(json).ok()?;
    let current = Cell::new(None);
    let mut rest = fields.iter();
    let watched = std::iter::from_fn(|| {
        let field = rest.next();
        current.set(field.map(|(name, _)| name));
        field.map(|(name, value)| (name.as_str(), value))
    });
    let error: serde_json::Error = P::deserialize(MapDeserializer::new(watched)).err()?;
    Some(format!("params.{}: {error}", current.get()?))
}
