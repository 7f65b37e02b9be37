//! Taking in new events, within the bound on each backlog.

use rusqlite::Result;

use super::{activity, steps, transaction::Txn};
use crate::{
    id::TenantId,
    storage::{
        Append, BacklogFull, Demand, NewEvent, Portion,
        format::intake::{self, Arrival},
    },
};

pub fn append(txn: &mut Txn<'_>, append: &Append) -> Result<Result<(), BacklogFull>> {
    if let Some(full) = first_without_room(txn, &intake::demands_of(append))? {
        return Ok(Err(full));
    }
    if let Portion::Step(step) = append.portion
        && !steps::unstage(txn.db, step)?
    {
        return Ok(Ok(()));
    }
    let arrival = Arrival::of(append);
    if let Some(counts) = intake::shared_counts(append) {
        activity::add(txn.db, TenantId::OPERATOR, arrival.source, counts)?;
    }
    append.events.iter().try_for_each(|event| insert(txn, event, &arrival)).map(Ok)
}

pub fn insert(txn: &mut Txn<'_>, event: &NewEvent, arrival: &Arrival<'_>) -> Result<()> {
    let id = txn.next_event();
    let Some(tenant_state) = txn.recent.tenant_state(txn.db, event.tenant)? else { return Ok(()) };
    let record = arrival
        .record(id, event, tenant_state.room(), |target| tenant_state.lane(txn.db, target).map(|lane| lane.depth))?;
    txn.add(event.tenant, &record)
}

pub fn first_without_room(txn: &mut Txn<'_>, demands: &[Demand]) -> Result<Option<BacklogFull>> {
    intake::first_without_room(demands, |lane| {
        let Some(tenant_state) = txn.recent.tenant_state(txn.db, lane.tenant)? else { return Ok(None) };
        Ok(Some((tenant_state.lane(txn.db, &lane.target)?.depth, tenant_state.room())))
    })
}
