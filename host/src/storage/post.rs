//! The events of one POST, from when they are matched until they are stored.
//!
//! A POST that is too large for one commit is packed into [steps](super::steps) while it grows. Steps are compressed,
//! so its events take much less memory.

use indexmap::IndexMap;
use jiff::Timestamp;

use super::{
    Append, BacklogFull, Demand, LaneKey, NewDelivery, NewEvent, Outbox, Portion, Result, Staging,
    format::intake,
    queue::Weight,
    steps::{self, Step},
};
use crate::{
    api::{Name, OnFull},
    id::TenantId,
};

/// Staging writes each event twice, so a POST of this weight still goes in one commit.
const WHOLE_BYTES: usize = 1536 << 10;
const STEP_BYTES: usize = 256 << 10;
/// What an event takes in memory beside its body.
const EVENT_BYTES: usize = 512;

pub struct Post {
    source: Name,
    on_full: OnFull,
    steps: Vec<Step>,
    /// The bytes that the steps add to each lane.
    demands: IndexMap<LaneKey, i64>,
    /// The events that follow the steps.
    unpacked: Vec<NewEvent>,
    unpacked_weight: usize,
    unclaimed: u64,
}

impl Post {
    pub fn new(source: Name, on_full: OnFull) -> Self {
        Self {
            source,
            on_full,
            steps: Vec::new(),
            demands: IndexMap::new(),
            unpacked: Vec::new(),
            unpacked_weight: 0,
            unclaimed: 0,
        }
    }

    pub fn push(&mut self, event: NewEvent) {
        let weight = Weight::bytes_of(&event);
        let most = if self.has_steps() { STEP_BYTES } else { WHOLE_BYTES };
        if self.unpacked_weight + weight > most {
            self.pack();
        }
        self.unpacked_weight += weight;
        self.unpacked.push(event);
    }

    /// Counts a record of a shared source that belongs to no tenant.
    pub fn push_unclaimed(&mut self) {
        self.unclaimed += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.unpacked.is_empty() && self.unclaimed == 0
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// About what it takes in memory.
    pub fn bytes(&self) -> usize {
        let packed: usize = self.steps.iter().map(|step| step.packed.capacity()).sum();
        let of_event =
            |event: &NewEvent| EVENT_BYTES + event.body.len() + size_of::<NewDelivery>() * event.deliveries.len();
        packed + self.unpacked.iter().map(of_event).sum::<usize>()
    }

    /// Stores a POST that has no steps, in one commit.
    pub async fn store_whole(mut self, outbox: &dyn Outbox) -> Result<Result<(), BacklogFull>> {
        let events = std::mem::take(&mut self.unpacked);
        outbox.append(self.append(events, Portion::Whole)).await
    }

    /// Stores a POST to a source of `owner`. It is given up if `may_go_on` returns false after a step is staged.
    pub async fn store_in_steps(
        mut self,
        storage: &dyn Staging,
        owner: TenantId,
        may_go_on: impl Fn() -> bool,
    ) -> Result<Result<(), BacklogFull>> {
        self.pack();
        let demands = Vec::from_iter(self.demands.drain(..).map(|(lane, bytes)| Demand { lane, bytes }));
        let steps = std::mem::take(&mut self.steps);
        let inquiry = || self.append(Vec::new(), Portion::Inquiry(demands.clone()));
        steps::append(storage, owner, steps, inquiry, may_go_on).await
    }

    /// Turns the events that are not packed yet into steps.
    fn pack(&mut self) {
        self.unpacked_weight = 0;
        let mut events = std::mem::take(&mut self.unpacked).into_iter().peekable();
        while let Some(first) = events.next() {
            let mut weight = Weight::bytes_of(&first);
            let mut has_room = |event: &NewEvent| {
                weight += Weight::bytes_of(event);
                weight <= STEP_BYTES
            };
            let mut some = vec![first];
            some.extend(std::iter::from_fn(|| events.next_if(&mut has_room)));
            if self.on_full == OnFull::Refuse {
                for Demand { lane, bytes } in intake::demands(&some) {
                    *self.demands.entry(lane).or_default() += bytes;
                }
            }
            let step = Step::of(&self.append(some, Portion::Whole));
            self.steps.push(step);
        }
    }

    /// Each unclaimed record is counted in one append only.
    fn append(&mut self, events: Vec<NewEvent>, portion: Portion) -> Append {
        Append {
            source: self.source.clone(),
            on_full: self.on_full,
            received_at: Timestamp::now(),
            events,
            unclaimed: std::mem::take(&mut self.unclaimed),
            portion,
        }
    }
}
