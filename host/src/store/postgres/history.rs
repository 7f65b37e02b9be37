//! Reading a tenant's journal, backwards for a search and forwards for a listener, and its trails.

use std::collections::BTreeMap;

use tokio_postgres::Row;

use super::connection::{Batch, Connection, values};
use crate::{
    model::TenantId,
    store::{
        Followed, Journalled, Page, Result, Trail,
        format::{Damaged, Filling, record::first_position, run::Run, signed, trail},
    },
};

/// Bounds the memory of expanded runs.
pub const RUNS_AT_ONCE: usize = 64;

/// A column with `packed`, or null once the rows before it in `$order` have filled a page.
macro_rules! packed_within_a_page {
    ($order:literal) => {
        concat!(
            "CASE WHEN sum(octet_length(packed)) OVER (ORDER BY ",
            $order,
            ") - octet_length(packed) < 1048576 THEN packed END"
        )
    };
}
pub(super) use packed_within_a_page;

const BEFORE: &str = concat!(
    "SELECT run, ", packed_within_a_page!("run DESC"), " FROM (
        SELECT run, packed FROM runs WHERE tenant = $1 AND run > (SELECT trimmed_to FROM tenants WHERE tenant = $1) AND run < $2
        ORDER BY run DESC LIMIT $3) r
     ORDER BY run DESC"
);

const AFTER: &str = concat!(
    "SELECT last, ",
    packed_within_a_page!("run"),
    " FROM (
        SELECT run, last, packed FROM runs WHERE tenant = $1 AND last > $2 AND run >= (
            SELECT greatest(trimmed_to + 1, (
                SELECT run FROM runs WHERE tenant = $1 AND run <= $2 AND run > trimmed_to ORDER BY run DESC LIMIT 1))
            FROM tenants WHERE tenant = $1)
        ORDER BY run LIMIT $3) r
     ORDER BY run"
);

const BOUNDS: &str = "SELECT trimmed_to, last_event FROM tenants WHERE tenant = $1";

/// How many rows to ask for, when each holds anything from one item to a hundred.
pub struct Appetite {
    pub rows: i64,
    limit: usize,
    had: usize,
}

impl Appetite {
    pub fn up_to(limit: usize) -> Self {
        Self { rows: 8, limit, had: 0 }
    }

    /// Takes the last answer, whose last column is from [`packed_within_a_page`], and says whether more may follow.
    pub fn after(&mut self, answer: &[Row], items: usize) -> bool {
        let is_cut = answer.last().is_some_and(|row| row.get::<_, Option<&[u8]>>(row.len() - 1).is_none());
        let goes_on = is_cut || answer.len() as i64 == self.rows;
        let per_row = ((items - self.had) / answer.len().max(1)).max(1);
        (self.rows, self.had) = (((self.limit - items) / per_row).min(1000) as i64 + 2, items);
        goes_on
    }
}

pub async fn before(db: &Connection, tenant: TenantId, before: u64, limit: usize) -> Result<Page<Journalled>> {
    let (mut filling, mut appetite, mut before) = (Filling::up_to(limit), Appetite::up_to(limit), signed(before));
    loop {
        let rows = db.query(BEFORE, values![tenant.0, before, appetite.rows]).await?;
        for (run, packed) in rows.iter().map_while(|row| Some((row.get(0), row.get::<_, Option<&[u8]>>(1)?))) {
            if !fill(&mut filling, Run::expand(packed)?.journalled(0..before).rev())? {
                return Ok(filling.page);
            }
            before = run;
        }
        if !appetite.after(&rows, filling.page.items.len()) {
            return Ok(filling.page);
        }
    }
}

/// Says whether all had room.
fn fill(filling: &mut Filling<Journalled>, events: impl Iterator<Item = Result<Journalled, Damaged>>) -> Result<bool> {
    for event in events {
        let event = event?;
        let size = event.size();
        if !filling.take(event, size) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub async fn after(db: &Connection, tenant: TenantId, cursor: Option<u64>, limit: usize) -> Result<Followed> {
    let (mut filling, mut appetite) = (Filling::up_to(limit), Appetite::up_to(limit));
    let mut seen = cursor.map_or(i64::MAX, signed);
    // The bounds are read after the runs, so that no gap is missed.
    let bounds = 'reading: loop {
        let mut batch = Batch::default();
        let [rows, bounds] =
            db.last(batch.add(AFTER, values![tenant.0, seen, appetite.rows]).add(BOUNDS, values![tenant.0])).await?;
        for (last, packed) in rows.iter().map_while(|row| Some((row.get(0), row.get::<_, Option<&[u8]>>(1)?))) {
            if !fill(&mut filling, Run::expand(packed)?.journalled(seen + 1..i64::MAX))? {
                break 'reading bounds;
            }
            seen = last;
        }
        if !appetite.after(&rows, filling.page.items.len()) {
            break bounds;
        }
    };
    let [trimmed_to, newest] = [0, 1].map(|at| bounds.first().map_or(0, |row| row.get::<_, i64>(at).cast_unsigned()));
    let (page, cursor) = (filling.page, cursor.unwrap_or(newest));
    let next = page.items.last().map_or(cursor.clamp(trimmed_to, newest), |last| last.id);
    Ok(Followed { page, cursor: next, gap: !(trimmed_to..=newest).contains(&cursor) })
}

pub async fn trails(db: &Connection, tenant: TenantId, event: u64, routes: usize) -> Result<Vec<Trail>> {
    let attempts = "SELECT position, count, notes FROM attempts WHERE tenant = $1 AND position >= $2 AND position < $3";
    let endings = "
        SELECT packed FROM endings WHERE tenant = $1 AND last >= $2 AND first < $3
            AND first >= (SELECT run << 16 FROM runs WHERE tenant = $1 AND run <= $2 >> 16 ORDER BY run DESC LIMIT 1)";
    let first = first_position(signed(event));
    let span = || values![tenant.0, first, first + routes as i64];
    // Endings first, so that an ending never comes without the attempts before it.
    let [endings, attempts] = db.last(Batch::default().add(endings, span()).add(attempts, span())).await?;

    let mut trails = Vec::from_iter(std::iter::repeat_with(Trail::default).take(routes));
    for row in attempts {
        let count = row.get::<_, i64>(1).cast_unsigned();
        trails[(row.get::<_, i64>(0) - first) as usize] = Trail { count, notes: row.get(2) };
    }
    endings.iter().try_for_each(|row| trail::add_endings(&mut trails, first, row.get(0)))?;
    Ok(trails)
}

/// By tenant and id.
pub async fn load(db: &Connection, runs: &[(i64, i64)]) -> Result<BTreeMap<(i64, i64), Result<Run, Damaged>>> {
    let sql = "SELECT g.tenant, g.run, r.packed FROM unnest($1::bigint[], $2::bigint[]) AS g (tenant, run),
               LATERAL (SELECT packed FROM runs WHERE tenant = g.tenant AND run = g.run LIMIT 1) r";
    let rows = db.query_each(sql, runs.to_vec()).await?;
    Ok(rows.iter().map(|row| ((row.get(0), row.get(1)), Run::expand(row.get(2)))).collect())
}
