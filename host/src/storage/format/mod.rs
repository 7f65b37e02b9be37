//! What both engines store in the same way, and the bookkeeping that goes with it. It does no I/O.

pub mod appends;
pub mod attempt_log;
pub mod catalog;
pub mod chunk;
pub mod intake;
pub mod letter;
pub mod packed;
pub mod record;
pub mod replay;
pub mod salvage;
pub mod segment;

use std::time::Duration;

use jiff::Timestamp;

use super::{BlobKey, PAGE_BYTES, Page, StorageError};
use crate::{api::Limits, digest::Digest, id::RevisionId};

/// An event that was matched just before a blob was retired may still be on its way to the outbox.
pub const BLOB_GRACE: Duration = Duration::from_secs(10 * 60);
/// How long one call of [`History::keep_journal`](super::History::keep_journal) lasts.
pub const JOURNAL_KEPT: Duration = Duration::from_secs(60);
pub const HOUR_MS: i64 = 3_600_000;

#[derive(Debug, thiserror::Error)]
#[error("a row is damaged: {0}")]
pub struct Damaged(String);

type Result<T, E = Damaged> = std::result::Result<T, E>;

pub fn damaged(why: impl ToString) -> Damaged {
    Damaged(why.to_string())
}

impl From<Damaged> for StorageError {
    fn from(error: Damaged) -> Self {
        Self::Permanent(error.to_string())
    }
}

/// The databases' integers are signed. A larger number stands for "no bound".
pub fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub fn instant(milliseconds: i64) -> Result<Timestamp> {
    Timestamp::from_millisecond(milliseconds).map_err(damaged)
}

pub fn hour_of(milliseconds: i64) -> i64 {
    milliseconds - milliseconds.rem_euclid(HOUR_MS)
}

pub fn blob_name(key: BlobKey) -> String {
    match key {
        BlobKey::Module(digest) => format!("module/{digest}"),
        BlobKey::Revision(id) => format!("revision/{}", id.0),
    }
}

/// The inverse of [`blob_name`].
pub fn blob_key(name: &str) -> Option<BlobKey> {
    match name.split_once('/')? {
        ("module", digest) => Some(BlobKey::Module(Digest(hex::FromHex::from_hex(digest).ok()?))),
        ("revision", id) => Some(BlobKey::Revision(RevisionId(id.parse().ok()?))),
        _ => None,
    }
}

/// The limits that the storage enforces.
pub struct Bounds {
    pub backlog_bytes: i64,
    pub total_backlog_bytes: i64,
    pub journal_bytes: i64,
    pub journal_ms: i64,
    pub dead_letter_bytes: i64,
}

impl Bounds {
    pub fn of(limits: &Limits) -> Self {
        Self {
            backlog_bytes: signed(limits.backlog_bytes),
            total_backlog_bytes: limits.total_backlog_bytes.map_or(i64::MAX, signed),
            journal_bytes: signed(limits.journal_bytes),
            journal_ms: signed(limits.journal_seconds * 1000),
            dead_letter_bytes: signed(limits.dead_letter_bytes),
        }
    }
}

/// A page that is being filled.
pub struct Filling<T> {
    pub page: Page<T>,
    pub limit: usize,
    bytes: usize,
}

impl<T> Filling<T> {
    pub fn up_to(limit: usize) -> Self {
        Self { page: Page { items: Vec::new(), more: false }, limit, bytes: 0 }
    }

    /// Adds `item` unless the page is full, and says whether it was added.
    pub fn take(&mut self, item: T, bytes: usize) -> bool {
        self.page.more = self.page.items.len() >= self.limit || self.bytes >= PAGE_BYTES;
        if !self.page.more {
            self.bytes += bytes;
            self.page.items.push(item);
        }
        !self.page.more
    }
}

/// Takes items until there are `limit`, or their sizes fill a page.
pub fn page<T, E>(
    mut rows: impl Iterator<Item = Result<T, E>>,
    limit: usize,
    size: impl Fn(&T) -> usize,
) -> Result<Page<T>, E> {
    let mut filling = Filling::up_to(limit);
    while let Some(item) = rows.next().transpose()? {
        let bytes = size(&item);
        if !filling.take(item, bytes) {
            break;
        }
    }
    Ok(filling.page)
}

/// A segment is known by the id of its first event, as a column has it.
pub type SegmentId = i64;
/// A time as a column has it: milliseconds since 1970.
pub type Millis = i64;

pub fn minute_of(time: Millis) -> i64 {
    time / 60_000
}
