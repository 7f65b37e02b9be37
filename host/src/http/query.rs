//! Reads query strings.

use std::ops::RangeInclusive;

use axum::{
    extract::FromRequestParts,
    http::{Uri, request::Parts},
};
use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    Problem, Result,
    signature::{Described, Signature},
};
use crate::{
    api::{Invalid, NoFilter, Paging, from_json, schema},
    input::time::parse_time_or_date,
};

/// A query string. A parameter without a value counts only for [`Self::has`].
pub struct RawQuery(Vec<(String, String)>);

impl RawQuery {
    pub fn of(uri: &Uri) -> Self {
        Self(url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect())
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.0.iter().any(|(name, _)| name == wanted)
    }

    pub fn all<'a>(&'a self, wanted: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| &**value)
    }

    fn one(&self, wanted: &str) -> Result<Option<&str>, Invalid> {
        let mut values = self.all(wanted);
        match (values.next(), values.next()) {
            (only, None) => Ok(only),
            _ => Err(Invalid::new(wanted, "may be given only once")),
        }
    }

    /// Otherwise a misspelt parameter would widen the answer.
    fn refuse_all_but(&self, known: &[String]) -> Result<(), Invalid> {
        let stray = self.0.iter().find(|(name, _)| !known.contains(name));
        stray.map_or(Ok(()), |(name, _)| Err(Invalid::unknown("query parameter", name, known)))
    }

    /// Reads the parameters that are fields of `T`, and ignores any other. Only a list may be repeated.
    pub fn read<T: DeserializeOwned + JsonSchema>(&self) -> Result<T, Invalid> {
        let mut fields = Map::new();
        for (name, property) in schema::properties(schema::of_request::<T>().as_value()) {
            let value = match property["type"] == "array" {
                true => Some(self.all(name).collect()),
                false => self.one(name)?.map(Value::from),
            };
            fields.extend(value.map(|value| (name.clone(), value)));
        }
        from_json(fields.into())
    }
}

/// A query string that has only the fields of `T`.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned + JsonSchema, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = RawQuery::of(&parts.uri);
        query.refuse_all_but(&schema::field_names::<T>())?;
        Ok(Self(query.read()?))
    }
}

impl<T: JsonSchema> Described for Query<T> {
    fn describe(signature: &mut Signature) {
        signature.query.push(T::json_schema);
    }
}

/// The fields of `T` in a query string, on a route whose clients may have been sending any parameter.
pub struct AmongOthers<T>(pub T);

impl<T: DeserializeOwned + JsonSchema, S: Sync> FromRequestParts<S> for AmongOthers<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self(RawQuery::of(&parts.uri).read()?))
    }
}

impl<T: JsonSchema> Described for AmongOthers<T> {
    fn describe(signature: &mut Signature) {
        Query::<T>::describe(signature);
    }
}

/// The query string of a list. `T` has the parameters that narrow the list.
pub struct ListQuery<T = NoFilter> {
    pub paging: Paging,
    pub filter: T,
}

impl<T: DeserializeOwned + JsonSchema, S: Sync> FromRequestParts<S> for ListQuery<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = RawQuery::of(&parts.uri);
        let paging = Paging::new(query.one("after")?, query.one("limit")?)?;
        let narrowing = schema::field_names::<T>();
        query.refuse_all_but(&[&narrowing[..], &schema::field_names::<Paging>()].concat())?;
        // Clients of 0.1.0 may repeat these, and the first value counts.
        let first_values = narrowing.iter().filter_map(|name| Some((name.clone(), query.all(name).next()?)));
        Ok(Self { paging, filter: from_json(first_values.collect())? })
    }
}

impl<T: JsonSchema> Described for ListQuery<T> {
    fn describe(signature: &mut Signature) {
        signature.query.extend([T::json_schema, Paging::json_schema]);
    }
}

/// Reads the parameter `field`, which is a time, or a date in `zone`.
pub fn time_in(zone: &TimeZone, field: &str, text: Option<&str>) -> Result<Option<Timestamp>, Invalid> {
    // An offset's `+` that was not escaped arrives as a space.
    let parse =
        |text: &str| parse_time_or_date(&text.replace(' ', "+"), zone).map_err(|cause| Invalid::new(field, cause));
    text.map(parse).transpose()
}

pub fn time(field: &str, text: Option<&str>) -> Result<Option<Timestamp>, Invalid> {
    time_in(&TimeZone::UTC, field, text)
}

/// Reads the parameters `since` and `until`.
pub fn times(since: Option<&str>, until: Option<&str>) -> Result<RangeInclusive<Timestamp>, Invalid> {
    span(time("since", since)?, time("until", until)?)
}

pub fn span(since: Option<Timestamp>, until: Option<Timestamp>) -> Result<RangeInclusive<Timestamp>, Invalid> {
    let times = since.unwrap_or(Timestamp::MIN)..=until.unwrap_or(Timestamp::MAX);
    if times.is_empty() { Err(Invalid::new("since", "is later than `until`")) } else { Ok(times) }
}

/// Whether `text` has the parameter `part` in any case. Everything has a part that is not given.
pub fn contains(text: &str, part: Option<&str>) -> bool {
    part.is_none_or(|part| text.to_lowercase().contains(&part.trim().to_lowercase()))
}
