//! Listing the objects of a bucket, a page at a time.

use std::collections::BTreeMap;

use hyper::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

use super::{Client, StoreError, unreadable};
use crate::{event::key, source::ListedObject};

const PAGE_OBJECTS: usize = 1000;

/// A place in a listing.
///
/// A store may serve later pages from what it read for the first. So every page is only as recent as the first request.
pub struct Listing {
    bucket: String,
    prefix: String,
    /// The last key of the latest page.
    pub after: Option<String>,
    /// The parameters with which the store wants to be asked for the next page.
    continuation: Vec<(&'static str, String)>,
    pub is_complete: bool,
    /// The store's time of the first page.
    pub at: Option<Timestamp>,
    page_objects: usize,
    /// Only a listing of versions tells which version an object is at. `None` until the store has been asked.
    has_versions: Option<bool>,
    with_metadata: bool,
}

/// The answer to `ListObjectsV2` or to `ListObjectVersions`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page<Metadata> {
    is_truncated: bool,
    encoding_type: Option<String>,
    #[serde(default = "Vec::new", alias = "Version")]
    contents: Vec<Item<Metadata>>,
    next_continuation_token: Option<String>,
    next_key_marker: Option<String>,
    next_version_id_marker: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Item<Metadata> {
    key: String,
    last_modified: Timestamp,
    #[serde(default)]
    size: u64,
    #[serde(rename = "ETag")]
    etag: Option<String>,
    version_id: Option<String>,
    is_latest: Option<bool>,
    user_metadata: Option<Metadata>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Versioning {
    status: Option<String>,
}

impl<Metadata> Page<Metadata> {
    fn plain(&self, key: &str) -> String {
        if self.encoding_type.as_deref() == Some("url") { key::decode(key).into_owned() } else { key.to_owned() }
    }

    fn continuation(&self) -> Vec<(&'static str, String)> {
        let parameters = [
            ("continuation-token", self.next_continuation_token.clone()),
            ("key-marker", self.next_key_marker.as_deref().map(|marker| self.plain(marker))),
            ("version-id-marker", self.next_version_id_marker.clone()),
        ];
        parameters
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)))
            .collect()
    }
}

impl Listing {
    /// `with_metadata` is for MinIO, which can list each object's content type and metadata.
    pub fn new(bucket: &str, prefix: &str, after: Option<String>, with_metadata: bool) -> Self {
        Self {
            bucket: bucket.to_owned(),
            prefix: prefix.to_owned(),
            after,
            continuation: Vec::new(),
            is_complete: false,
            at: None,
            page_objects: PAGE_OBJECTS,
            has_versions: None,
            with_metadata,
        }
    }

    /// A page may be empty although the listing is not complete.
    pub async fn next(&mut self, client: &mut Client) -> Result<Vec<ListedObject>, StoreError> {
        if self.has_versions.is_none() {
            self.has_versions = Some(client.has_versions(&self.bucket).await?);
        }
        loop {
            match self.read_page(client).await {
                Err(StoreError::TooLarge(_)) if self.page_objects > 1 => self.page_objects /= 4,
                // Listing versions needs a permission of its own.
                Err(error)
                    if error.has_status(StatusCode::FORBIDDEN)
                        && self.has_versions == Some(true)
                        && self.at.is_none() =>
                {
                    self.has_versions = Some(false);
                }
                other => return other,
            }
        }
    }

    async fn read_page(&mut self, client: &mut Client) -> Result<Vec<ListedObject>, StoreError> {
        let (kind, start) = if self.has_versions == Some(true) {
            (("versions", ""), "key-marker")
        } else {
            (("list-type", "2"), "start-after")
        };
        let count = self.page_objects.max(1).to_string();
        let mut query = vec![kind, ("encoding-type", "url"), ("prefix", &self.prefix), ("max-keys", &count)];
        query.extend(self.with_metadata.then_some(("metadata", "true")));
        query.extend(self.continuation.iter().map(|(name, value)| (*name, &**value)));
        query.extend(self.after.as_deref().filter(|_| self.continuation.is_empty()).map(|after| (start, after)));
        let answer = client.get(&self.bucket, &query).await?;
        let page: Page<BTreeMap<String, String>> = client.parse(&answer.body).await?;

        let continuation = page.continuation();
        if page.is_truncated && (continuation.is_empty() || continuation == self.continuation) {
            return Err(unreadable("the listing does not move on"));
        }
        let current = page.contents.iter().filter(|item| item.is_latest != Some(false));
        let objects = Vec::from_iter(current.map(|item| ListedObject {
            key: page.plain(&item.key),
            modified: item.last_modified,
            size: item.size,
            etag: item.etag.clone(),
            version_id: item.version_id.clone().filter(|id| !id.is_empty()),
            metadata: item.user_metadata.clone().into_iter().flatten().collect(),
        }));
        self.continuation = continuation;
        self.is_complete = !page.is_truncated;
        self.at.get_or_insert(answer.at);
        self.after = objects.last().map(|last| last.key.clone()).or(self.after.take());
        Ok(objects)
    }
}

impl Client {
    /// If the store refuses to say, the bucket counts as unversioned.
    async fn has_versions(&mut self, bucket: &str) -> Result<bool, StoreError> {
        match self.get(bucket, &[("versioning", "")]).await {
            Ok(answer) => Ok(self
                .parse(&answer.body)
                .await
                .is_ok_and(|Versioning { status }| status.is_some_and(|it| !it.is_empty()))),
            Err(error) if error.is_transient() => Err(error),
            Err(_) => Ok(false),
        }
    }

    /// The store's time if the bucket has no such object. This asks with a listing, because a `HEAD` needs the right to
    /// read, and gets the same answer for a bucket that is gone.
    pub async fn missing_at(&mut self, bucket: &str, key: &str) -> Result<Option<Timestamp>, StoreError> {
        let query = [("list-type", "2"), ("encoding-type", "url"), ("prefix", key), ("max-keys", "1")];
        let answer = match self.get(bucket, &query).await {
            // The store cannot be asked about such a key, so its entry is left alone.
            Err(error) if error.has_status(StatusCode::BAD_REQUEST) => return Ok(None),
            other => other?,
        };
        let page: Page<IgnoredAny> = self.parse(&answer.body).await?;
        let is_missing = page.contents.first().map_or(!page.is_truncated, |first| page.plain(&first.key) != key);
        Ok(is_missing.then_some(answer.at))
    }
}
