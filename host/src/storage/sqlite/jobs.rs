//! The states of jobs.

use async_trait::async_trait;
use rusqlite::{params, params_from_iter, types::Value};

use super::{Sqlite, db::Db, rows::text, transaction::Txn};
use crate::storage::{
    JobKind, JobRow, JobStore, JobSwap, Jobs, Result,
    queue::{ROW_BYTES, Weight},
};

#[async_trait]
impl JobStore for Sqlite {
    async fn jobs(&self, kind: JobKind, which: Jobs) -> Result<Vec<JobRow>> {
        let (condition, mut values): (_, Vec<Value>) = match which {
            Jobs::All => ("", Vec::new()),
            Jobs::Unfinished => ("NOT finished AND", Vec::new()),
            Jobs::Of(owner) => ("owner = ? AND", vec![owner.0.into()]),
            Jobs::One(owner, key) => ("owner = ? AND key = ? AND", vec![owner.0.into(), key.into()]),
        };
        values.push((kind as i64).into());
        let read = move |db: &Db| {
            db.prepare_cached(&format!("SELECT owner, key, body FROM jobs WHERE {condition} kind = ?"))?
                .query_map(params_from_iter(&values), |row| {
                    Ok(JobRow { owner: row.get(0)?, key: text(row, 1), body: text(row, 2) })
                })?
                .collect()
        };
        self.query_pool.read(read).await
    }

    async fn swap_job(&self, kind: JobKind, JobSwap { owner, key, old, new, is_finished }: JobSwap) -> Result<bool> {
        let sql = match (&old, &new) {
            (None, _) => "INSERT OR IGNORE INTO jobs VALUES (?1, ?2, ?3, ?5, ?6)",
            (_, None) => {
                "DELETE FROM jobs WHERE kind = ?1 AND owner = ?2 AND key = ?3 AND body = ?4 AND ?6 IS NOT NULL"
            }
            _ => "UPDATE jobs SET body = ?5, finished = ?6 WHERE kind = ?1 AND owner = ?2 AND key = ?3 AND body = ?4",
        };
        let swap = move |txn: &mut Txn<'_>| {
            txn.db.prepare_cached(sql)?.execute(params![kind as i64, owner, key, old, new, is_finished])
        };
        Ok(self.writer.write(Weight::of(owner, ROW_BYTES), swap).await? > 0)
    }
}
