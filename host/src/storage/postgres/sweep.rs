//! Housekeeping, a little at a time: old journals, unused blobs, deleted tenants, idle lanes and the ledger.
//!
//! One node does it, but nothing breaks if two do.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{
    Node, blobs,
    connection::{Batch, Connection, values},
    mail, space, statistics, steps,
    writer::Job,
};
use crate::{
    id::TenantId,
    storage::{
        LEDGER_DAYS, Result,
        format::{BLOB_GRACE, HOUR_MS},
    },
};

const INTERVAL: Duration = Duration::from_millis(500);
const TENANTS_PER_SWEEP: i64 = 64;

/// The next few tenants, and whether each one's journal is too large or too old.
const VISIT: &str = "
    SELECT tenant, greatest(journal_bytes, copy_bytes) > max_journal_bytes OR coalesce(
        (SELECT newest_at FROM runs WHERE tenant = t.tenant AND run > t.trimmed_to ORDER BY run LIMIT 1) < $3 - max_journal_ms, false)
    FROM tenants t WHERE tenant > $1 ORDER BY tenant LIMIT $2";

macro_rules! delete_some {
    ($table:literal) => {
        concat!(
            $table,
            "_gone AS (DELETE FROM ",
            $table,
            " WHERE ctid = ANY (ARRAY (SELECT ctid FROM ",
            $table,
            " WHERE tenant = (SELECT tenant FROM next) LIMIT 1000)) RETURNING 1)"
        )
    };
}

const TOMBSTONES: &str = concat!(
    "WITH next AS (SELECT tenant FROM remains LIMIT 1 FOR UPDATE SKIP LOCKED), ",
    delete_some!("outbox"),
    ", ",
    delete_some!("runs"),
    ", ",
    delete_some!("attempts"),
    ", ",
    delete_some!("endings"),
    ", ",
    delete_some!("dead_letters"),
    ", ",
    delete_some!("blobs"),
    ", ",
    delete_some!("retired"),
    ", ",
    delete_some!("stored"),
    ", forgotten AS (UPDATE counted_rules SET rule = NULL WHERE tenant = (SELECT tenant FROM next) AND rule IS NOT NULL),
     done AS (DELETE FROM remains WHERE tenant = (SELECT tenant FROM next) AND NOT EXISTS (
        TABLE outbox_gone UNION ALL TABLE runs_gone UNION ALL TABLE attempts_gone UNION ALL TABLE endings_gone
        UNION ALL TABLE dead_letters_gone UNION ALL TABLE blobs_gone UNION ALL TABLE retired_gone
            UNION ALL TABLE stored_gone))
     TABLE next"
);

/// Deletes the idle lanes that a dead node has left. A commit that has read such a row writes all of it again.
const LANES: &str = "
    DELETE FROM lanes WHERE ctid = ANY (ARRAY (
        SELECT ctid FROM lanes WHERE tenant = ANY ($1) AND entries = 0 AND shed = 0 AND NOT EXISTS (SELECT FROM nodes WHERE life = owner)
        FOR UPDATE SKIP LOCKED))";

const LEDGER: &str = "
    WITH usage_gone AS (DELETE FROM usage WHERE ctid = ANY (ARRAY (SELECT ctid FROM usage WHERE hour < $1 ORDER BY hour LIMIT 100)))
    DELETE FROM audit WHERE at < $1 AND id < (SELECT min(id) + 100 FROM audit)";

impl Node {
    pub(super) async fn keep_sweeping(&self) {
        let mut visited = -1;
        // The blobs' round of grace, and when it began.
        let mut round: Option<(i64, Instant)> = None;
        loop {
            tokio::time::sleep(INTERVAL).await;
            if self.members.read().first() != Some(&self.id) {
                continue;
            }
            let swept = async {
                let is_round_over = round.is_none_or(|(_, began)| began.elapsed() >= BLOB_GRACE);
                if is_round_over {
                    // Only the entries of lanes can hold a blob.
                    self.flush_all().await?;
                }
                let db = self.query_pool.get(self).await?;
                if is_round_over {
                    round = Some((blobs::next_round(&db, round.map(|(id, _)| id)).await?, Instant::now()));
                }
                self.sweep(&db, visited).await
            };
            match swept.await {
                Ok(last) => visited = last,
                Err(error) if self.session().is_alive() => tracing::warn!(%error, "cannot tidy up the database"),
                Err(_) => {}
            }
        }
    }

    /// Visits the tenants after `visited`, and returns where to go on.
    async fn sweep(&self, db: &Connection, visited: i64) -> Result<i64> {
        let now = Timestamp::now().as_millisecond();
        let rows = db.query(VISIT, values![visited, TENANTS_PER_SWEEP, now]).await?;
        for row in rows.iter().filter(|row| row.get(1)) {
            self.writer.queue(Job::Trim(TenantId(row.get(0))));
        }
        let tenants: Vec<i64> = rows.iter().map(|row| row.get(0)).collect();
        let last = tenants.get(TENANTS_PER_SWEEP as usize - 1).copied().unwrap_or(-1);
        let mut batch = Batch::default();
        blobs::collect(&mut batch, &tenants);
        batch.add(space::MERGE_STORED, values![tenants.clone()]).add(steps::CLEAR, values![]);
        batch.add(LANES, values![tenants]).add(mail::CLEAR, values![]);
        statistics::trim(&mut batch, now);
        db.run(batch.add(LEDGER, values![now - LEDGER_DAYS * 24 * HOUR_MS])).await?;
        for _ in 0..20 {
            if db.query(TOMBSTONES, values![]).await?.is_empty() {
                break;
            }
        }
        Ok(last)
    }
}
