//! One lane's task. An entry goes through four stages, all of which run at once for different objects:
//! read, prepare, send, settle.

mod outcomes;

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    Delivery, Handle,
    health::Health,
    outbound::Outbound,
    prepare::{Prepared, Preparer, Ticket},
    throttle::Throttle,
    window::{ObjectId, Window},
};
use crate::{
    catalog::Tenant,
    store::{Entry, LaneKey, LaneRead, Page, Settlement, StoreError},
    target::{Answer, Link},
};

/// How long an idle lane keeps its task and its connections.
const LINGER: Duration = Duration::from_secs(30);
const PREPARE_BATCH: usize = 64;
const MAX_PREPARING: usize = 2;
const MAX_RELOADING: usize = 2;
/// While messages wait for a connection, settlements gather for this long, which spares most of their syncs.
const SETTLE_PAUSE: Duration = Duration::from_millis(5);

/// The end of something that the lane started.
enum Step {
    Read(Page<Entry>),
    Reloaded(LaneRead, Page<Entry>),
    Prepared(Arc<Preparer>, Vec<Prepared>),
    /// With the time at which it started.
    Sent(Arc<Link>, Instant, Vec<Ticket>, Vec<Answer>),
    Settled(Vec<ObjectId>),
}

#[derive(Default)]
struct Running {
    read: bool,
    reloads: usize,
    prepares: usize,
    sends: usize,
    settle: bool,
}

pub struct Lane {
    delivery: Arc<Delivery>,
    key: LaneKey,
    handle: Arc<Handle>,
    snapshots: watch::Receiver<Arc<Tenant>>,
    /// The server stops, or the lane moves to another node.
    stop: CancellationToken,
    preparer: Arc<Preparer>,
    /// Whether the target is paused, or the like.
    is_held: bool,
    link: Option<Arc<Link>>,
    health: Health,
    throttle: Throttle,
    window: Window,
    /// Whether the store may have entries beyond the window's cursor.
    unread: bool,
    started: std::time::Instant,
    outbound: Outbound,
    settlements: Vec<Settlement>,
    /// The objects that `settlements` release.
    releases: Vec<ObjectId>,
    next_settle: Instant,
    running: Running,
    steps: FuturesUnordered<BoxFuture<'static, Step>>,
}

impl Lane {
    pub fn new(
        delivery: Arc<Delivery>,
        key: LaneKey,
        handle: Arc<Handle>,
        snapshots: watch::Receiver<Arc<Tenant>>,
        stop: CancellationToken,
    ) -> Self {
        let preparer = Arc::new(Preparer::new(delivery.pipeline.clone(), Arc::clone(&snapshots.borrow()), &key.target));
        let mut lane = Self {
            delivery,
            key,
            handle,
            snapshots,
            stop,
            preparer,
            is_held: false,
            link: None,
            health: Health::default(),
            throttle: Throttle::new(None, Instant::now()),
            window: Window::default(),
            unread: true,
            started: std::time::Instant::now(),
            outbound: Outbound::default(),
            settlements: Vec::new(),
            releases: Vec::new(),
            next_settle: Instant::now(),
            running: Running::default(),
            steps: FuturesUnordered::new(),
        };
        lane.follow_catalog();
        lane
    }

    /// Returns when the lane has been idle for a while, its tenant is deleted, or it is told to stop.
    pub async fn run(mut self) {
        let (handle, mut timer) = (Arc::clone(&self.handle), pin!(tokio::time::sleep(LINGER)));
        // In a set of its own, so that it is polled only when it fires: that takes a lock which all lanes share.
        let (mut news, mut stopping) = (FuturesUnordered::new(), false);
        loop {
            // Before anything starts, so that no entry meets an older snapshot than the one that accepted it.
            match self.snapshots.has_changed() {
                Ok(true) => self.follow_catalog(),
                Ok(false) => {}
                Err(_) => return,
            }
            if news.is_empty() {
                stopping = self.stop.is_cancelled();
                news.push(self.news(stopping));
            }
            let (now, active) = (Instant::now(), !stopping && !self.is_held);
            if active {
                self.empty_inbox();
                self.start_sends(now);
                self.start_prepares(now);
                self.start_reads(now);
            }
            if !active || self.outbound.is_empty() || self.next_settle <= now {
                self.start_settle(now);
            }
            if stopping && self.running.sends == 0 && !self.running.settle {
                return;
            }
            let idle = active && self.window.is_empty() && self.steps.is_empty();
            let alarm =
                if idle { Some(self.throttle.next().max(now + LINGER)) } else { self.alarm(now).filter(|_| active) };
            if let Some(at) = alarm.filter(|at| *at != timer.deadline()) {
                timer.as_mut().reset(at);
            }
            tokio::select! {
                biased;
                _ = news.next() => {}
                Some(step) = self.steps.next() => {
                    self.finish(step);
                    while let Some(Some(step)) = self.steps.next().now_or_never() {
                        self.finish(step);
                    }
                }
                () = handle.wake.notified() => {}
                () = &mut timer, if alarm.is_some() => if idle { return },
            }
        }
    }

    /// Ends when the tenant changes or the lane is told to stop.
    fn news(&self, stopping: bool) -> impl Future<Output = ()> + use<> {
        let (mut snapshots, stop) = (self.snapshots.clone(), self.stop.clone());
        async move {
            tokio::select! {
                _ = snapshots.changed() => {}
                () = stop.cancelled(), if !stopping => {}
            }
        }
    }

    /// The next time at which there is something to start although nothing has happened.
    fn alarm(&self, now: Instant) -> Option<Instant> {
        let reload = self.window.next_due().filter(|_| self.running.reloads < MAX_RELOADING);
        let waits = [
            self.health.next_probe(),
            Some(self.throttle.next()).filter(|_| !self.outbound.is_empty()),
            Some(self.next_settle).filter(|_| !self.settlements.is_empty() && !self.running.settle),
        ];
        waits.into_iter().flatten().filter(|at| *at > now).chain(reload).min()
    }

    fn follow_catalog(&mut self) {
        let tenant = Arc::clone(&self.snapshots.borrow_and_update());
        let dialer = self.delivery.dialer(&tenant, &self.key.target);
        self.is_held = tenant.holds(&self.key.target);
        if tenant.spec.filters != self.preparer.tenant.spec.filters {
            self.recall_outbound();
        }
        self.preparer = Arc::new(Preparer::new(self.delivery.pipeline.clone(), tenant, &self.key.target));
        if self.is_current(&self.preparer) && self.link.as_ref().is_none_or(|link| link.dialer.egress == dialer.egress)
        {
            return;
        }
        // The address and credentials are read at send time, so mending them releases the backlog at once.
        self.link = self.preparer.target.clone().map(|target| Arc::new(Link::new(target, dialer)));
        self.throttle = Throttle::new(self.link.as_ref().and_then(|link| link.target.common.rate()), Instant::now());
        self.health.recover();
        self.window.hasten(Instant::now());
        self.recall_outbound();
    }

    /// Whether what `preparer` encoded suits the target and the operator's filters as they are now.
    fn is_current(&self, preparer: &Preparer) -> bool {
        preparer.target.as_ref().map(Arc::as_ptr) == self.link.as_ref().map(|link| Arc::as_ptr(&link.target))
            && preparer.tenant.spec.filters == self.preparer.tenant.spec.filters
    }

    fn recall_outbound(&mut self) {
        let now = Instant::now();
        self.outbound.clear().for_each(|object| self.window.put_back(object, now));
    }

    fn empty_inbox(&mut self) {
        while !self.unread
            && !self.running.read
            && self.window.next_read().is_some()
            && let Some(fed) = self.handle.inbox.lock().pop()
        {
            // What came before this lane started may have been settled, purged or requeued since.
            self.unread = fed.at < self.started || !self.window.follow(fed);
        }
    }

    fn start_reads(&mut self, now: Instant) {
        if let Some(read) = self.window.next_read().filter(|_| self.unread && !self.running.read) {
            (self.unread, self.running.read) = (false, true);
            self.steps.push(self.read(read).map(Step::Read).boxed());
        }
        while self.running.reloads < MAX_RELOADING
            && let Some(read) = self.window.next_reload(now)
        {
            self.running.reloads += 1;
            self.steps.push(self.read(read.clone()).map(|page| Step::Reloaded(read, page)).boxed());
        }
    }

    fn read(&self, read: LaneRead) -> impl Future<Output = Page<Entry>> + use<> {
        let (delivery, key) = (Arc::clone(&self.delivery), self.key.clone());
        async move {
            let page = persist(|| delivery.pipeline.store.read_lane(key.clone(), read.clone())).await;
            // Another node may have accepted these under a newer snapshot.
            if !page.items.is_empty() {
                persist(|| delivery.follower.catch_up()).await;
            }
            page
        }
    }

    fn start_prepares(&mut self, now: Instant) {
        while self.running.prepares < MAX_PREPARING && self.outbound.has_room() {
            let nothing_on_its_way = self.running.prepares == 0 && self.outbound.is_empty();
            if nothing_on_its_way && self.window.has_fresh() {
                self.health.hurry(now);
            }
            let next_probe = self.health.next_probe();
            // In an outage only those are taken that need no send, and one probe.
            let wanted = |entry: &Entry| next_probe.is_none() || self.preparer.doom(entry).is_some();
            let mut entries: Vec<_> = std::iter::from_fn(|| self.window.take(wanted)).take(PREPARE_BATCH).collect();
            if next_probe.is_some_and(|at| at <= now) && nothing_on_its_way {
                entries.extend(self.window.take_probe(self.health.probes_newest()));
            }
            if entries.is_empty() {
                return;
            }
            self.running.prepares += 1;
            let preparer = Arc::clone(&self.preparer);
            self.steps.push(Box::pin(async move {
                let prepared = preparer.prepare(entries).await;
                Step::Prepared(preparer, prepared)
            }));
        }
    }

    fn start_sends(&mut self, now: Instant) {
        let Some(link) = self.link.clone() else { return };
        let pace = link.target.pace();
        while self.running.sends < pace.concurrency && !self.outbound.is_empty() {
            let count = match self.health.next_probe() {
                None => pace.batch,
                Some(at) if at <= now => 1,
                Some(_) => return self.recall_outbound(),
            };
            let (tickets, messages) = self.outbound.take(count.min(self.throttle.allowance(now)));
            if messages.is_empty() {
                return;
            }
            self.throttle.sent(messages.len(), now);
            self.health.sending(now);
            self.running.sends += 1;
            let link = Arc::clone(&link);
            self.steps.push(Box::pin(async move {
                let answers = link.send(&messages).await;
                Step::Sent(link, now, tickets, answers)
            }));
        }
    }

    /// One at a time, taking whatever has gathered since the last.
    fn start_settle(&mut self, now: Instant) {
        if self.running.settle || self.settlements.is_empty() {
            return;
        }
        (self.running.settle, self.next_settle) = (true, now + SETTLE_PAUSE);
        let (store, key) = (Arc::clone(&self.delivery.pipeline.store), self.key.clone());
        let (settlements, releases) = (std::mem::take(&mut self.settlements), std::mem::take(&mut self.releases));
        self.steps.push(Box::pin(async move {
            persist(|| store.settle(key.clone(), settlements.clone())).await;
            Step::Settled(releases)
        }));
    }
}

/// A lane can do nothing without its store, so it waits for it to recover.
async fn persist<T, F: Future<Output = Result<T, StoreError>>>(attempt: impl Fn() -> F) -> T {
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => tracing::warn!(%error, "a lane waits for the database"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
