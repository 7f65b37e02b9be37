//! Query strings, and lists in pages.

use axum::{Json, extract::FromRequestParts, http::request::Parts};
use serde_json::{Value, json};

use super::{Problem, Result};
use crate::model::Invalid;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

/// The query of a list. `after` takes the `next` of the page before.
pub struct ListQuery {
    pub after: Option<String>,
    pub limit: usize,
    rest: Vec<(String, String)>,
}

impl<S: Sync> FromRequestParts<S> for ListQuery {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let mut query = Self { after: None, limit: DEFAULT_LIMIT, rest: Vec::new() };
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned();
        for (name, value) in pairs.filter(|(_, value)| !value.is_empty()) {
            match &*name {
                "after" => query.after = Some(value),
                "limit" => {
                    let limit = value.parse().ok().filter(|limit| (1..=MAX_LIMIT).contains(limit));
                    query.limit =
                        limit.ok_or_else(|| Invalid::new("limit", format!("must be from 1 to {MAX_LIMIT}")))?;
                }
                _ => query.rest.push((name, value)),
            }
        }
        Ok(query)
    }
}

impl ListQuery {
    /// The values of the route's own parameters. Any other is refused, or a misspelt one would widen the list.
    pub fn only<const N: usize>(&self, names: [&str; N]) -> Result<[Option<&str>; N], Invalid> {
        if let Some((name, _)) = self.rest.iter().find(|(name, _)| !names.contains(&name.as_str())) {
            return Err(Invalid::unknown("query parameter", name, names.into_iter().chain(["after", "limit"])));
        }
        Ok(names.map(|wanted| self.rest.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())))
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
