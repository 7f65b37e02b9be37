//! The end of a commit: what has changed in the books, as rows, with one statement for each table.
//!
//! A row is deleted by its `ctid`, from a lateral probe of the index. A join could scan the table instead.

use std::collections::BTreeMap;

use super::{
    books::{Account, Books, Lane},
    connection::{Batch, Connection},
    dead_letters::Changes,
    trim,
};
use crate::{
    api::Usage,
    id::TenantId,
    storage::{
        Fed, LaneKey, Result, StoreError,
        format::{
            hour_of,
            record::first_position,
            run::{self, Charge, Kind, Packed, Tally},
            signed,
            slice::{Columns, Slice},
            trail::{self, MAX_ATTEMPT_BYTES},
        },
    },
};

/// Keeps a row within a page.
const ROW_ENTRIES: usize = 128;
/// More is packed off the async threads.
const INLINE_EVENTS: usize = 256;

const RUNS: &str = "
    INSERT INTO runs
    SELECT * FROM unnest(
        $1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bytea[], $8::bigint[])";

pub const SLICES: &str = "
    INSERT INTO outbox
    SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bytea[], $7::bytea[])
    ON CONFLICT (tenant, target, last) DO UPDATE
    SET oldest_at = excluded.oldest_at, objects = excluded.objects, entries = excluded.entries";

const EMPTY_SLICES: &str = "
    DELETE FROM outbox WHERE ctid = ANY (ARRAY (
        SELECT (SELECT ctid FROM outbox WHERE tenant = g.tenant AND target = g.target AND last = g.last)
        FROM unnest($1::bigint[], $2::text[], $3::bigint[]) AS g (tenant, target, last)))";

const LANES: &str = "
    INSERT INTO lanes AS old
    SELECT * FROM unnest(
        $1::bigint[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[], $9::bytea[])
    ON CONFLICT (tenant, target) DO UPDATE
    SET entries = excluded.entries, bytes = excluded.bytes, shed = excluded.shed, last = excluded.last,
        owner = excluded.owner, epoch = excluded.epoch, vitals = coalesce(excluded.vitals, old.vitals)";

const IDLE_LANES: &str = "
    DELETE FROM lanes WHERE ctid = ANY (ARRAY (
        SELECT (SELECT ctid FROM lanes WHERE tenant = g.tenant AND target = g.target)
        FROM unnest($1::bigint[], $2::text[]) AS g (tenant, target)))";

/// An entry can end twice only if damage had hidden its first ending.
const ENDINGS: &str = "
    INSERT INTO endings SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[])
    ON CONFLICT (tenant, first) DO UPDATE SET last = excluded.last, bytes = endings.bytes + excluded.bytes, packed = excluded.packed";

const ATTEMPTS: &str = "
    WITH added AS MATERIALIZED (
        SELECT tenant, position, count, is_copy, CASE
            WHEN (SELECT octet_length(notes) FROM attempts WHERE tenant = g.tenant AND position = g.position) >= most THEN ''
            ELSE notes END AS notes
        FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::text[], $5::bigint[], $6::boolean[])
            AS g (tenant, position, count, notes, most, is_copy)),
    noted AS (
        INSERT INTO attempts AS old SELECT tenant, position, count, notes FROM added
        ON CONFLICT (tenant, position) DO UPDATE SET count = old.count + excluded.count, notes = old.notes || excluded.notes)
    UPDATE tenants t SET (journal_bytes, copy_bytes) = (
        SELECT t.journal_bytes + coalesce(sum(octet_length(notes)) FILTER (WHERE NOT is_copy), 0),
               t.copy_bytes + coalesce(sum(octet_length(notes)) FILTER (WHERE is_copy), 0)
        FROM added WHERE tenant = t.tenant)
    WHERE tenant = ANY ($1)";

const TENANTS: &str = "
    UPDATE tenants t
    SET last_event = g.last_event, journal_bytes = t.journal_bytes + g.originals, copy_bytes = t.copy_bytes + g.copies
    FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[]) AS g (tenant, last_event, originals, copies)
    WHERE t.tenant = g.tenant AND t.tenant = ANY ($1)";

const USAGE: &str = "
    INSERT INTO usage AS old
    SELECT hour, tenant, (SELECT name FROM tenants WHERE tenant = g.tenant), events, deliveries, bytes, fuel
    FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[])
        AS g (hour, tenant, events, deliveries, bytes, fuel)
    ON CONFLICT (hour, tenant) DO UPDATE
    SET events = old.events + excluded.events, deliveries = old.deliveries + excluded.deliveries,
        bytes = old.bytes + excluded.bytes, fuel = old.fuel + excluded.fuel";

const ACTIVITY: &str = "
    INSERT INTO source_activity AS old
    SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[])
    ON CONFLICT (tenant, source) DO UPDATE
    SET last_event_at = greatest(old.last_event_at, excluded.last_event_at), accepted = old.accepted + excluded.accepted,
        invalid = old.invalid + excluded.invalid, unclaimed = old.unclaimed + excluded.unclaimed";

/// Who has got something.
#[derive(Default)]
pub struct News {
    pub lanes: Vec<(LaneKey, Fed)>,
    pub tenants: Vec<TenantId>,
}

/// The parameters of the statements above.
#[derive(Default)]
#[expect(clippy::type_complexity, reason = "each tuple is a table's row")]
struct Rows {
    runs: Vec<(i64, i64, i64, i64, i64, i64, Vec<u8>, i64)>,
    slices: Vec<(i64, String, i64, i64, i64, Vec<u8>, Vec<u8>)>,
    empty_slices: Vec<(i64, String, i64)>,
    lanes: Vec<(i64, String, i64, i64, i64, i64, Option<i64>, Option<i64>, Option<Vec<u8>>)>,
    idle_lanes: Vec<(i64, String)>,
    endings: Vec<(i64, i64, i64, i64, Vec<u8>)>,
    attempts: Vec<(i64, i64, i64, String, i64, bool)>,
    tenants: Vec<(i64, i64, i64, i64)>,
    usage: BTreeMap<(i64, i64), Usage>,
    /// Sorted, since the operator's are under no tenant's lock.
    activity: BTreeMap<(i64, String), [i64; 4]>,
    /// Tenants, each with how many runs may leave its journal.
    trims: Vec<(i64, i64)>,
    /// Runs outside the journal that are needed less than before.
    released: Vec<(i64, i64)>,
    news: News,
}

impl Books {
    /// All but the commit.
    pub async fn write(mut self, db: &Connection) -> Result<News> {
        let letters = Changes::gather(db, &mut self).await?;
        let rows = if self.accounts.values().map(|account| account.events.len()).sum::<usize>() <= INLINE_EVENTS {
            self.into_rows()?
        } else {
            tokio::task::spawn_blocking(|| self.into_rows()).await.map_err(|error| StoreError(error.to_string()))??
        };
        let usage =
            rows.usage.into_iter().filter(|(_, used)| *used != Usage::default()).map(|((hour, tenant), used)| {
                (hour, tenant, signed(used.events), signed(used.deliveries), signed(used.bytes), signed(used.fuel))
            });
        let activity = rows.activity.into_iter().map(|((tenant, source), [at, accepted, invalid, unclaimed])| {
            (tenant, source, at, accepted, invalid, unclaimed)
        });
        let mut batch = Batch::default();
        batch.each(RUNS, rows.runs).each(SLICES, rows.slices).each(EMPTY_SLICES, rows.empty_slices);
        batch.each(LANES, rows.lanes).each(IDLE_LANES, rows.idle_lanes).each(TENANTS, rows.tenants);
        batch.each(ENDINGS, rows.endings).each(ATTEMPTS, rows.attempts).each(USAGE, usage).each(ACTIVITY, activity);
        letters.add_to(&mut batch);
        trim::after(db, batch, rows.trims, rows.released).await?;
        Ok(rows.news)
    }

    fn into_rows(self) -> Result<Rows> {
        let mut rows = Rows::default();
        for (source, [at, accepted, unclaimed]) in self.shared {
            rows.activity.insert((TenantId::OPERATOR.0, source.to_string()), [at, accepted, 0, unclaimed]);
        }
        for (TenantId(tenant), account) in self.accounts {
            rows.usage.insert((hour_of(self.now), tenant), account.used);
            rows.add_account(tenant, account)?;
        }
        Ok(rows)
    }
}

impl Rows {
    fn add_account(&mut self, tenant: i64, mut account: Account) -> Result<()> {
        let mut tally = Tally::default();
        let runs =
            run::split(&account.events).map(|run| tally.pack(TenantId(tenant), run)).collect::<Result<Vec<_>, _>>()?;
        for (source, [at, accepted, invalid]) in tally.activity {
            let seen = self.activity.entry((tenant, source.to_owned())).or_default();
            *seen = [at, seen[1] + accepted, invalid, seen[3]];
        }
        for (hour, events) in tally.events_in_hour {
            self.usage.entry((hour, tenant)).or_default().events += events;
        }
        for (target, lane) in std::mem::take(&mut account.lanes).into_iter().filter(|(_, lane)| lane.is_changed) {
            self.add_lane(LaneKey { tenant: TenantId(tenant), target }, lane, &runs);
        }

        let mut charge = self.add_trails(tenant, &account);
        runs.iter().for_each(|run| charge.add(run.kind, run.charge));
        if charge != Charge::default() {
            self.tenants.push((tenant, account.last_event, charge.originals, charge.copies));
        }
        if account.must_trim || charge.originals > account.journal_room || charge.copies > account.copy_room {
            self.trims.push((tenant, trim::allowance(runs.len(), account.must_trim)));
        }
        self.news.tenants.extend((!runs.is_empty()).then_some(TenantId(tenant)));
        for Packed { first, last, events, newest_at, kind, charge, bytes } in runs {
            self.runs.push((tenant, first, last, events, newest_at, charge, bytes, kind as i64));
        }
        Ok(())
    }

    fn add_lane(&mut self, key: LaneKey, mut lane: Lane, runs: &[Packed]) {
        let (tenant, target, mut rest) = (key.tenant.0, key.target.to_string(), &lane.added[..]);
        let mut slices = Vec::from_iter(lane.settled.iter().filter_map(|last| lane.slices.remove(last)));
        for run in runs {
            let its;
            (its, rest) = rest.split_at(rest.partition_point(|it| signed(it.position) < first_position(run.last + 1)));
            slices.extend(Slice::of(run.first, its.iter(), ROW_ENTRIES));
        }
        for slice in slices {
            match slice.pack() {
                Some(Columns { oldest_at, objects, entries }) => {
                    self.slices.push((tenant, target.clone(), slice.last, slice.run, oldest_at, objects, entries));
                }
                None => self.empty_slices.push((tenant, target.clone(), slice.last)),
            }
        }
        let (depth, (owner, epoch)) = (lane.depth, lane.owner.unzip());
        if depth.entries == 0 && depth.shed == 0 && owner.is_none() {
            self.idle_lanes.push((tenant, target));
        } else {
            self.lanes.push((
                tenant,
                target,
                depth.entries,
                depth.bytes,
                depth.shed,
                depth.last,
                owner,
                epoch,
                lane.vitals,
            ));
        }
        self.news.lanes.extend(lane.fed.map(|fed| (key, fed)));
    }

    /// Returns what the endings are charged. `account.ended` is in order of runs.
    fn add_trails(&mut self, tenant: i64, account: &Account) -> Charge {
        for (position, (kind, notes)) in &account.attempts {
            let mut lines = String::new();
            for note in notes {
                if (lines.len() as i64) < MAX_ATTEMPT_BYTES {
                    lines.extend([note, "\n"]);
                }
            }
            self.attempts.push((
                tenant,
                *position,
                notes.len() as i64,
                lines,
                MAX_ATTEMPT_BYTES,
                *kind == Kind::Copies,
            ));
        }
        let mut charge = Charge::default();
        for of_run in account.ended.chunk_by(|a, b| a.run == b.run) {
            let Some(&kind) = account.journalled.get(&of_run[0].run) else {
                self.released.push((tenant, of_run[0].run));
                continue;
            };
            for row in trail::pack(of_run.iter().map(|end| (end.entry.position, &*end.note)).collect()) {
                charge.add(kind, row.charge);
                self.endings.push((tenant, row.first, row.last, row.charge, row.bytes));
            }
        }
        charge
    }
}
