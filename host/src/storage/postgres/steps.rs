//! The staged steps of large POSTs.

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    Postgres,
    connection::{Connection, values},
};
use crate::{
    id::TenantId,
    storage::{Result, Staging, StepId, queue::Weight},
};

/// Deletes some steps of forgotten POSTs.
pub const CLEAR: &str = "
    DELETE FROM steps WHERE ctid = ANY (ARRAY (
        SELECT ctid FROM steps s WHERE NOT EXISTS (SELECT FROM posts WHERE id = s.post) LIMIT 64 FOR UPDATE SKIP LOCKED))";

#[async_trait]
impl Staging for Postgres {
    async fn stage_step(
        &self,
        _: Weight,
        owner: TenantId,
        StepId { post, number }: StepId,
        packed: Vec<u8>,
    ) -> Result<()> {
        let sql = "
            WITH started AS (INSERT INTO posts SELECT $1, $4, false, $5 WHERE $2::bigint = 0)
            INSERT INTO steps VALUES ($1, $2, $3)";
        let now = Timestamp::now().as_millisecond();
        let db = self.bulk_connection().await?;
        self.leaving_gaps(db.query(sql, values![post, number, packed, now, owner.0])).await.map(drop)
    }

    async fn accept_post(&self, post: i64) -> Result<bool> {
        let sql = "UPDATE posts SET is_accepted = true WHERE id = $1 RETURNING id";
        Ok(!self.editor().await?.query(sql, values![post]).await?.is_empty())
    }

    async fn forget_post(&self, post: i64) -> Result<()> {
        self.editor().await?.query("DELETE FROM posts WHERE id = $1", values![post]).await.map(drop)
    }

    async fn left_over_posts(&self, abandoned: Timestamp, overdue: Timestamp) -> Result<Vec<(i64, TenantId)>> {
        let sql = "
            WITH forgotten AS (DELETE FROM posts WHERE NOT is_accepted AND started_at < $1)
            SELECT id, owner FROM posts WHERE is_accepted AND started_at < $2 ORDER BY started_at";
        let rows =
            self.editor().await?.query(sql, values![abandoned.as_millisecond(), overdue.as_millisecond()]).await?;
        Ok(rows.iter().map(|row| (row.get(0), TenantId(row.get(1)))).collect())
    }

    async fn next_step(&self, post: i64) -> Result<Option<(StepId, Vec<u8>)>> {
        let sql = "SELECT number, packed FROM steps WHERE post = $1 ORDER BY number LIMIT 1";
        let rows = self.bulk_connection().await?.query(sql, values![post]).await?;
        Ok(rows.first().map(|row| (StepId { post, number: row.get(0) }, row.get(1))))
    }
}

/// Returns those that were still there to apply.
pub async fn unstage(db: &Connection, steps: Vec<StepId>) -> Result<Vec<StepId>> {
    if steps.is_empty() {
        return Ok(steps);
    }
    let sql = "
        DELETE FROM steps WHERE ctid = ANY (ARRAY (
            SELECT (SELECT ctid FROM steps WHERE post = g.post AND number = g.number)
            FROM unnest($1::bigint[], $2::bigint[]) AS g (post, number)))
        RETURNING post, number";
    let (posts, numbers): (Vec<_>, Vec<_>) = steps.iter().map(|step| (step.post, step.number)).unzip();
    let rows = db.query(sql, values![posts, numbers]).await?;
    Ok(rows.iter().map(|row| StepId { post: row.get(0), number: row.get(1) }).collect())
}
