//! What becomes of entries.

use std::sync::Arc;

use super::{
    connection::row_parameters,
    write_batch::{Owner, TenantState},
    writer::Done,
};
use crate::{
    api::Name,
    storage::{
        Cause, LaneHealth, LaneKey, Settled, Settlement,
        format::{
            SegmentId,
            chunk::{Applied, Waiting},
            packed,
            record::event_at,
            signed,
        },
    },
};

/// Positions whose events are further apart than this are looked up apart.
const MAX_GAP: i64 = 16;

/// The rows that could hold the positions of each span, each with the kind of its segment.
pub const CHUNKS: &str = "
    SELECT g.tenant, g.target, o.last, o.run, o.objects, o.entries,
           (SELECT kind FROM runs WHERE tenant = g.tenant AND run = o.run) AS kind
    FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bigint[]) AS g (tenant, target, low, high),
    LATERAL (
        SELECT * FROM outbox WHERE tenant = g.tenant AND target = g.target AND last >= g.low AND last <= coalesce(
            (SELECT last FROM outbox WHERE tenant = g.tenant AND target = g.target AND last >= g.high ORDER BY last LIMIT 1),
            g.high)
        OFFSET 0) o";

/// An entry that has left its lane.
pub struct Ended {
    pub target: Name,
    pub segment: SegmentId,
    pub entry: Waiting,
    pub note: Arc<str>,
    /// For a dead letter.
    pub cause: Option<Box<Cause>>,
}

row_parameters! {
    /// Positions of one lane that lie near each other.
    pub struct Span {
        tenant: i64,
        target: String,
        low: i64,
        high: i64,
    }
}

/// The parameters of [`CHUNKS`].
pub fn spans(lane: &LaneKey, settlements: &[Settlement]) -> Vec<Span> {
    let mut positions = Vec::from_iter(settlements.iter().map(|one| signed(one.position)));
    positions.sort_unstable();
    let near = positions.chunk_by(|a, b| event_at(*b) - event_at(*a) <= MAX_GAP);
    near.map(|span| Span {
        tenant: lane.tenant.0,
        target: lane.target.to_string(),
        low: span[0],
        high: span[span.len() - 1],
    })
    .collect()
}

impl TenantState {
    /// Does nothing, and says so, unless the lane is still under the lease of `owner`.
    pub fn settle(&mut self, target: &Name, owner: Owner, all: Vec<Settlement>, health: Option<LaneHealth>) -> Done {
        let Some(lane) = self.lanes.get_mut(target).filter(|lane| lane.owner == Some(owner)) else {
            return Done::Denied;
        };
        if lane.is_damaged {
            return Done::Damaged(all);
        }
        if let Some(health) = health {
            packed::push(lane.health.insert(Vec::new()), &health);
        }
        self.apply(target, all);
        Done::Applied
    }

    pub fn apply(&mut self, target: &Name, all: Vec<Settlement>) {
        let Some(lane) = self.lanes.get_mut(target) else { return };
        lane.is_changed = true;
        for one in all {
            let position = signed(one.position);
            let Some((_, chunk)) = lane.chunks.range_mut(position..).next() else { continue };
            let Some(applied) = chunk.settle(&one) else { continue };
            lane.settled.insert(chunk.last);
            match applied {
                Applied::Stays if one.note.is_empty() => {}
                Applied::Stays => {
                    if let Some(&kind) = self.journalled.get(&chunk.segment) {
                        self.attempts.entry(position).or_insert((kind, Vec::new())).1.push(one.note);
                    }
                }
                Applied::Ended(entry) => {
                    lane.depth.entries -= 1;
                    lane.depth.bytes -= entry.bytes;
                    self.used += one.used;
                    let cause = if let Settled::Dead(cause) = one.outcome { Some(cause) } else { None };
                    self.ended.push(Ended {
                        target: target.clone(),
                        segment: chunk.segment,
                        entry,
                        note: one.note,
                        cause,
                    });
                }
            }
        }
    }
}
