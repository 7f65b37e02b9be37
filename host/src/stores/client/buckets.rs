//! Listing a store's buckets.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::{Client, StoreError, unreadable};
use crate::api::Invalid;

/// The most that Amazon S3 gives at once. A store that cannot page gives all.
const PAGE_BUCKETS: &str = "10000";
const MAX_BUCKETS: usize = 50_000;

/// When each bucket was made, by its name.
pub type Buckets = BTreeMap<String, Timestamp>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    buckets: Named,
    continuation_token: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    #[serde(default, rename = "Bucket")]
    all: Vec<Bucket>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Bucket {
    name: String,
    creation_date: Timestamp,
}

/// Accepts every name that some store allows. A `*` would make a rule's bucket a pattern, and a name of dots alone would
/// lead out of a URL's path.
pub fn check_bucket_name(bucket: &str) -> Result<(), Invalid> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    if bucket.len() > 255 || !bucket.chars().all(is_allowed) || bucket.chars().all(|c| c == '.') {
        return Err(Invalid::new("bucket", "a bucket's name has only letters, digits, `-`, `.` and `_`"));
    }
    Ok(())
}

impl Client {
    pub async fn buckets(&mut self) -> Result<Buckets, StoreError> {
        let mut buckets = Buckets::new();
        let mut token = None::<String>;
        loop {
            let mut query = vec![("max-buckets", PAGE_BUCKETS)];
            query.extend(token.as_deref().map(|token| ("continuation-token", token)));
            let answer = self.get("", &query).await?;
            let page: Page = self.parse(&answer.body).await?;
            let before = buckets.len();
            let usable = page.buckets.all.into_iter().filter(|bucket| check_bucket_name(&bucket.name).is_ok());
            buckets.extend(usable.map(|bucket| (bucket.name, bucket.creation_date)));
            if buckets.len() > MAX_BUCKETS {
                return Err(unreadable(format!("it lists more than {MAX_BUCKETS} buckets")));
            }
            token = page.continuation_token.filter(|token| !token.is_empty() && buckets.len() > before);
            if token.is_none() {
                return Ok(buckets);
            }
        }
    }
}
