//! The staged steps of large POSTs.

use async_trait::async_trait;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::{Sqlite, db::Db, rows::bytes, transaction::Txn};
use crate::{
    id::TenantId,
    storage::{Result, Staging, StepId, queue::Weight},
};

#[async_trait]
impl Staging for Sqlite {
    async fn stage_step(
        &self,
        weight: Weight,
        owner: TenantId,
        StepId { post, number }: StepId,
        packed: Vec<u8>,
    ) -> Result<()> {
        self.writer.check_room()?;
        let stage = move |txn: &mut Txn<'_>| {
            if number == 0 {
                txn.db.execute("INSERT INTO posts VALUES (?, ?, 0, ?)", [post, txn.db.now(), owner.0])?;
            }
            txn.db
                .prepare_cached("INSERT INTO steps VALUES (?, ?, ?)")?
                .execute(params![post, number, packed])
                .map(drop)
        };
        self.writer.write(weight, stage).await
    }

    async fn accept_post(&self, post: i64) -> Result<bool> {
        let accept = move |txn: &mut Txn<'_>| txn.db.execute("UPDATE posts SET is_accepted = 1 WHERE id = ?", [post]);
        Ok(self.writer.write(Weight::COMMON, accept).await? > 0)
    }

    async fn forget_post(&self, post: i64) -> Result<()> {
        self.writer
            .write(Weight::COMMON, move |txn| txn.db.execute("DELETE FROM posts WHERE id = ?", [post]).map(drop))
            .await
    }

    async fn left_over_posts(&self, abandoned: Timestamp, overdue: Timestamp) -> Result<Vec<(i64, TenantId)>> {
        let list = |sql: &'static str, before: Timestamp| {
            let read = move |db: &Db| {
                db.prepare_cached(sql)?.query_map([before.as_millisecond()], |row| row.try_into())?.collect()
            };
            self.readers.read::<Vec<(i64, TenantId)>>(read)
        };
        for (post, _) in list("SELECT id, owner FROM posts WHERE NOT is_accepted AND started_at < ?", abandoned).await?
        {
            let forget =
                move |txn: &mut Txn<'_>| txn.db.execute("DELETE FROM posts WHERE id = ? AND NOT is_accepted", [post]);
            self.writer.write(Weight::COMMON, forget).await?;
        }
        list("SELECT id, owner FROM posts WHERE is_accepted AND started_at < ? ORDER BY started_at", overdue).await
    }

    async fn next_step(&self, post: i64) -> Result<Option<(StepId, Vec<u8>)>> {
        let read = move |db: &Db| {
            let mut query =
                db.prepare_cached("SELECT number, packed FROM steps WHERE post = ? ORDER BY number LIMIT 1")?;
            query.query_row([post], |row| Ok((StepId { post, number: row.get(0)? }, bytes(row, 1).to_vec()))).optional()
        };
        self.readers.read(read).await
    }
}

/// Says whether the step was still there to apply.
pub fn unstage(db: &Db, StepId { post, number }: StepId) -> rusqlite::Result<bool> {
    Ok(db.prepare_cached("DELETE FROM steps WHERE post = ? AND number = ?")?.execute([post, number])? > 0)
}

/// Whether events are accepted that the outbox does not show yet.
pub fn are_any_unapplied(db: &Db) -> rusqlite::Result<bool> {
    db.prepare_cached("SELECT 1 FROM posts WHERE is_accepted")?.exists([])
}

/// Deletes some steps of forgotten POSTs.
pub fn clear_some(db: &Db) -> rusqlite::Result<()> {
    let sql =
        "DELETE FROM steps WHERE rowid IN (SELECT rowid FROM steps WHERE post NOT IN (SELECT id FROM posts) LIMIT 32)";
    db.prepare_cached(sql)?.execute([]).map(drop)
}
