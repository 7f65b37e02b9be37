//! Looking for damage in every row that has a checksum, and setting it aside.

use std::collections::{BTreeSet, HashMap};

use rusqlite::{Result, Row as Columns, params};

use super::{
    blobs, catalog,
    db::Db,
    dead_letters::{self, COLUMNS, LetterRow},
    journal, outbox,
    rows::{bytes, is_damage, number, text},
    salvage,
    segments::{self, SegmentCache},
    transaction::Txn,
};
use crate::{
    api::Name,
    id::TenantId,
    storage::{
        Damage, LaneKey,
        damage::{Finding, Row},
        format::{
            SegmentId, attempt_log,
            catalog::SET_ASIDE,
            letter::Letter,
            packed::{self, ANYONE},
            record::first_position,
            salvage::Obstacle,
        },
    },
};

pub struct Report {
    pub findings: BTreeSet<Finding>,
    names: HashMap<TenantId, String>,
    /// What SQLite says of its own pages, if they are in disorder.
    pub disorder: Option<String>,
}

impl Report {
    pub fn shown(&self) -> Vec<Damage> {
        self.compared_with(self)
    }

    /// What a `later` scan no longer finds has been repaired.
    pub fn compared_with(&self, later: &Self) -> Vec<Damage> {
        let rows = self.findings.union(&later.findings).map(|it| it.shown(&self.names, !later.findings.contains(it)));
        let pages = self.disorder.as_ref().map(|verdict| Damage {
            tenant: None,
            what: format!("the pages of the file ({verdict})"),
            repaired: later.disorder.is_none(),
        });
        rows.chain(pages).collect()
    }
}

pub fn scan(db: &Db) -> Result<Report> {
    let _snapshot = db.unchecked_transaction()?;
    let mut report = Report { findings: BTreeSet::new(), names: HashMap::new(), disorder: disorder(db)? };
    let scans: [fn(&Db, &mut Report) -> Result<()>; 5] = [names, log, journals, backlogs, plain_rows];
    for scan in scans {
        match scan(db, &mut report) {
            Err(error) if is_damage(&error) => drop(report.disorder.get_or_insert(error.to_string())),
            other => other?,
        }
    }
    Ok(report)
}

fn disorder(db: &Db) -> Result<Option<String>> {
    match db.query_row("PRAGMA integrity_check(1)", [], |row| Ok(text(row, 0))) {
        Ok(verdict) => Ok((verdict != "ok").then(|| verdict.lines().last().unwrap_or_default().to_owned())),
        Err(error) if is_damage(&error) => Ok(Some(error.to_string())),
        Err(error) => Err(error),
    }
}

fn each_row(db: &Db, sql: &str, mut visit: impl FnMut(&Columns<'_>) -> Result<()>) -> Result<()> {
    db.prepare(sql)?.query_map([], |row| visit(row))?.collect()
}

/// Adds the rows that `judge` finds damaged. Their last column is the tenant.
fn find(
    db: &Db,
    report: &mut Report,
    sql: &str,
    mut judge: impl FnMut(TenantId, &Columns<'_>) -> Result<Option<Row>>,
) -> Result<()> {
    each_row(db, sql, |columns| {
        let tenant = TenantId(number(columns, columns.as_ref().column_count() - 1));
        report.findings.extend(judge(tenant, columns)?.map(|row| Finding { tenant, row }));
        Ok(())
    })
}

fn names(db: &Db, report: &mut Report) -> Result<()> {
    each_row(db, "SELECT id, name FROM tenants", |row| {
        report.names.insert(TenantId(number(row, 0)), text(row, 1));
        Ok(())
    })
}

/// The damaged rows of the log that a flush has removed.
pub fn lost_commits(db: &Db) -> Result<Vec<Finding>> {
    let lost = |row: &Columns<'_>| Ok(Finding { tenant: TenantId::OPERATOR, row: Row::Log(number(row, 0)) });
    db.prepare("SELECT after_event FROM damaged_log")?.query_map([], lost)?.collect()
}

fn log(db: &Db, report: &mut Report) -> Result<()> {
    report.findings.extend(lost_commits(db)?);
    find(db, report, "SELECT packed, last_event, 0 FROM log, progress", |_, row| {
        Ok(packed::expand(ANYONE, bytes(row, 0)).is_err().then(|| Row::Log(number(row, 1))))
    })
}

fn journals(db: &Db, report: &mut Report) -> Result<()> {
    find(db, report, "SELECT run, tenant FROM journal WHERE tenant NOT IN remains", |tenant, row| {
        let segment = number(row, 0);
        Ok(segments::expand(db, tenant, segment)?.is_none().then_some(Row::Segment(segment)))
    })?;
    let outcomes = "SELECT packed, first, tenant FROM journal JOIN endings USING (run) WHERE tenant NOT IN remains";
    find(db, report, outcomes, |_, row| {
        Ok(attempt_log::ended(bytes(row, 0)).is_err().then(|| Row::Outcomes(number(row, 1))))
    })
}

fn backlogs(db: &Db, report: &mut Report) -> Result<()> {
    let mut events = SegmentCache::default();
    let sql =
        "SELECT o.*, target, tenant FROM lanes CROSS JOIN outbox o ON lane = lanes.id WHERE tenant NOT IN remains";
    find(db, report, sql, |tenant, row| {
        Ok(match outbox::read(row) {
            Err(damaged) => Some(Row::Outbox { target: text(row, 6), last: damaged.last }),
            Ok(chunk) => {
                let segment = events.segment(db, tenant, chunk.segment)?;
                let is_whole =
                    segment.is_some_and(|segment| chunk.entries.iter().all(|it| segment.event_of(it.position).is_ok()));
                (!is_whole).then_some(Row::Segment(chunk.segment))
            }
        })
    })
}

/// The rows that have their checksum in a column.
fn plain_rows(db: &Db, report: &mut Report) -> Result<()> {
    let of_living = format!("WHERE tenant NOT IN remains AND crc IS NOT {SET_ASIDE}");
    find(
        db,
        report,
        &format!("SELECT tenant, kind, name, body, crc, tenant FROM whole_documents {of_living}"),
        |_, row| Ok((!catalog::is_sound(row)).then(|| Row::Document { kind: text(row, 1), name: text(row, 2) })),
    )?;
    find(db, report, &format!("SELECT {COLUMNS}, tenant FROM dead_letters {of_living}"), |tenant, row| {
        Ok((!dead_letters::letter(row).is_sound(tenant, number(row, 9))).then(|| Row::DeadLetter(number(row, 10))))
    })?;
    find(db, report, &format!("SELECT tenant, key, body, crc, tenant FROM whole_blobs {of_living}"), |_, row| {
        Ok((!blobs::is_sound(row)).then(|| Row::Blob(text(row, 1))))
    })
}

pub fn repair(txn: &mut Txn<'_>, &Finding { tenant, ref row }: &Finding) -> Result<()> {
    let db = txn.db;
    let execute = |sql: &str, values: &[&dyn rusqlite::ToSql]| db.execute(sql, values).map(drop);
    match row {
        Row::Intake(_) => Ok(()),
        Row::Log(after_event) => execute("DELETE FROM damaged_log WHERE after_event = ?", params![after_event]),
        Row::Outbox { target, .. } => match Name::reference(target) {
            Ok(target) => salvage::clear(txn, &LaneKey { tenant, target }, &Obstacle::Row),
            Err(_) => Ok(()),
        },
        Row::Segment(segment) => empty_segment(txn, tenant, *segment),
        // The row stays, since the journal is charged for it.
        Row::Outcomes(first) => execute(
            "UPDATE endings SET packed = ? WHERE first = ? AND run IN (SELECT run FROM journal WHERE tenant = ?)",
            params![packed::compress(ANYONE, &[]), first, tenant],
        ),
        Row::DeadLetter(id) => {
            let Some(LetterRow { letter, .. }) = dead_letters::get(db, tenant, *id)? else { return Ok(()) };
            let Letter { target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event } = &letter;
            execute(
                "UPDATE dead_letters SET rule = ?, target = ?, source = ?, delivery_id = ?, accepted_at = ?, failed_at = ?,
                     object = ?, origin = ?, cause = ?, event = ?, crc = ? WHERE tenant = ? AND id = ?",
                params![letter.rule(), target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event, letter.crc(tenant), tenant, id],
            )
        }
        Row::Blob(key) => {
            execute("UPDATE blobs SET crc = ? WHERE tenant = ? AND key = ?", params![SET_ASIDE, tenant, key])
        }
        Row::Document { kind, name } => execute(
            "UPDATE documents SET crc = ? WHERE tenant = ? AND kind = ? AND name = ?",
            params![SET_ASIDE, tenant, kind, name],
        ),
    }
}

/// Turns the entries that cannot be read from a segment into dead letters. If the segment is damaged, the journal gets an
/// empty one in its place.
fn empty_segment(txn: &mut Txn<'_>, tenant: TenantId, segment: SegmentId) -> Result<()> {
    let db = txn.db;
    let events = segments::expand(db, tenant, segment)?;
    let mut query = db.prepare(
        "SELECT o.*, target FROM lanes CROSS JOIN outbox o ON lane = lanes.id WHERE tenant = ? AND o.last >= ? AND run = ?",
    )?;
    let rows = query
        .query_map(params![tenant, first_position(segment), segment], |row| Ok((outbox::read(row), row.get(6)?)))?;
    for (chunk, target) in rows.collect::<Result<Vec<_>>>()? {
        let Ok(chunk) = chunk else { continue };
        salvage::clear(txn, &LaneKey { tenant, target }, &Obstacle::in_segment(&chunk, events.as_ref()))?;
    }
    if events.is_none() && journal::kind_of(db, tenant, segment)?.is_some() {
        segments::touch(db, segment, || {
            segments::put(db, tenant, segment, segment, 0, &packed::compress(tenant, &[]))
        })?;
    }
    Ok(())
}
