//! What each tenant stores, and the blobs that are written ahead of their change.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Postgres, blobs, connection::values};
use crate::{
    id::TenantId,
    storage::{
        BlobKey, Change, Result, Space, Staged,
        format::{blob_key, blob_name},
        space::{STAGED_FROM_BYTES, StagedRow},
    },
};

/// Merges the rows of `stored` for these tenants into one each.
pub const MERGE_STORED: &str = "
    WITH several AS MATERIALIZED (
        SELECT tenant FROM unnest($1::bigint[]) AS g (tenant)
        WHERE (SELECT true FROM stored WHERE tenant = g.tenant OFFSET 1 LIMIT 1)),
    folded AS (DELETE FROM stored WHERE tenant = ANY (ARRAY (TABLE several)) RETURNING tenant, bytes)
    INSERT INTO stored SELECT tenant, sum(bytes) FROM folded GROUP BY tenant";

#[async_trait]
impl Space for Postgres {
    /// Only blobs are staged. A change has a connection of its own here, so its documents hold up no events.
    async fn stage(&self, tenant: TenantId, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        if changes.iter().map(Change::body_len).sum::<usize>() < STAGED_FROM_BYTES {
            return Ok(changes);
        }
        let blobs: Vec<_> = changes.iter_mut().filter(|change| matches!(change, Change::PutBlob(..))).collect();
        let mut blobs = blobs.into_iter();
        while blobs.len() > 0 {
            let db = self.bulk_connection().await?;
            let mut batch = db.begin();
            let mut bytes = 0;
            while bytes < STAGED_FROM_BYTES
                && let Some(change) = blobs.next()
            {
                let Change::PutBlob(key, body) = change else { continue };
                bytes += body.len();
                blobs::stage(&mut batch, tenant, *key, body.clone());
                *change = Change::Staged(Arc::new(Staged { row: StagedRow::Blob(*key), parts: None }));
            }
            self.leaving_gaps(async {
                db.run(&mut batch).await?;
                db.commit().await
            })
            .await?;
        }
        Ok(changes)
    }

    async fn stored_bytes(&self, tenant: TenantId) -> Result<u64> {
        let sql = "SELECT greatest(sum(bytes), 0)::bigint FROM stored WHERE tenant = $1";
        let rows = self.reader().await?.query(sql, values![tenant.0]).await?;
        Ok(rows.first().map_or(0, |row| row.get::<_, i64>(0).cast_unsigned()))
    }

    async fn held_blobs(&self, tenant: TenantId) -> Result<Vec<BlobKey>> {
        let sql = "SELECT key FROM retired WHERE tenant = $1 AND round <> 0";
        let rows = self.query_connection().await?.query(sql, values![tenant.0]).await?;
        Ok(rows.iter().filter_map(|row| blob_key(row.get(0))).collect())
    }

    /// No lane holds the round 0, so the next sweeps delete them.
    async fn release_blobs(&self, tenant: TenantId, keys: Vec<BlobKey>) -> Result<()> {
        let sql = "
            UPDATE retired SET round = 0 WHERE ctid = ANY (ARRAY (
                SELECT ctid FROM retired WHERE tenant = $1 AND key = ANY ($2) AND round IS NOT NULL FOR UPDATE SKIP LOCKED))";
        let names = Vec::from_iter(keys.into_iter().map(blob_name));
        self.bulk_connection().await?.query(sql, values![tenant.0, names]).await.map(drop)
    }
}
