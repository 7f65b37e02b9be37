//! Modules and revisions, and deleting those that nothing can need any more.
//!
//! An event that was matched just before a blob was retired may still be on its way to the outbox. So a retired blob
//! first sits out a whole round of grace, timed by the sweeper's monotonic clock. The lanes that have entries at the end
//! of that round then hold it, each until those entries have gone. Any tenant's lanes may hold the operator's blobs.

use bytes::Bytes;

use super::{
    connection::{Batch, Connection, values},
    session::random_id,
};
use crate::{
    id::TenantId,
    storage::{
        BlobKey, Result,
        damage::Row,
        format::{
            blob_name,
            catalog::{SET_ASIDE, blob_crc},
        },
    },
};

/// Ends the round `$1` and begins the round `$2`. Another sweeper's marks are replaced, which only delays those blobs.
const NEXT_ROUND: &str = "
    WITH next AS (
        UPDATE retired SET mark = $2, round = CASE WHEN mark = $1 THEN $2::bigint END
        WHERE ctid = ANY (ARRAY (SELECT ctid FROM retired WHERE round IS NULL FOR UPDATE SKIP LOCKED))
        RETURNING tenant, round),
    due AS MATERIALIZED (SELECT ARRAY (SELECT DISTINCT tenant FROM next WHERE round IS NOT NULL) AS tenants)
    INSERT INTO holds SELECT $2, tenant, target, last FROM due, lanes
    WHERE entries > 0 AND (tenant = ANY (tenants) OR 0 = ANY (tenants))";

macro_rules! release_holds {
    ($whose:literal) => {
        concat!(
            "DELETE FROM holds h WHERE ",
            $whose,
            " AND (SELECT last <= h.last FROM outbox WHERE tenant = h.tenant AND target = h.target ORDER BY last LIMIT 1)
                  IS NOT TRUE"
        )
    };
}

const COLLECT: &str = "
    WITH free AS (
        DELETE FROM retired WHERE ctid = ANY (ARRAY (
            SELECT ctid FROM retired r WHERE tenant = ANY ($1) AND round IS NOT NULL AND CASE
                WHEN tenant = 0 THEN NOT EXISTS (SELECT FROM holds WHERE round = r.round)
                ELSE NOT EXISTS (SELECT FROM holds WHERE round = r.round AND tenant = r.tenant) END
            LIMIT 1000 FOR UPDATE SKIP LOCKED))
        RETURNING tenant, key)
    DELETE FROM blobs WHERE ctid = ANY (ARRAY (
        SELECT (SELECT ctid FROM blobs WHERE tenant = free.tenant AND key = free.key) FROM free))";

pub async fn get(db: &Connection, tenant: TenantId, key: BlobKey) -> Result<Option<Vec<u8>>> {
    let sql = "SELECT body, crc FROM blobs
               WHERE tenant = $1 AND key = $2 AND NOT EXISTS (SELECT FROM remains WHERE tenant = $1)";
    let name = blob_name(key);
    let Some(row) = db.query(sql, values![tenant.0, name.clone()]).await?.pop() else { return Ok(None) };
    let body: Vec<u8> = row.get("body");
    let crc: i64 = row.get("crc");
    if crc == blob_crc(tenant, name.as_bytes(), &body) {
        return Ok(Some(body));
    }
    if crc != SET_ASIDE {
        db.damage.note(tenant, Row::Blob(name));
    }
    Ok(None)
}

/// It replaces the body too, so that uploading a module again repairs it.
pub fn put(batch: &mut Batch, tenant: TenantId, key: BlobKey, body: Bytes) {
    let name = blob_name(key);
    let crc = blob_crc(tenant, name.as_bytes(), &body);
    // First, so that it waits for a sweeper that is deleting the blob.
    keep(batch, tenant, key);
    let sql = "INSERT INTO blobs VALUES ($1, $2, $3, $4) ON CONFLICT (tenant, key) DO UPDATE SET body = $3, crc = $4";
    batch.add(sql, values![tenant.0, name, Vec::from(body), crc]);
}

/// Writes a blob as a retired one, unless it is live already. So it goes again if [`keep`] never follows.
pub fn stage(batch: &mut Batch, tenant: TenantId, key: BlobKey, body: Bytes) {
    let name = blob_name(key);
    let crc = blob_crc(tenant, name.as_bytes(), &body);
    // First, so that it waits for a sweeper that is deleting the blob.
    let start_grace_anew = "UPDATE retired SET mark = NULL, round = NULL WHERE tenant = $1 AND key = $2";
    let retire_if_new = "
        INSERT INTO retired SELECT tenant, $2 FROM tenants
        WHERE tenant = $1 AND NOT EXISTS (SELECT FROM blobs WHERE tenant = $1 AND key = $2)
        ON CONFLICT DO NOTHING";
    batch.add(start_grace_anew, values![tenant.0, name.clone()]).add(retire_if_new, values![tenant.0, name.clone()]);
    // Nothing would delete it if its tenant has gone meanwhile.
    let upsert = "
        INSERT INTO blobs SELECT tenant, $2, $3, $4 FROM tenants WHERE tenant = $1
        ON CONFLICT (tenant, key) DO UPDATE SET body = $3, crc = $4";
    batch.add(upsert, values![tenant.0, name, Vec::from(body), crc]);
}

/// Makes a blob live.
pub fn keep(batch: &mut Batch, tenant: TenantId, key: BlobKey) {
    batch.add("DELETE FROM retired WHERE tenant = $1 AND key = $2", values![tenant.0, blob_name(key)]);
}

pub fn retire(batch: &mut Batch, tenant: TenantId, key: BlobKey) {
    let sql = "INSERT INTO retired VALUES ($1, $2) ON CONFLICT (tenant, key) DO UPDATE SET mark = NULL, round = NULL";
    batch.add(sql, values![tenant.0, blob_name(key)]);
}

/// Ends this sweeper's round `ending`, if it has one, and returns the round that begins.
pub async fn next_round(db: &Connection, ending: Option<i64>) -> Result<i64> {
    let round = random_id();
    // A deleted tenant is no longer visited, so its holds go here.
    let mut batch = Batch::default();
    db.run(batch.add(release_holds!("true"), values![]).add(NEXT_ROUND, values![ending, round])).await?;
    Ok(round)
}

/// Deletes some blobs of these tenants that no lane holds.
pub fn collect(batch: &mut Batch, tenants: &[i64]) {
    batch.add(release_holds!("tenant = ANY ($1)"), values![tenants.to_vec()]).add(COLLECT, values![tenants.to_vec()]);
}
