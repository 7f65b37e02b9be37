//! What becomes of entries.

use std::sync::Arc;

use super::{books::Account, writer::Done};
use crate::{
    api::Name,
    storage::{
        Cause, LaneKey, Settled, Settlement, Vitals,
        format::{
            packed,
            record::event_at,
            signed,
            slice::{Applied, Waiting},
        },
    },
};

/// Positions whose events are further apart than this are looked up apart.
const MAX_GAP: i64 = 16;

/// The rows that could hold the positions of each span, each with the kind of its run.
pub const SLICES: &str = "
    SELECT g.tenant, g.target, o.last, o.run, o.objects, o.entries, (SELECT kind FROM runs WHERE tenant = g.tenant AND run = o.run)
    FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bigint[]) AS g (tenant, target, low, high),
    LATERAL (
        SELECT * FROM outbox WHERE tenant = g.tenant AND target = g.target AND last >= g.low AND last <= coalesce(
            (SELECT last FROM outbox WHERE tenant = g.tenant AND target = g.target AND last >= g.high ORDER BY last LIMIT 1),
            g.high)
        OFFSET 0) o";

/// An entry that has left its lane.
pub struct Ended {
    pub target: Name,
    pub run: i64,
    pub entry: Waiting,
    pub note: Arc<str>,
    /// For a dead letter.
    pub cause: Option<Box<Cause>>,
}

/// The parameters of [`SLICES`].
pub fn spans(lane: &LaneKey, settlements: &[Settlement]) -> Vec<(i64, String, i64, i64)> {
    let mut positions = Vec::from_iter(settlements.iter().map(|one| signed(one.position)));
    positions.sort_unstable();
    let near = positions.chunk_by(|a, b| event_at(*b) - event_at(*a) <= MAX_GAP);
    near.map(|span| (lane.tenant.0, lane.target.to_string(), span[0], span[span.len() - 1])).collect()
}

impl Account {
    /// Does nothing, and says so, unless the lane is still under `claim`.
    pub fn settle(&mut self, target: &Name, claim: (i64, i64), all: Vec<Settlement>, vitals: Option<Vitals>) -> Done {
        let Some(lane) = self.lanes.get_mut(target).filter(|lane| lane.owner == Some(claim)) else {
            return Done::Denied;
        };
        if lane.is_damaged {
            return Done::Damaged(all);
        }
        if let Some(vitals) = vitals {
            packed::push(lane.vitals.insert(Vec::new()), &vitals);
        }
        self.apply(target, all);
        Done::Applied
    }

    pub fn apply(&mut self, target: &Name, all: Vec<Settlement>) {
        let Some(lane) = self.lanes.get_mut(target) else { return };
        lane.is_changed = true;
        for one in all {
            let position = signed(one.position);
            let Some((_, slice)) = lane.slices.range_mut(position..).next() else { continue };
            let Some(applied) = slice.settle(&one) else { continue };
            lane.settled.insert(slice.last);
            match applied {
                Applied::Stays => {
                    if let Some(&kind) = self.journalled.get(&slice.run) {
                        self.attempts.entry(position).or_insert((kind, Vec::new())).1.push(one.note);
                    }
                }
                Applied::Ended(entry) => {
                    lane.depth.entries -= 1;
                    lane.depth.bytes -= entry.bytes;
                    self.used += one.used;
                    let cause = if let Settled::Dead(cause) = one.outcome { Some(cause) } else { None };
                    self.ended.push(Ended { target: target.clone(), run: slice.run, entry, note: one.note, cause });
                }
            }
        }
    }
}
