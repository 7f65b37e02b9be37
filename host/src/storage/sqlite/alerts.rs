//! The states of alerts.

use async_trait::async_trait;
use rusqlite::params;

use super::{Sqlite, db::Db, rows::text, transaction::Txn};
use crate::{
    id::TenantId,
    storage::{
        AlertRow, AlertStore, AlertSwap, Result,
        queue::{ROW_BYTES, Weight},
    },
};

#[async_trait]
impl AlertStore for Sqlite {
    async fn alert_states(&self, owner: Option<TenantId>) -> Result<Vec<AlertRow>> {
        let whose = if owner.is_some() { "owner = ?" } else { "? IS NULL" };
        let read = move |db: &Db| {
            db.prepare_cached(&format!("SELECT owner, key, body FROM alert_states WHERE {whose}"))?
                .query_map([owner], |row| Ok(AlertRow { owner: row.get(0)?, key: text(row, 1), body: text(row, 2) }))?
                .collect()
        };
        self.query_pool.read(read).await
    }

    async fn swap_alert_state(&self, AlertSwap { owner, key, old, new }: AlertSwap) -> Result<bool> {
        let sql = match (&old, &new) {
            (None, _) => "INSERT OR IGNORE INTO alert_states SELECT ?1, ?2, ?4 WHERE ?3 IS NULL",
            (_, None) => "DELETE FROM alert_states WHERE owner = ?1 AND key = ?2 AND body = ?3 AND ?4 IS NULL",
            _ => "UPDATE alert_states SET body = ?4 WHERE owner = ?1 AND key = ?2 AND body = ?3",
        };
        let swap = move |txn: &mut Txn<'_>| txn.db.prepare_cached(sql)?.execute(params![owner, key, old, new]);
        Ok(self.writer.write(Weight::of(owner, ROW_BYTES), swap).await? > 0)
    }
}
