//! Query strings, and lists in pages.

use std::convert::Infallible;

use axum::{
    Json,
    extract::FromRequestParts,
    http::{Uri, request::Parts},
};
use serde_json::{Value, json};

use super::{Problem, Result};
use crate::model::Invalid;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

/// A query string. A parameter without a value counts only for [`Self::has`].
pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn of(uri: &Uri) -> Self {
        Self(url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect())
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.0.iter().any(|(name, _)| name == wanted)
    }

    pub fn all<'a>(&'a self, wanted: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| &**value)
    }

    pub fn one(&self, wanted: &str) -> Result<Option<&str>, Invalid> {
        let mut values = self.all(wanted);
        match (values.next(), values.next()) {
            (only, None) => Ok(only),
            _ => Err(Invalid::new(wanted, "may be given only once")),
        }
    }

    /// Otherwise a misspelt parameter would widen the answer.
    pub fn refuse_all_but(&self, known: &[&str]) -> Result<(), Invalid> {
        let stray = self.0.iter().find(|(name, _)| !known.contains(&name.as_str()));
        stray.map_or(Ok(()), |(name, _)| Err(Invalid::unknown("query parameter", name, known)))
    }
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(&parts.uri))
    }
}

/// The query of a list. `after` takes the `next` of the page before.
pub struct ListQuery {
    pub after: Option<String>,
    pub limit: usize,
    query: Query,
}

impl<S: Sync> FromRequestParts<S> for ListQuery {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = Query::of(&parts.uri);
        let limit = query.one("limit")?.map_or(Some(DEFAULT_LIMIT), |text| text.parse().ok());
        let limit = limit.filter(|limit| (1..=MAX_LIMIT).contains(limit));
        let limit = limit.ok_or_else(|| Invalid::new("limit", format!("must be from 1 to {MAX_LIMIT}")))?;
        Ok(Self { after: query.one("after")?.map(str::to_owned), limit, query })
    }
}

impl ListQuery {
    /// The values of the route's own parameters. Any other is refused.
    pub fn only<const N: usize>(&self, names: [&str; N]) -> Result<[Option<&str>; N], Invalid> {
        self.query.refuse_all_but(&[&names[..], &["after", "limit"]].concat())?;
        Ok(names.map(|name| self.query.all(name).next()))
    }

    pub fn after_id(&self) -> Result<Option<u64>, Invalid> {
        self.after
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|_| Invalid::new("after", "must be the `next` of a page"))
    }

    /// A page of `items`, which are in order of name and start after `after`.
    pub fn page_by_name(&self, mut items: impl Iterator<Item = (String, Value)>) -> Json<Value> {
        let (mut names, views): (Vec<_>, Vec<_>) = items.by_ref().take(self.limit).unzip();
        page(views, items.next().and(names.pop()))
    }
}

pub fn page(items: Vec<Value>, next: Option<String>) -> Json<Value> {
    Json(json!({"items": items, "next": next}))
}
