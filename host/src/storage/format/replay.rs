//! Which copies of journalled events and dead letters are queued.

use std::collections::HashSet;

use bytes::Bytes;

use super::{
    Millis,
    intake::{Arrival, Origin},
    segment::Segment,
};
use crate::{
    api::{OnFull, Replayed, Skip},
    id::{ObjectId, TenantId},
    storage::{NewEvent, Replay, Stored},
};

/// The journalled event or the dead letter that a replay copies.
#[derive(Clone)]
pub struct Original {
    pub source: String,
    pub origin: i64,
    pub superseded: bool,
    pub body: Bytes,
}

impl Original {
    /// `segment` is `None` if it is damaged.
    pub fn in_segment(segment: Option<&Segment>, event: i64) -> Result<Self, Skip> {
        let record = segment.and_then(|segment| segment.find(event).ok()).ok_or(Skip::Damaged)?.ok_or(Skip::Gone)?;
        let source = record.source.to_owned();
        let body = Bytes::copy_from_slice(record.body);
        Ok(Self { source, origin: record.id, superseded: false, body })
    }
}

/// Gives `enqueue` the copy of each original that `find` still has, in order. It says whether the lane had room.
///
/// `unseen` is for a lane in which no copy may follow a later event: the objects of the entries that its caller missed.
pub fn queue<E>(
    tenant: TenantId,
    received_at: Millis,
    replays: &[Replay],
    unseen: Option<HashSet<ObjectId>>,
    mut find: impl FnMut(Stored) -> Result<Result<Original, Skip>, E>,
    mut enqueue: impl FnMut(Stored, &NewEvent, &Arrival<'_>) -> Result<bool, E>,
) -> Result<Replayed, E> {
    let mut counts = Replayed::default();
    for &Replay { of, object, ref delivery } in replays {
        let is_overtaken =
            |original: &Original| unseen.as_ref().is_some_and(|unseen| original.superseded || unseen.contains(&object));
        let found = find(of)?.and_then(|it| if is_overtaken(&it) { Err(Skip::Overtaken) } else { Ok(it) });
        let Original { source, origin, body, .. } = match found {
            Ok(original) => original,
            Err(reason) => {
                counts.skip(reason, 1);
                continue;
            }
        };
        let deliveries = vec![delivery.clone()];
        let event = NewEvent { tenant, body, parsed_fields: Vec::new(), invalid: None, object, deliveries };
        let arrival = Arrival { source: &source, received_at, origin: Origin::Replay(origin), on_full: OnFull::Refuse };
        // Once one has no room, none after it may pass it.
        if counts.no_room == 0 && enqueue(of, &event, &arrival)? {
            counts.replayed += 1;
        } else {
            counts.no_room += 1;
        }
    }
    Ok(counts)
}
