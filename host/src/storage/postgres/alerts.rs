//! The states of alerts.

use async_trait::async_trait;
use tokio_postgres::Row;

use super::{Postgres, connection::values};
use crate::{
    id::TenantId,
    storage::{AlertRow, AlertStore, AlertSwap, Result},
};

#[async_trait]
impl AlertStore for Postgres {
    async fn alert_states(&self, owner: Option<TenantId>) -> Result<Vec<AlertRow>> {
        let sql = match owner {
            Some(_) => "SELECT * FROM alert_states WHERE owner = $1",
            None => "SELECT * FROM alert_states WHERE $1::bigint IS NULL",
        };
        let rows = self.query_connection().await?.query(sql, values![owner.map(|owner| owner.0)]).await?;
        let read =
            |row: &Row| AlertRow { owner: TenantId(row.get("owner")), key: row.get("key"), body: row.get("body") };
        Ok(rows.iter().map(read).collect())
    }

    async fn swap_alert_state(&self, AlertSwap { owner, key, old, new }: AlertSwap) -> Result<bool> {
        let (sql, values) = match (old, new) {
            (None, new) => (
                "INSERT INTO alert_states VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1",
                values![owner.0, key, new],
            ),
            (old, None) => (
                "DELETE FROM alert_states WHERE owner = $1 AND key = $2 AND body = $3 RETURNING 1",
                values![owner.0, key, old],
            ),
            (old, new) => (
                "UPDATE alert_states SET body = $4 WHERE owner = $1 AND key = $2 AND body = $3 RETURNING 1",
                values![owner.0, key, old, new],
            ),
        };
        Ok(!self.bulk_connection().await?.query(sql, values).await?.is_empty())
    }
}
