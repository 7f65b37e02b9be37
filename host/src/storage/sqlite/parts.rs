//! Large documents and blobs. One commit of many megabytes would hold up every tenant's events, so their bodies are
//! written ahead, a part at a time.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use async_trait::async_trait;
use bytes::Bytes;
use rusqlite::{OptionalExtension, params};
use tokio_util::sync::CancellationToken;

use super::{
    Sqlite, blobs,
    db::{Context, Db},
    rows::unsigned,
};
use crate::{
    id::TenantId,
    storage::{
        BlobKey, Change, Document, Result, Space, Staged,
        format::{
            blob_name,
            catalog::{blob_crc, document_crc},
        },
        queue::{ROW_BYTES, Weight},
        space::{Parts, STAGED_FROM_BYTES, StagedRow},
    },
};

const PART_BYTES: usize = 256 << 10;
/// A smaller body stays in its change, since writing it takes no longer than writing a reference to parts.
const STAGED_BODY_BYTES: usize = 1024;
const CLEARED_BYTES_PER_SWEEP: usize = 2 << 20;

struct Part {
    id: i64,
    number: i64,
    body: Bytes,
}

#[async_trait]
impl Space for Sqlite {
    async fn stage(&self, tenant: TenantId, changes: Vec<Change>) -> Result<Vec<Change>> {
        if changes.iter().map(Change::body_len).sum::<usize>() < STAGED_FROM_BYTES {
            return Ok(changes);
        }
        let mut parts = Vec::new();
        let context = Arc::clone(&self.context);
        let cut = move || {
            let changes: Vec<_> =
                changes.into_iter().map(|change| take_apart(&context, tenant, change, &mut parts)).collect();
            (changes, parts)
        };
        let (changes, parts) = tokio::task::spawn_blocking(cut).await?;

        let mut parts = parts.into_iter().peekable();
        while parts.peek().is_some() {
            self.writer.check_room()?;
            let mut some = Vec::new();
            let mut bytes = 0;
            while bytes < PART_BYTES
                && let Some(part) = parts.next()
            {
                bytes += part.body.len() + ROW_BYTES;
                some.push(part);
            }
            let weight = Weight::of_catalog(tenant, bytes);
            self.writer.write(weight, move |txn| some.iter().try_for_each(|part| put(txn.db, tenant, part))).await?;
        }
        Ok(changes)
    }

    async fn stored_bytes(&self, tenant: TenantId) -> Result<u64> {
        let read = move |db: &Db| {
            let mut query = db.prepare_cached("SELECT max(bytes, 0) FROM stored WHERE tenant = ?")?;
            query.query_row([tenant], |row| unsigned(row, 0)).optional().map(Option::unwrap_or_default)
        };
        self.readers.read(read).await
    }

    async fn held_blobs(&self, tenant: TenantId) -> Result<Vec<BlobKey>> {
        self.query_pool.read(move |db| blobs::held(db, tenant)).await
    }

    async fn release_blobs(&self, tenant: TenantId, keys: Vec<BlobKey>) -> Result<()> {
        let weight = Weight::of(tenant, ROW_BYTES * keys.len());
        self.writer.write(weight, move |txn| keys.iter().try_for_each(|key| blobs::release(txn.db, tenant, *key))).await
    }
}

/// Adds the parts of a large body to `parts`, and returns the change that names them.
fn take_apart(context: &Context, tenant: TenantId, change: Change, parts: &mut Vec<Part>) -> Change {
    let (row, crc, body) = match change {
        Change::Put(Document { kind, name, body }) if body.len() >= STAGED_BODY_BYTES => {
            let crc = document_crc(tenant, kind.as_bytes(), name.as_bytes(), body.as_bytes());
            (StagedRow::Document { kind, name }, crc, Bytes::from(body))
        }
        Change::PutBlob(key, body) if body.len() >= STAGED_BODY_BYTES => {
            (StagedRow::Blob(key), blob_crc(tenant, blob_name(key).as_bytes(), &body), body)
        }
        other => return other,
    };
    let id = context.last_parts_id.fetch_add(1, Relaxed) + 1;
    parts.extend((0..).zip(body.chunks(PART_BYTES)).map(|(number, part)| Part {
        id,
        number,
        body: body.slice_ref(part),
    }));
    let unwanted = CancellationToken::new();
    context.staged_parts.lock().insert(id, unwanted.clone());
    Change::Staged(Arc::new(Staged { row, parts: Some(Parts { id, crc, _wanted: unwanted.drop_guard() }) }))
}

fn put(db: &Db, tenant: TenantId, Part { id, number, body }: &Part) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO loose_parts VALUES (?)")?.execute([id])?;
    db.prepare_cached("INSERT INTO parts VALUES (?, ?, ?, ?)")?
        .execute(params![id, number, tenant, &body[..]])
        .map(drop)
}

/// The highest id that any parts have.
pub fn last_id(db: &rusqlite::Connection) -> rusqlite::Result<i64> {
    let sql = "SELECT max(coalesce((SELECT max(id) FROM parts), 0), coalesce((SELECT max(id) FROM loose_parts), 0))";
    db.query_row(sql, [], |row| row.get(0))
}

/// Deletes some of the parts that no row names, and that no change is about to.
pub fn clear_some(db: &Db) -> rusqlite::Result<()> {
    let mut staged = db.context.staged_parts.lock();
    staged.retain(|_, unwanted| !unwanted.is_cancelled());
    let mut loose = db.prepare_cached("SELECT id FROM loose_parts")?;
    let is_unwanted = |id: &rusqlite::Result<i64>| !id.as_ref().is_ok_and(|id| staged.contains_key(id));
    let ids: Vec<i64> =
        loose.query_map([], |row| row.get(0))?.filter(is_unwanted).take(500).collect::<Result<_, _>>()?;
    drop(staged);

    let mut delete = db.prepare_cached(
        "DELETE FROM parts WHERE rowid = (SELECT rowid FROM parts WHERE id = ? LIMIT 1) RETURNING octet_length(body)",
    )?;
    let mut bytes = 0;
    for id in ids {
        while let Some(deleted) = delete.query_row([id], |row| unsigned(row, 0)).optional()? {
            bytes += deleted as usize;
            if bytes >= CLEARED_BYTES_PER_SWEEP {
                return Ok(());
            }
        }
        db.prepare_cached("DELETE FROM loose_parts WHERE id = ?")?.execute([id])?;
    }
    Ok(())
}
