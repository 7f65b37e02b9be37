//! The same storms for a queue, whose consumers compete, dawdle, crash and use stale handles.
//!
//! Throughout, a message is with one consumer at a time, an object's messages come in order, and a message ends only by
//! its latest receipt or after `max_attempts` of them. After the storm, the backlog must empty in time.

use std::{cell::RefCell, collections::HashMap, sync::Arc, time::Duration};

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Simulation,
    node::{Node, Process, lane},
    plan::{Action, Plan, Weather},
    world::Shared,
};
use crate::{
    api::ReasonCode,
    delivery::queue::{Call, Change, ReceiptHandle, Receive, Received, Reply},
    digest::ShortId,
    storage::Outbox,
};

const CONSUMERS: usize = 3;
pub const VISIBILITY_TIMEOUT: Duration = Duration::from_secs(2);
/// A stored time has whole milliseconds.
const ROUNDING: Duration = Duration::from_millis(2);

/// What the consumers know of one message.
struct Seen {
    receipts: u32,
    latest: ReceiptHandle,
    /// It must not be received before this, unless there has been a disruption since `disruptions`.
    hidden_until: Instant,
    disruptions: u32,
    /// Whether a deletion was sent that was allowed to take effect.
    may_be_deleted: bool,
    /// Whether one was confirmed that must have.
    is_deleted: bool,
}

#[derive(Default)]
struct Book {
    seen: HashMap<ShortId, Seen>,
    /// Counts the starts and the ends of what may lose receipts or move their timeouts.
    disruptions: u32,
    /// The messages that a later one of their object has overtaken. Each must have been given up or purged.
    overtaken: Vec<ShortId>,
}

struct Crowd {
    world: Shared,
    /// The one that now runs.
    process: RefCell<Process>,
    book: RefCell<Book>,
}

impl Crowd {
    fn violate(&self, promise: String) {
        self.world.lock().ledger.violations.push(promise);
    }

    /// `None` if it fails, or the process crashes first.
    async fn call(&self, call: Call) -> Option<Reply> {
        let session = self.world.lock().session;
        let delivery = Arc::clone(&self.process.borrow().delivery);
        let reply = delivery.call(&lane(), call).await.ok();
        let reply = reply.filter(|_| self.world.lock().session == session);
        if reply.is_none() {
            sleep(Duration::from_millis(100)).await;
        }
        reply
    }

    fn note(&self, Received { content, handle, .. }: &Received, hide: Duration) {
        let id = content.id;
        let mut book = self.book.borrow_mut();
        self.world.lock().tell(format_args!("receives {id} as {handle:?}"));
        let earlier = self.world.lock().ledger.earlier_of_its_object(id);
        let is_open = |earlier: &ShortId| book.seen.get(earlier).is_none_or(|seen| !seen.may_be_deleted);
        let overtaken = Vec::from_iter(earlier.into_iter().filter(is_open));
        book.overtaken.extend(overtaken);
        let now = Instant::now();
        let disruptions = book.disruptions;
        let before = book.seen.get(&id);
        if before.is_some_and(|seen| seen.is_deleted) {
            self.violate(format!("{id} was received after its deletion"));
        }
        if before.is_some_and(|seen| book.is_calm_since(seen.disruptions) && now + ROUNDING < seen.hidden_until) {
            self.violate(format!("{id} was received while it was hidden"));
        }
        let seen = Seen {
            receipts: before.map_or(0, |seen| seen.receipts) + 1,
            latest: *handle,
            hidden_until: now + hide,
            disruptions,
            may_be_deleted: before.is_some_and(|seen| seen.may_be_deleted),
            is_deleted: false,
        };
        book.seen.insert(id, seen);
    }

    async fn change(&self, messages: &[Received], change: Change) {
        let started = Instant::now();
        self.world
            .lock()
            .tell(format_args!("{change:?} for {:?}", Vec::from_iter(messages.iter().map(|it| it.handle))));
        self.with_each(messages, |seen, is_latest, is_calm| match change {
            Change::Delete => seen.may_be_deleted |= is_latest || !is_calm,
            Change::Hide(time) if is_latest => seen.hidden_until = seen.hidden_until.min(started + time),
            Change::Hide(_) => {}
        });
        let changes = messages.iter().map(|message| (message.handle, change)).collect();
        let Some(Reply::Changed(outcomes)) = self.call(Call::Change(changes)).await else { return };
        let mut outcomes = outcomes.into_iter();
        self.with_each(messages, |seen, is_latest, is_calm| match (change, outcomes.next()) {
            (Change::Delete, _) => seen.is_deleted |= is_latest && is_calm && Instant::now() < seen.hidden_until,
            (Change::Hide(time), Some(Ok(()))) if is_latest => seen.hidden_until = started + time,
            (Change::Hide(_), _) => {}
        });
        for Received { content, handle, .. } in messages {
            let storage = Arc::clone(&self.process.borrow().storage);
            let is_deleted = self.book.borrow().seen[&content.id].is_deleted;
            let position = handle.position;
            if is_deleted
                && storage.list_lane(lane(), position..position + 1, 1).await.is_ok_and(|page| !page.items.is_empty())
            {
                self.violate(format!("the deletion of {} was confirmed before its commit", content.id));
            }
        }
    }

    /// Tells `visit` whether each receipt is its message's latest, and whether nothing can have lost that one.
    fn with_each(&self, messages: &[Received], mut visit: impl FnMut(&mut Seen, bool, bool)) {
        let mut book = self.book.borrow_mut();
        for Received { content, handle, .. } in messages {
            let is_calm = book.is_calm_since(book.seen[&content.id].disruptions);
            let seen = book.seen.get_mut(&content.id).unwrap();
            visit(seen, seen.latest == *handle, is_calm);
        }
    }

    async fn consume(&self, mut rng: Rng) {
        loop {
            let is_stormy = !self.world.lock().is_healed;
            let asked = (is_stormy && rng.u8(..4) == 0).then(|| Duration::from_secs(rng.u64(..6)));
            let wait = Duration::from_secs(rng.choice([0, 1, 20]).unwrap());
            let poll =
                self.call(Call::Receive(Receive { max_messages: rng.usize(1..=10), wait, visibility_timeout: asked }));
            // Some hang up.
            let patience = if is_stormy && rng.u8(..8) == 0 {
                Duration::from_micros(rng.u64(..500_000) | 1)
            } else {
                Duration::MAX
            };
            let mut messages = match timeout(patience, poll).await {
                Ok(Some(Reply::Messages(messages))) if !messages.is_empty() => messages,
                _ => {
                    // A long absence lets the lane end.
                    sleep(Duration::from_millis(if is_stormy && rng.u8(..8) == 0 { 45_000 } else { 500 })).await;
                    continue;
                }
            };
            messages.iter().for_each(|message| self.note(message, asked.unwrap_or(VISIBILITY_TIMEOUT)));
            messages.retain(|message| !self.is_poison(message.content.id));
            if is_stormy {
                sleep(Duration::from_millis(rng.choice([0, 0, 20, 300, 3000, 8000]).unwrap())).await;
                match rng.u8(..8) {
                    0 => continue,
                    1 | 2 => self.change(&messages, Change::Hide(Duration::from_secs(rng.u64(..6)))).await,
                    _ => {}
                }
            }
            self.change(&messages, Change::Delete).await;
        }
    }

    fn is_poison(&self, id: ShortId) -> bool {
        let world = self.world.lock();
        world.flaw(world.ledger.find(id).object).is_some()
    }

    async fn storm(&self, node: &mut Node) {
        let storm = self.world.lock().plan.storm.clone();
        for (pause, action) in storm {
            sleep(pause).await;
            let is_storage_failing = matches!(self.world.lock().weather, Weather::StorageFails(_));
            let disrupts = match action {
                // These queue copies, and the ledger knows too little of a queue to tell which are due.
                Action::ReplayDeadLetters | Action::ReplayJournal => continue,
                Action::Crash | Action::Requeue | Action::Purge | Action::StepClock(_) => true,
                // A stop must keep every receipt, if it can store them.
                Action::Stop => is_storage_failing,
                _ => false,
            };
            self.world.lock().tell(format_args!("{action:?}"));
            self.book.borrow_mut().disruptions += u32::from(disrupts);
            node.act(action).await;
            self.process.replace(node.process());
            self.book.borrow_mut().disruptions += u32::from(disrupts);
        }
    }

    async fn check_endings(&self, node: &Node) {
        let dead = HashMap::<_, _>::from_iter(
            node.dead_letters().await.into_iter().map(|letter| (letter.delivery_id, letter.cause)),
        );
        let book = self.book.borrow();
        let mut world = self.world.lock();
        let max_attempts = world.plan.max_attempts;
        let mut violations = Vec::new();
        for id in world.ledger.ids() {
            let seen = book.seen.get(&id);
            if let Some(cause) = dead.get(&id) {
                let receipts = seen.map_or(0, |seen| seen.receipts);
                if cause.reason_code != ReasonCode::MaxAttempts
                    || receipts < max_attempts
                    || seen.is_some_and(|it| it.is_deleted)
                {
                    violations.push(format!("{id} was given up after {receipts} receipts: {}", cause.reason));
                }
            } else if !world.ledger.find(id).is_purged {
                if seen.is_none_or(|seen| !seen.may_be_deleted) {
                    violations.push(format!("{id} is lost"));
                }
                if book.overtaken.contains(&id) {
                    violations.push(format!("{id} was overtaken"));
                }
            }
        }
        world.ledger.violations.extend(violations);
    }
}

impl Book {
    /// An odd count means that a disruption is under way.
    fn is_calm_since(&self, disruptions: u32) -> bool {
        self.disruptions == disruptions && disruptions.is_multiple_of(2)
    }
}

/// Returns the promises that were broken.
pub fn run_seed(seed: u64) -> Vec<String> {
    let mut rng = Rng::with_seed(!seed);
    let plan = Plan::random(&mut rng);
    let plan = Plan { is_queue: true, max_attempts: plan.max_attempts.min(5), ..plan };
    super::simulate(seed, plan, None, async |simulation: &mut Simulation| {
        let crowd = Crowd {
            world: simulation.world.clone(),
            process: simulation.node.process().into(),
            book: RefCell::default(),
        };
        let script = async {
            crowd.storm(&mut simulation.node).await;
            simulation.node.resume_if_paused().await;
            simulation.heal();
            // At worst each delivery is poison, and uses up its receipts before the next can begin.
            let receipts = {
                let world = simulation.world.lock();
                world.ledger.accepted.len() as u32 * world.plan.max_attempts
            };
            let deadline =
                Instant::now() + Duration::from_secs(90) + (VISIBILITY_TIMEOUT + Duration::from_secs(1)) * receipts;
            while let waiting @ 1.. = simulation.node.waiting().await.len() {
                if Instant::now() > deadline {
                    return crowd.violate(format!("{waiting} deliveries have not ended in time"));
                }
                sleep(Duration::from_secs(5)).await;
            }
            crowd.check_endings(&simulation.node).await;
        };
        tokio::select! {
            biased;
            () = script => {}
            _ = join_all((0..CONSUMERS).map(|_| crowd.consume(rng.fork()))) => {}
        }
    })
}
