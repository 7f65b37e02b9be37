//! Removing single events.

use std::collections::BTreeSet;

use async_trait::async_trait;
use tokio_postgres::Row;

use super::{
    Postgres, catalog,
    connection::{Batch, values},
    history,
};
use crate::{
    id::{EventId, TenantId},
    storage::{Erasure, Result, StoredSegment, erasure::SEGMENTS_PER_READ, format::attempt_log},
};

const SEGMENT: &str = "SELECT packed FROM runs WHERE tenant = $1 AND run = $2";
const OUTCOMES: &str = "
    SELECT first, packed FROM endings WHERE tenant = $1 AND first >= $2::bigint << 16
        AND first < ((SELECT last FROM runs WHERE tenant = $1 AND run = $2) + 1) << 16";

/// What the journal is charged stays as it is, so notes are overwritten with as many spaces.
const BLANK_ATTEMPTS: &str = "
    UPDATE attempts SET notes = repeat(' ', octet_length(notes))
    WHERE tenant = $1 AND position >= $2::bigint << 16 AND position < ($3::bigint + 1) << 16 AND position >> 16 = ANY ($4)";

#[async_trait]
impl Erasure for Postgres {
    async fn stored_segments(&self, tenant: TenantId, before: EventId) -> Result<Vec<StoredSegment>> {
        if before == EventId::MAX {
            self.node.flush(tenant).await?;
        }
        let sql = "SELECT run, packed FROM runs WHERE tenant = $1 AND run < $2 ORDER BY run DESC LIMIT $3";
        let db = self.query_connection().await?;
        let rows = db.query(sql, values![tenant.0, before.to_column(), SEGMENTS_PER_READ as i64]).await?;
        let read = |row: &Row| {
            let segment = row.get("run");
            history::expand(&db, tenant, segment, row.get("packed")).unwrap_or_default().stored(segment)
        };
        Ok(rows.iter().map(read).collect())
    }

    async fn erase_events(&self, tenant: TenantId, segment: EventId, events: BTreeSet<EventId>) -> Result<()> {
        let segment = segment.to_column();
        let key = || values![tenant.0, segment];
        let db = self.bulk_connection().await?;
        let [stored, outcomes] =
            db.last(db.begin().add(catalog::LOCK, values![tenant.0]).add(SEGMENT, key()).add(OUTCOMES, key())).await?;
        let mut batch = Batch::default();
        if let Some(whole) = stored.first().and_then(|row| history::expand(&db, tenant, segment, row.get("packed"))) {
            let (left, packed) = whole.without(tenant, &events);
            let sql = "UPDATE runs SET events = $3, packed = $4 WHERE tenant = $1 AND run = $2";
            batch.add(sql, values![tenant.0, segment, left, packed]);
        }
        for row in outcomes {
            let packed = attempt_log::without(row.get("packed"), &events);
            let sql = "UPDATE endings SET packed = $3 WHERE tenant = $1 AND first = $2";
            batch.add(sql, values![tenant.0, row.get::<_, i64>("first"), packed]);
        }
        let ids = Vec::from_iter(events.iter().map(|event| event.to_column()));
        let last = ids.last().copied().unwrap_or(segment);
        db.run(batch.add(BLANK_ATTEMPTS, values![tenant.0, segment, last, ids])).await?;
        db.commit().await
    }
}
