//! Lists, which come in pages.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Invalid;

pub const DEFAULT_PAGE_ITEMS: usize = 100;
pub const MAX_PAGE_ITEMS: usize = 1000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Listing<T> {
    pub items: Vec<T>,
    /// Give this as `after` to get the next page. It is `null` on the last page.
    pub next: Option<String>,
}

impl<T> Listing<T> {
    /// A list that has only one page.
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next: None }
    }
}

/// The query parameters that every list takes.
#[derive(JsonSchema)]
pub struct Paging {
    /// The `next` of the page before.
    pub after: Option<String>,
    #[schemars(range(min = 1, max = MAX_PAGE_ITEMS), default = "default_limit")]
    pub limit: usize,
}

fn default_limit() -> usize {
    DEFAULT_PAGE_ITEMS
}

impl Paging {
    pub fn new(after: Option<&str>, limit: Option<&str>) -> Result<Self, Invalid> {
        let limit = limit.map_or(Some(DEFAULT_PAGE_ITEMS), |text| text.parse().ok());
        let limit = limit.filter(|limit| (1..=MAX_PAGE_ITEMS).contains(limit));
        let limit = limit.ok_or_else(|| Invalid::new("limit", format!("must be from 1 to {MAX_PAGE_ITEMS}")))?;
        Ok(Self { after: after.map(str::to_owned), limit })
    }

    /// Reads `after` as the kind of cursor that this list gives.
    pub fn cursor<T: FromStr>(&self) -> Result<Option<T>, Invalid> {
        let cursor = self.after.as_deref().map(str::parse).transpose();
        cursor.map_err(|_| Invalid::new("after", "must be the `next` of a page"))
    }

    /// The first page of `rest`, which has each item after the cursor, together with that item's own cursor.
    pub fn page<T>(&self, mut rest: impl Iterator<Item = (String, T)>) -> Listing<T> {
        let (mut cursors, items): (Vec<_>, Vec<_>) = rest.by_ref().take(self.limit).unzip();
        Listing { items, next: rest.next().and(cursors.pop()) }
    }
}

/// For a list that has no query parameters of its own.
#[derive(Deserialize, JsonSchema)]
pub struct NoFilter {}
