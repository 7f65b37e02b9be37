//! The states of jobs.

use async_trait::async_trait;
use tokio_postgres::Row;

use super::{Postgres, connection::values};
use crate::{
    id::TenantId,
    storage::{JobKind, JobRow, JobStore, JobSwap, Jobs, Result},
};

#[async_trait]
impl JobStore for Postgres {
    async fn jobs(&self, kind: JobKind, which: Jobs) -> Result<Vec<JobRow>> {
        let kind = kind as i64;
        let (sql, values) = match which {
            Jobs::All => ("SELECT * FROM jobs WHERE kind = $1", values![kind]),
            Jobs::Unfinished => ("SELECT * FROM jobs WHERE kind = $1 AND NOT finished", values![kind]),
            Jobs::Of(owner) => ("SELECT * FROM jobs WHERE kind = $1 AND owner = $2", values![kind, owner.0]),
            Jobs::One(owner, key) => {
                ("SELECT * FROM jobs WHERE kind = $1 AND owner = $2 AND key = $3", values![kind, owner.0, key])
            }
        };
        let rows = self.query_connection().await?.query(sql, values).await?;
        let read = |row: &Row| JobRow { owner: TenantId(row.get("owner")), key: row.get("key"), body: row.get("body") };
        Ok(rows.iter().map(read).collect())
    }

    async fn swap_job(&self, kind: JobKind, JobSwap { owner, key, old, new, is_finished }: JobSwap) -> Result<bool> {
        let (sql, values) = match (old, new) {
            (None, new) => (
                "INSERT INTO jobs VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING 1",
                values![kind as i64, owner.0, key, new, is_finished],
            ),
            (old, None) => (
                "DELETE FROM jobs WHERE kind = $1 AND owner = $2 AND key = $3 AND body = $4 RETURNING 1",
                values![kind as i64, owner.0, key, old],
            ),
            (old, new) => (
                "UPDATE jobs SET body = $5, finished = $6 WHERE kind = $1 AND owner = $2 AND key = $3 AND body = $4 RETURNING 1",
                values![kind as i64, owner.0, key, old, new, is_finished],
            ),
        };
        Ok(!self.bulk_connection().await?.query(sql, values).await?.is_empty())
    }
}
