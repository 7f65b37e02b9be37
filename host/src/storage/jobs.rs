//! Stores how far the server's own work has come, so that a restart or another node neither repeats it nor loses it.

use async_trait::async_trait;

use super::Result;
use crate::id::TenantId;

#[async_trait]
pub trait JobStore: Send + Sync {
    /// In any order.
    async fn jobs(&self, kind: JobKind, which: Jobs) -> Result<Vec<JobRow>>;

    /// Says whether the row was still as `swap` expects it. If not, nothing is changed.
    async fn swap_job(&self, kind: JobKind, swap: JobSwap) -> Result<bool>;
}

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JobKind {
    /// A condition that an alert has seen on a lane, until its notices are sent.
    Alert = 0,
    /// The latest sync into a target.
    Sync = 1,
    /// The listing of a bucket that has only just been subscribed.
    CatchUp = 2,
    /// The state of a source's subscriptions.
    Subscriptions = 3,
}

pub enum Jobs {
    All,
    Unfinished,
    Of(TenantId),
    One(TenantId, String),
}

/// The storage does not look inside `key` and `body`.
#[derive(Clone)]
pub struct JobRow {
    pub owner: TenantId,
    pub key: String,
    pub body: String,
}

/// `None` stands for no row.
pub struct JobSwap {
    pub owner: TenantId,
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
    /// Whether `new` is only a result, which needs no more work.
    pub is_finished: bool,
}
