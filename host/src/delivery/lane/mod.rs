//! One lane, as a state machine that does no I/O. [`Lane::poll`] says what to start, and the `on_*` methods hear how it
//! ended. Each answer of the target says whose fault a failure is, and the lane acts on that scope alone.
//!
//! The target as a whole is in one of three states ([`gate`]):
//!
//! - **open**: sends start as fast as slots come free.
//! - **slowed**: it said that it lacks capacity, so sends are spaced out until it has room again.
//! - **down**: it takes nothing, so single messages probe it.
//!
//! Each object with a waiting entry is in one of six states ([`window`], [`waiting`], [`reading`]):
//!
//! - **unread**: the lane has yet to come to it in the storage.
//! - **ready**: its head waits in the express, the fresh or the again line ([`Class`]).
//! - **taken**: its head is being prepared, sent or settled. The next entry waits until the settlement is committed.
//! - **resting**: its head has failed, and waits on disk for its backoff or for a sign that its trouble is over.
//! - **loading**: its next entries are being read.
//! - **forgotten**: too many objects rest, so it is only in the storage, where a later pass finds it.
//!
//! A lane that is **held**, because its target is paused or it is told to stop, only finishes what is in flight.
//!
//! The lane of a queue sends nothing. Its prepared messages wait for [`consumers`].

mod answers;
mod arrivals;
mod backoff;
mod class;
mod consumers;
mod failures;
mod gate;
mod memory;
mod monitor;
mod outbound;
mod reading;
mod settings;
mod slots;
mod starts;
mod throttle;
mod tuning;
mod waiting;
mod window;

use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use self::{
    arrivals::{Arrivals, Generation},
    class::{Class, PerClass},
    consumers::Consumers,
    gate::Gate,
    outbound::Outbound,
    reading::{Reading, Situation},
    slots::{Slot, Slots},
    throttle::Throttle,
    waiting::Waiting,
    window::Window,
};
pub use self::{
    monitor::Monitor,
    reading::{Found, Read},
    settings::{Edit, Settings},
    tuning::Tuning,
};
use super::{inbox::Inbox, prepare::Ticket};
use crate::{
    id::ObjectId,
    storage::{Appended, Entry, LaneRead, Settlement},
    targets::Message,
};

/// How often entries are compared with `max_age_seconds`.
const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);

/// Something for the lane's driver to do. Each names the method that takes its result.
pub enum Command {
    /// [`Lane::on_read`].
    Read(Read),
    /// [`Lane::on_reloaded`].
    Reload(LaneRead),
    /// [`Lane::on_prepared`].
    Prepare(PrepareId, Vec<Entry>),
    /// [`Lane::on_sent`].
    Send(SendId, Vec<Message>),
    /// [`Lane::on_settled`].
    Settle(Vec<Settlement>),
}

#[derive(Clone, Copy)]
pub struct PrepareId {
    /// How often the lane's bounds had shrunk when it began.
    shrinks: u64,
    class: Class,
    epoch: u64,
    is_probe: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SendId(u64);

/// A send that is under way.
struct Flight {
    slot: Slot,
    started: Instant,
    tickets: Vec<Ticket>,
}

pub struct Lane {
    /// The bounds while memory is plenty, and those in force.
    widest: Tuning,
    tuning: Tuning,
    /// Whether the bounds have shrunk, and the lane has yet to follow.
    must_shed: bool,
    /// How often its bounds have shrunk.
    shrinks: u64,
    settings: Settings,
    monitor: Monitor,
    /// Counts the edits that make prepared messages useless.
    epoch: u64,
    inbox: Inbox,
    /// What was committed before this may have been settled, purged or requeued since.
    started: std::time::Instant,
    arrivals: Arrivals,
    reading: Reading,
    window: Window,
    waiting: Waiting,
    reloading: usize,
    preparing: PerClass<usize>,
    outbound: Outbound,
    gate: Gate,
    throttle: Throttle,
    slots: Slots,
    flights: HashMap<SendId, Flight>,
    bytes_in_flight: PerClass<usize>,
    sends: u64,
    /// When the latest send that was confirmed had started. One that was already under way proves nothing.
    proven_at: Option<Instant>,
    /// How many messages were rejected since the last confirmation.
    rejections: u32,
    /// Whether a batch has failed as a whole, and failed messages have been waiting ever since. Forgotten messages then go
    /// alone, since they may have been in that batch.
    has_spoilt_batch: bool,
    settlements: Vec<Settlement>,
    settlement_bytes: usize,
    /// The objects whose heads `settlements` end.
    ended: Vec<ObjectId>,
    /// The objects whose heads the commit under way ends. `None` if no commit is under way.
    settling: Option<Vec<ObjectId>>,
    next_settle: Instant,
    next_expiry: Instant,
    /// When the short batch that the last poll held back must go. It depends on the wall clock, which is read only once, so
    /// that the poll and the alarm agree.
    batch_due: Option<Instant>,
    /// Set if the target was a queue when the lane started.
    consumers: Option<Box<Consumers>>,
}

impl Lane {
    /// `rejections` is what [`Self::rejections`] said when this lane last ended.
    pub fn new(tuning: Tuning, settings: Settings, monitor: Monitor, rejections: u32, now: Instant) -> Self {
        let consumers = settings.visibility_timeout.map(|_| Box::default());
        // Consumers take the oldest messages first, and no message of theirs holds up a connection.
        let tuning = Tuning { overtakes: tuning.overtakes && consumers.is_none(), ..tuning };
        let mut lane = Self {
            widest: tuning,
            tuning,
            must_shed: false,
            shrinks: 0,
            bytes_in_flight: PerClass::default(),
            settlement_bytes: 0,
            settings,
            monitor,
            epoch: 0,
            inbox: Inbox::default(),
            started: std::time::Instant::now(),
            arrivals: Arrivals::default(),
            reading: Reading::new(tuning, now),
            window: Window::new(tuning),
            waiting: Waiting::default(),
            reloading: 0,
            preparing: PerClass::default(),
            outbound: Outbound::default(),
            gate: Gate::new(now),
            throttle: Throttle::new(settings.rate, now),
            slots: Slots::default(),
            flights: HashMap::default(),
            sends: 0,
            proven_at: None,
            rejections,
            has_spoilt_batch: false,
            settlements: Vec::new(),
            ended: Vec::new(),
            settling: None,
            next_settle: now,
            next_expiry: now,
            batch_due: None,
            consumers,
        };
        lane.watch_backlog(now);
        lane.expire(now);
        lane
    }

    pub fn is_queue(&self) -> bool {
        self.consumers.is_some()
    }

    pub fn rejections(&self) -> u32 {
        self.rejections
    }

    pub fn is_paused(&self) -> bool {
        self.settings.is_paused
    }

    /// Whether nothing is in flight whose result must be stored.
    pub fn is_quiet(&self) -> bool {
        self.flights.is_empty() && self.settlements.is_empty() && self.settling.is_none()
    }

    /// Whether it has no work at all.
    pub fn is_idle(&self) -> bool {
        let is_all_read = self.reading.is_at_end() && self.reading.remembers_all() && self.inbox.is_empty();
        is_all_read && self.window.is_empty() && self.is_quiet()
    }

    /// Whether nothing would be delayed if it ended. A queue's backlog can wait for its next consumer.
    pub fn may_end(&self) -> bool {
        self.consumers.as_ref().map_or_else(|| self.is_idle(), |consumers| consumers.are_gone() && self.is_quiet())
    }

    /// A lane that ended before this time would forget a pause that it owes its target.
    pub fn throttled_until(&self) -> Instant {
        self.throttle.next()
    }

    /// A commit has added to the lane.
    pub fn on_appended(&mut self, appended: Appended, now: Instant) {
        self.watch(&appended, now);
        self.inbox.push(appended, self.tuning.bytes);
    }

    pub fn on_read(&mut self, read: &Read, found: Found, now: Instant) {
        // After a restart, stored attempts are all that is left of a run of rejections.
        if self.proven_at.is_none() && !self.is_queue() && found.entries.iter().any(|entry| entry.attempts > 0) {
            self.rejections = self.rejections.max(self.tuning.rejections_in_a_row);
        }
        let cut_at = found.entries.first().filter(|_| found.more).map(|entry| entry.position);
        let mut stored_receipts = self.stored_receipts(&found.entries, now);
        for id in self.reading.found(read, found, &mut self.window, now) {
            if !stored_receipts.remove(&id).is_some_and(|held| self.restore_receipt(held)) {
                self.waiting.until(id, now);
            }
        }
        if read.purpose == reading::Purpose::Newest {
            self.arrivals.limit_to(cut_at.unwrap_or(0));
            self.promote(now);
        }
    }

    pub fn on_reloaded(&mut self, read: &LaneRead, entries: Vec<Entry>) {
        self.reloading -= 1;
        let head = *read.positions.start();
        if entries.first().is_none_or(|entry| entry.position != head) {
            self.drop_receipt(head);
        }
        self.window.reloaded(read, entries);
    }

    /// A send was called off before it began.
    pub fn on_called_off(&mut self, id: SendId) {
        let Some(Flight { slot, tickets, .. }) = self.end_flight(id) else { return };
        self.slots.vacate(slot);
        tickets.iter().rev().for_each(|ticket| self.window.put_back(ticket.object));
    }

    fn end_flight(&mut self, id: SendId) -> Option<Flight> {
        let flight = self.flights.remove(&id)?;
        self.bytes_in_flight[flight.slot.class] -= flight.tickets.iter().map(|ticket| ticket.held_bytes).sum::<usize>();
        Some(flight)
    }

    pub fn on_settled(&mut self) {
        for id in self.settling.take().unwrap_or_default() {
            self.window.settled(id);
        }
        self.confirm_changes();
    }

    /// The storage has failed, and the driver keeps trying it.
    pub fn on_storage_error(&mut self, reason: &str, now: Instant) {
        self.monitor.failed(reason, now);
    }

    /// The next time at which there may be something to start although nothing has happened.
    pub fn alarm(&self, now: Instant) -> Option<Instant> {
        if self.settings.is_paused {
            return None;
        }
        let has_work = !self.window.is_empty();
        let alarms = [
            self.waiting.next_due(),
            self.gate.closed_until(now).filter(|_| has_work),
            Some(self.throttle.next()).filter(|_| has_work),
            Some(self.next_settle).filter(|_| !self.settlements.is_empty() && self.settling.is_none()),
            Some(self.next_expiry).filter(|_| self.settings.max_age_seconds.is_some() && !self.is_idle()),
            self.batch_due,
            self.next_arrival_check(),
            self.slots.troubled_at(),
            self.consumers.as_ref().and_then(|consumers| consumers.alarm(now)),
        ];
        let probe = self.waiting.next_probe(now);
        alarms
            .into_iter()
            .chain(self.reading.alarms(self.situation()))
            .chain([probe])
            .flatten()
            .filter(|at| *at > now)
            .min()
    }

    fn is_troubled(&self) -> bool {
        self.slots.is_troubled() || self.gate.is_probing()
    }

    fn situation(&self) -> Situation {
        Situation {
            is_probing: self.gate.is_probing(),
            is_troubled: self.is_troubled(),
            has_room_to_remember: self.waiting.len() < self.tuning.waiting_objects / 2
                && self.window.ready(Class::Again) == 0
                && !self.gate.is_probing(),
        }
    }

    fn recall_outbound(&mut self, is_chosen: impl Fn(&window::Object) -> bool) {
        let recalled = self.outbound.recall(|id| self.window.get(id).is_some_and(&is_chosen));
        recalled.into_iter().for_each(|id| self.window.put_back(id));
    }

    /// Expires whatever is older than `max_age_seconds`, wherever it waits.
    fn expire(&mut self, now: Instant) {
        self.next_expiry = now + EXPIRY_INTERVAL;
        let cutoff = self.settings.cutoff(self.monitor.wall_clock()).filter(|_| self.has_takers());
        for id in self.window.set_cutoff(cutoff) {
            if self.is_hidden(id) {
                continue;
            }
            self.waiting.remove(id);
            self.waiting.until(id, now);
        }
        if let Some(cutoff) = cutoff {
            self.recall_outbound(|object| object.accepted_at() <= cutoff);
            self.reading.revisit_for_expiry(cutoff, now);
        }
    }
}
