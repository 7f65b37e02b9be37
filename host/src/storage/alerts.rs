//! Stores how far each alert has come, so that a restart or another node neither repeats a notice nor loses one.

use async_trait::async_trait;

use super::Result;
use crate::id::TenantId;

#[async_trait]
pub trait AlertStore: Send + Sync {
    /// Those of one owner of alerts or of all, in any order.
    async fn alert_states(&self, owner: Option<TenantId>) -> Result<Vec<AlertRow>>;

    /// Says whether the row was still as `swap` expects it. If not, nothing is changed.
    async fn swap_alert_state(&self, swap: AlertSwap) -> Result<bool>;
}

/// The storage does not look inside `key` and `body`.
pub struct AlertRow {
    pub owner: TenantId,
    pub key: String,
    pub body: String,
}

/// `None` stands for no row.
pub struct AlertSwap {
    pub owner: TenantId,
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}
