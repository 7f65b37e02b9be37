//! Reads query strings.

use axum::{
    extract::FromRequestParts,
    http::{Uri, request::Parts},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    Problem, Result,
    signature::{Described, Signature},
};
use crate::api::{Invalid, NoFilter, Paging, from_json, schema};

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
