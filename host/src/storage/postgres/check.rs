//! Looking for damage in every row that has a checksum, and setting it aside. Other nodes may be running.

use std::collections::{BTreeSet, HashMap};

use tokio_postgres::{Client, Row as Columns};

use super::{
    Node,
    catalog::{self, DocumentRow},
    columns::{chunk_at, key_of, text},
    connection::values,
    dead_letters::{self, letter_columns},
    history,
    parameters::SegmentKey,
    scan::{BLOB_ROWS, EVENT_ROWS, Scan},
};
use crate::{
    api::Name,
    id::TenantId,
    storage::{
        Damage, LaneKey, Result,
        damage::{Finding, Row},
        format::{
            SegmentId, appends, attempt_log,
            catalog::{SET_ASIDE, blob_crc},
            packed::{self, ANYONE},
            record::first_position,
            salvage::Obstacle,
            segment::Segment,
        },
    },
};

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_seqscan = on";

/// A query whose rows have a column `tenant`, how many to fetch at once, and what is damaged in one, if anything.
type Search = (&'static str, usize, fn(TenantId, &Columns) -> Option<Row>);

const SEARCHES: [Search; 7] = [
    ("SELECT tenant, number, packed FROM intake", EVENT_ROWS, |tenant, row| {
        appends::unpack(tenant, row.get(2)).is_err().then(|| Row::Intake(row.get(1)))
    }),
    ("SELECT tenant, run, packed FROM runs", EVENT_ROWS, |tenant, row| {
        Segment::expand(tenant, row.get(2)).is_err().then(|| Row::Segment(row.get(1)))
    }),
    (
        "SELECT last, run, objects, entries, tenant, target,
                (SELECT packed FROM runs WHERE tenant = o.tenant AND run = o.run) FROM outbox o",
        EVENT_ROWS,
        |tenant, row| {
            let Ok(chunk) = chunk_at(row, 0) else {
                return Some(Row::Outbox { target: text(row, "target"), last: row.get(0) });
            };
            let segment = row.get::<_, Option<&[u8]>>(6).and_then(|packed| Segment::expand(tenant, packed).ok());
            let is_whole =
                segment.is_some_and(|segment| chunk.entries.iter().all(|it| segment.event_of(it.position).is_ok()));
            (!is_whole).then_some(Row::Segment(chunk.segment))
        },
    ),
    ("SELECT tenant, first, packed FROM endings", EVENT_ROWS, |_, row| {
        attempt_log::ended(row.get(2)).is_err().then(|| Row::Outcomes(row.get(1)))
    }),
    (concat!("SELECT tenant, ", letter_columns!(), " FROM dead_letters"), EVENT_ROWS, |tenant, row| {
        (!dead_letters::letter(row).is_sound(tenant, row.get("crc"))).then(|| Row::DeadLetter(row.get("id")))
    }),
    ("SELECT * FROM blobs", BLOB_ROWS, |tenant, row| {
        let key = text(row, "key");
        let is_known = [SET_ASIDE, blob_crc(tenant, key.as_bytes(), row.get("body"))].contains(&row.get("crc"));
        (!is_known).then_some(Row::Blob(key))
    }),
    ("SELECT * FROM documents", EVENT_ROWS, |_, row| {
        let DocumentRow { document, is_sound, .. } = catalog::read(row);
        let is_known = is_sound || row.get::<_, i64>("crc") == SET_ASIDE;
        (!is_known).then_some(Row::Document { kind: document.kind, name: document.name })
    }),
];

/// The findings, and the names of the tenants.
async fn scan(client: &Client) -> Result<(BTreeSet<Finding>, HashMap<TenantId, String>)> {
    client.batch_execute(BEGIN).await?;
    let tenants = client.query("SELECT tenant, name FROM tenants", &[]).await?;
    let names = HashMap::from_iter(tenants.iter().map(|row| (TenantId(row.get(0)), text(row, "name"))));
    let mut findings = BTreeSet::new();
    for (select, rows_at_once, judge) in SEARCHES {
        let scan = Scan::open(client, select, rows_at_once).await?;
        while let Some(rows) = scan.next().await? {
            for columns in &rows {
                let tenant = TenantId(columns.get("tenant"));
                // What a deleted tenant has left is on its way out.
                if names.contains_key(&tenant) {
                    findings.extend(judge(tenant, columns).map(|row| Finding { tenant, row }));
                }
            }
        }
    }
    client.batch_execute("COMMIT").await?;
    Ok((findings, names))
}

impl Node {
    pub(super) async fn check(&self, repair: bool) -> Result<Vec<Damage>> {
        let db = self.connect().await?;
        let (findings, names) = scan(&db.client).await?;
        let mut left = findings.clone();
        if repair && !findings.is_empty() {
            for finding in &findings {
                self.repair(finding).await?;
            }
            (left, _) = scan(&db.client).await?;
        }
        Ok(findings.union(&left).map(|finding| finding.shown(&names, !left.contains(finding))).collect())
    }

    async fn repair(&self, finding: &Finding) -> Result<()> {
        let tenant = finding.tenant;
        let (sql, values) = match finding.row.clone() {
            Row::Log(_) => return Ok(()),
            Row::Intake(_) => return self.flush(tenant).await,
            Row::Outbox { target, .. } => {
                let Ok(target) = Name::reference(&target) else { return Ok(()) };
                return self.clear(&LaneKey { tenant, target }, Obstacle::Row).await;
            }
            Row::Segment(segment) => return self.empty_segment(tenant, segment).await,
            Row::DeadLetter(id) => return dead_letters::repair(&*self.editors.get(self).await?, tenant, id).await,
            // The row stays, since the journal is charged for it.
            Row::Outcomes(first) => (
                "UPDATE endings SET packed = $3 WHERE tenant = $1 AND first = $2",
                values![tenant.0, first, packed::compress(ANYONE, &[])],
            ),
            // A row that has been saved again since the scan is sound, and stays so.
            Row::Blob(key) => {
                let db = self.editors.get(self).await?;
                let find = "SELECT body, crc FROM blobs WHERE tenant = $1 AND key = $2 FOR UPDATE";
                let [rows] = db.last(db.begin().add(find, values![tenant.0, key.clone()])).await?;
                if rows.iter().any(|row| blob_crc(tenant, key.as_bytes(), row.get(0)) != row.get::<_, i64>(1)) {
                    let mark = "UPDATE blobs SET crc = $3 WHERE tenant = $1 AND key = $2";
                    db.query(mark, values![tenant.0, key, SET_ASIDE]).await?;
                }
                return db.commit().await;
            }
            Row::Document { kind, name } => {
                let db = self.editors.get(self).await?;
                let find = "SELECT * FROM documents WHERE tenant = $1 AND kind = $2 AND name = $3 FOR UPDATE";
                let [rows] = db.last(db.begin().add(find, values![tenant.0, kind.clone(), name.clone()])).await?;
                if rows.iter().any(|row| !catalog::read(row).is_sound) {
                    let mark = "UPDATE documents SET crc = $4 WHERE tenant = $1 AND kind = $2 AND name = $3";
                    db.query(mark, values![tenant.0, kind, name, SET_ASIDE]).await?;
                }
                return db.commit().await;
            }
        };
        self.editors.get(self).await?.query(sql, values).await.map(drop)
    }

    /// Turns the entries that cannot be read from a segment into dead letters. If the segment is damaged, the journal gets an
    /// empty one in its place.
    async fn empty_segment(&self, tenant: TenantId, segment: SegmentId) -> Result<()> {
        let db = self.editors.get(self).await?;
        let key = SegmentKey { tenant: tenant.0, segment };
        let events = history::load(&db, &[key]).await?.remove(&key);
        let waiting = "SELECT tenant, target, last, run, objects, entries FROM outbox WHERE tenant = $1 AND last >= $2 AND run = $3";
        for row in db.query(waiting, values![tenant.0, first_position(segment), segment]).await? {
            let Ok(chunk) = chunk_at(&row, 2) else { continue };
            self.clear(&key_of(&row)?, Obstacle::in_segment(&chunk, events.as_ref())).await?;
        }
        if events.is_none() {
            let empty = "UPDATE runs SET events = 0, packed = $3 WHERE tenant = $1 AND run = $2";
            let mut batch = db.begin();
            batch
                .add(catalog::LOCK, values![tenant.0])
                .add(empty, values![tenant.0, segment, packed::compress(tenant, &[])]);
            db.run(&mut batch).await?;
            db.commit().await?;
        }
        Ok(())
    }
}
