//! The way in that takes no lock, so that the nodes' commits run side by side.
//!
//! A commit only adds rows to the table `intake`, numbered from a sequence. A [flush](super::flush) later deletes all of
//! a tenant's rows and applies them in order of number. If one event was acknowledged before another was posted, it has
//! the lower number and is visible whenever the other is, so order holds.

use std::{collections::BTreeMap, time::Instant};

use super::{
    Node,
    allowances::{Allowances, Needs, TENANT_BYTES},
    connection::{Connection, row_parameters},
    orders::{Orders, Write},
    pool::Pool,
    writer::{Done, Job},
};
use crate::{
    api::Name,
    id::TenantId,
    storage::{
        Append, BacklogFull, LaneKey, NewEvent, Portion, Result,
        format::appends,
        queue::{ROW_BYTES, Weight},
    },
};

const ADD: &str = "
    INSERT INTO intake (tenant, target, life, bytes, packed)
    SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bigint[], $5::bytea[])";

row_parameters! {
    struct IntakeRow {
        tenant: i64,
        target: String,
        session: i64,
        bytes: i64,
        packed: Vec<u8>,
    }
}

/// An append for the intake, with what it takes of each tenant's allowance.
pub struct Offer {
    append: Append,
    needs: Needs,
}

impl Write for Offer {
    /// The append comes back if an allowance does not cover it.
    type Done = Option<Append>;

    fn weight(&self) -> Weight {
        Weight::of_append(&self.append)
    }
}

impl Offer {
    fn of(append: Append) -> Self {
        let mut needs = Needs::default();
        for event in &append.events {
            let queued = event.body.len() * event.deliveries.len();
            *needs.entry(event.tenant).or_default() += queued.max(Weight::bytes_of(event)).max(ROW_BYTES);
        }
        if needs.is_empty() {
            needs.insert(TenantId::OPERATOR, ROW_BYTES);
        }
        Self { append, needs }
    }

    /// An offer that stores nothing.
    pub fn nothing() -> Self {
        Self { append: appends::stand_in(Vec::new()), needs: Needs::default() }
    }

    /// Adds each tenant's part to its row.
    fn add_to(self, rows: &mut BTreeMap<TenantId, Gathered>) {
        let Self { mut append, needs } = self;
        let mut events = BTreeMap::<TenantId, Vec<NewEvent>>::new();
        for event in std::mem::take(&mut append.events) {
            events.entry(event.tenant).or_default().push(event);
        }
        for (tenant, bytes) in needs {
            let unclaimed = std::mem::take(&mut append.unclaimed);
            let row = rows.entry(tenant).or_default();
            row.bytes += bytes;
            let events = events.remove(&tenant).unwrap_or_default();
            row.appends.push(Append {
                source: append.source.clone(),
                events,
                unclaimed,
                portion: Portion::Whole,
                ..append
            });
        }
    }
}

/// What one commit has for one tenant. It has at least one append.
#[derive(Default)]
struct Gathered {
    appends: Vec<Append>,
    bytes: usize,
}

impl Gathered {
    /// The node that delivers this lane flushes the row, so that it need not read the entries back. Without any delivery,
    /// the source's name serves to choose a node.
    fn target(&self) -> &Name {
        let mut deliveries = self.appends.iter().flat_map(|append| &append.events).flat_map(|event| &event.deliveries);
        deliveries.next().map_or(&self.appends[0].source, |delivery| &delivery.route.target)
    }
}

impl Node {
    pub(super) async fn append(&self, mut append: Append) -> Result<Result<(), BacklogFull>> {
        if matches!(append.portion, Portion::Whole) && self.prefers_intake(&append) {
            let offer = Offer::of(append);
            let fits = offer.needs.values().all(|bytes| *bytes <= TENANT_BYTES);
            let declined = if fits { self.intake.write(offer).await? } else { Some(offer.append) };
            let Some(declined) = declined else { return Ok(Ok(())) };
            append = declined;
        }
        Ok(if let Done::Full(full) = self.writer.write(Job::Append(append)).await? { Err(full) } else { Ok(()) })
    }

    /// The intake costs a second commit. A node that is alone waits for no lock, so it uses the intake only to let the
    /// events of resting tenants gather.
    fn prefers_intake(&self, append: &Append) -> bool {
        if self.members.read().len() > 1 {
            return true;
        }
        let now = Instant::now();
        let mut pacer = self.pacer.lock();
        if append.events.iter().any(|event| pacer.must_wait(event.tenant, now)) {
            return true;
        }
        append.events.iter().for_each(|event| pacer.note_turn(event.tenant, now));
        false
    }

    pub(super) async fn keep_taking_in(&self, mut orders: Orders<Offer>) {
        let pool = Pool::of(1);
        let mut allowances = Allowances::default();
        loop {
            let offers = orders.next_commit().await;
            orders.answer(async { self.take_in(&*pool.get(self).await?, &mut allowances, offers).await }.await);
        }
    }

    /// Returns, for each offer, its append if that was declined.
    async fn take_in(
        &self,
        db: &Connection,
        allowances: &mut Allowances,
        offers: Vec<Offer>,
    ) -> Result<Vec<Option<Append>>> {
        let mut needs = Needs::default();
        for (tenant, bytes) in offers.iter().flat_map(|offer| &offer.needs) {
            *needs.entry(*tenant).or_default() += bytes;
        }
        let nodes = self.members.read().len();
        allowances.renew(db, &needs, nodes).await?;

        let mut gathered = BTreeMap::new();
        let decide = |offer: Offer| {
            if !allowances.spend(&offer.needs) {
                return Some(offer.append);
            }
            offer.add_to(&mut gathered);
            None
        };
        let declined = offers.into_iter().map(decide).collect();
        let row = |(tenant, row): (&TenantId, &Gathered)| IntakeRow {
            tenant: tenant.0,
            target: row.target().to_string(),
            session: db.session.id,
            bytes: row.bytes as i64,
            packed: appends::pack(*tenant, &row.appends),
        };
        db.query_each(ADD, gathered.iter().map(row).collect()).await?;
        for (tenant, row) in gathered {
            self.ask_for_flush(LaneKey { tenant, target: row.target().clone() }, row.bytes);
        }
        Ok(declined)
    }
}
