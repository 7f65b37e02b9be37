//! Runs a [`Lane`]: does what the lane asks for, and tells it the results, the time and the tenant's changes.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::{sync::watch, task::JoinError, time::Instant};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Delivery, Handle,
    lane::{Command, Edit, Lane, Monitor, Settings},
    prepare::{Batch, Preparer},
    requests::{Request, Step},
    wiring::{Sender, Sent, Start},
};
use crate::{
    budget::{Appetite, WindowShare},
    catalog::Tenant,
    net::Egress,
    storage::{LaneKey, StorageError},
    targets::Target,
};

/// How long an idle lane keeps its task and its connections.
const LINGER: Duration = Duration::from_secs(30);
/// How often a lane that is at work hears of its part of the memory.
const ALLOWANCE_INTERVAL: Duration = Duration::from_millis(100);
const CLOSE_INTERVAL: Duration = Duration::from_secs(1);

const TRANSIENT_ERROR_PAUSE: Duration = Duration::from_secs(1);
/// A lane goes on trying after a permanent error too, since the operator may repair the database meanwhile.
const PERMANENT_ERROR_PAUSE: Duration = Duration::from_secs(5);

/// Why a driver has stopped.
pub enum Stopped {
    /// It has no work, its tenant is deleted, or it was told to stop.
    Done,
    /// Its target is paused, has become a queue or is one no longer, or is a queue whose consumers have gone.
    Paused,
}

pub struct Driver {
    delivery: Arc<Delivery>,
    key: LaneKey,
    handle: Arc<Handle>,
    snapshots: watch::Receiver<Arc<Tenant>>,
    /// The server stops, or the lane moves to another node.
    stop: CancellationToken,
    is_stopping: bool,
    /// Cancelled, and replaced, to end the prepares and the sends that have not begun.
    called_off: CancellationToken,
    lane: Lane,
    share: WindowShare,
    /// What the lane's allowance was last asked for, and when.
    asked: Option<(Appetite, Instant)>,
    /// When to check whether other lanes wait for this lane's idle connections.
    next_close: Option<Instant>,
    preparer: Arc<Preparer>,
    egress: Egress,
    /// `None` once the target is deleted.
    sender: Option<Arc<dyn Sender>>,
    sends: FuturesUnordered<BoxFuture<'static, Sent>>,
    steps: FuturesUnordered<BoxFuture<'static, Step>>,
}

impl Driver {
    pub fn new(
        delivery: Arc<Delivery>,
        key: LaneKey,
        handle: Arc<Handle>,
        mut snapshots: watch::Receiver<Arc<Tenant>>,
        stop: CancellationToken,
    ) -> Self {
        let tenant = Arc::clone(&snapshots.borrow_and_update());
        let preparer = Arc::new(Preparer::new(delivery.pipeline.clone(), Arc::clone(&tenant), &key.target));
        let dialer = delivery.dialer(&tenant, &key.target);
        let egress = dialer.egress.clone();
        let sender = preparer.target.clone().map(|target| (delivery.wiring.connect)(target, dialer));
        let monitor = Monitor::new(
            tenant.id,
            tenant.name.clone(),
            key.target.clone(),
            Arc::clone(&delivery.metrics),
            Arc::clone(&handle.health),
            delivery.wiring.clock.clone(),
        );
        let settings = Settings::new(preparer.target.as_deref(), &tenant.limits, tenant.is_paused(&key.target));
        let rejections = delivery.rejections.lock().remove(&key).unwrap_or(0);
        let lane = Lane::new(delivery.wiring.tuning, settings, monitor, rejections, Instant::now());
        let sends = FuturesUnordered::new();
        let steps = FuturesUnordered::new();
        let share =
            delivery.wiring.windows.as_ref().unwrap_or(&delivery.pipeline.budgets().memory.windows).join(key.tenant);
        Self {
            delivery,
            key,
            handle,
            snapshots,
            stop,
            is_stopping: false,
            called_off: CancellationToken::new(),
            share,
            asked: None,
            next_close: None,
            lane,
            preparer,
            egress,
            sender,
            sends,
            steps,
        }
    }

    pub async fn run(mut self) -> Stopped {
        let handle = Arc::clone(&self.handle);
        let mut timer = pin!(tokio::time::sleep(LINGER));
        // In a set of its own, so that it is polled only when it fires: that takes a lock which all lanes share.
        let mut news = FuturesUnordered::new();
        let mut commands = Vec::new();
        let mut idle_since = None;
        loop {
            let now = Instant::now();
            while let Some(appended) = handle.inbox.lock().pop() {
                self.lane.on_appended(appended, now);
            }
            // Before anything starts, so that no entry meets an older snapshot than the one that accepted it.
            let Ok(mut has_changed) = self.snapshots.has_changed() else { return Stopped::Done };
            if news.is_empty() {
                let is_stopping = self.stop.is_cancelled();
                has_changed |= std::mem::replace(&mut self.is_stopping, is_stopping) != is_stopping;
            }
            if has_changed {
                self.apply_snapshot(now);
            }
            if news.is_empty() {
                news.push(self.news());
            }
            for call in handle.calls.take() {
                idle_since = None;
                self.lane.on_call(call, now);
            }
            self.keep_to_shares(now);
            self.lane.poll(now, &mut commands);
            commands.drain(..).for_each(|command| self.start(command));
            if self.lane.is_paused() && self.lane.is_quiet() {
                return if self.is_stopping { Stopped::Done } else { Stopped::Paused };
            }
            idle_since = self.lane.may_end().then(|| idle_since.unwrap_or(now));
            let end = idle_since.map(|since| self.lane.throttled_until().max(since + LINGER));
            if end.is_some_and(|end| end <= now) {
                return if self.lane.is_queue() { Stopped::Paused } else { Stopped::Done };
            }
            let alarm = end.or_else(|| self.lane.alarm(now)).into_iter().chain(self.next_close).min();
            // A timer that is too early stays, since moving it for each event costs more than waking in vain.
            if let Some(at) = alarm.filter(|at| *at < timer.deadline() || timer.deadline() <= now) {
                timer.as_mut().reset(at);
            }
            tokio::select! {
                biased;
                _ = news.next() => {}
                Some(step) = self.steps.next(), if !self.steps.is_empty() => {
                    self.finish(step);
                    self.finish_the_rest();
                }
                Some(sent) = self.sends.next(), if !self.sends.is_empty() => {
                    self.finish_send(sent);
                    self.finish_the_rest();
                }
                () = handle.wake.notified() => {}
                () = &mut timer, if alarm.is_some() => {}
            }
        }
    }

    /// Holds the lane to its part of the memory, and gives back the connections that others wait for.
    fn keep_to_shares(&mut self, now: Instant) {
        let appetite = self.lane.appetite(now);
        if self.asked.is_none_or(|(before, at)| before != appetite || at + ALLOWANCE_INTERVAL <= now) {
            self.asked = Some((appetite, now));
            self.lane.set_allowance(self.share.allowance(appetite), now);
        }
        if self.next_close.is_some_and(|at| at <= now) {
            self.next_close =
                self.sender.as_ref().is_some_and(|sender| sender.close_if_wanted()).then(|| now + CLOSE_INTERVAL);
        }
    }

    fn finish_send(&mut self, (id, answers): Sent) {
        let now = Instant::now();
        self.next_close.get_or_insert(now + CLOSE_INTERVAL);
        match answers {
            Some(answers) => self.lane.on_sent(id, answers, now),
            None => self.lane.on_called_off(id),
        }
    }

    /// Ends when the tenant changes or the lane is told to stop.
    fn news(&self) -> impl Future<Output = ()> + use<> {
        let mut snapshots = self.snapshots.clone();
        let stop = self.stop.clone();
        let is_stopping = self.is_stopping;
        async move {
            tokio::select! {
                biased;
                _ = snapshots.changed() => {}
                () = stop.cancelled(), if !is_stopping => {}
            }
        }
    }

    fn apply_snapshot(&mut self, now: Instant) {
        let tenant = Arc::clone(&self.snapshots.borrow_and_update());
        let dialer = self.delivery.dialer(&tenant, &self.key.target);
        let is_held = tenant.is_paused(&self.key.target);
        let must_end = self.is_stopping || tenant.has_queue(&self.key.target) != self.lane.is_queue();
        let preparer = Arc::new(Preparer::new(self.delivery.pipeline.clone(), tenant, &self.key.target));
        let before = std::mem::replace(&mut self.preparer, preparer);
        let edit = match (&before.target, &self.preparer.target) {
            (Some(old), Some(new)) if dialer.egress != self.egress || !sends_alike(old, new) => Edit::Address,
            (Some(_), None) | (None, Some(_)) => Edit::Address,
            _ if before.tenant.spec.filters != self.preparer.tenant.spec.filters => Edit::Filters,
            (Some(old), Some(new)) if !Arc::ptr_eq(old, new) => Edit::Pace,
            _ => Edit::Nothing,
        };
        if edit == Edit::Address {
            self.sends.clear();
        }
        let limits = &self.preparer.tenant.limits;
        if is_held || must_end || limits.deliveries_per_second != before.tenant.limits.deliveries_per_second {
            std::mem::take(&mut self.called_off).cancel();
        }
        if edit != Edit::Nothing {
            self.egress = dialer.egress.clone();
            self.sender = self.preparer.target.clone().map(|target| (self.delivery.wiring.connect)(target, dialer));
        }
        let mut settings = Settings::new(self.preparer.target.as_deref(), limits, is_held);
        settings.is_paused |= must_end;
        self.lane.configure(settings, edit, now);
    }

    fn start(&mut self, command: Command) {
        match command {
            Command::Read(read) => self.ask(Request::Read(read, self.lane.read_bytes()), Duration::ZERO),
            Command::Reload(read) => self.ask(Request::Reload(read, self.lane.read_bytes()), Duration::ZERO),
            Command::Settle(settlements) => self.ask(Request::Settle(settlements), Duration::ZERO),
            Command::Prepare(id, entries) => {
                let preparer = Arc::clone(&self.preparer);
                let called_off = self.called_off.clone();
                let max_bytes = self.lane.batch_bytes();
                let step = async move {
                    let deferred = entries.iter().map(|entry| entry.object).collect();
                    let batch = called_off.run_until_cancelled(preparer.prepare(entries, max_bytes)).await;
                    Step::Prepared(id, batch.unwrap_or(Batch { prepared: Vec::new(), deferred }))
                };
                // Consumers wait for the lane's answers, so a queue encodes its messages on another task.
                self.steps.push(if self.lane.is_queue() { on_own_task(step) } else { Box::pin(step) });
            }
            Command::Send(id, messages) => {
                // A lane without a target has no slots, so it asks for no send.
                if let Some(sender) = self.sender.clone() {
                    let start =
                        Start { tenant: Arc::clone(&self.preparer.tenant), called_off: self.called_off.clone() };
                    self.sends.push(sender.send(id, messages, start));
                }
            }
        }
    }

    fn ask(&mut self, request: Request, after: Duration) {
        let delivery = Arc::clone(&self.delivery);
        let key = self.key.clone();
        let quotas = Arc::clone(&self.preparer.tenant.quotas);
        self.steps.push(Box::pin(async move {
            if !after.is_zero() {
                tokio::time::sleep(after).await;
            }
            delivery.serve(key, &quotas, &request).await.unwrap_or_else(|error| Step::Failed(request, error))
        }));
    }

    fn finish(&mut self, step: Step) {
        let now = Instant::now();
        match step {
            Step::Read(read, found) => self.lane.on_read(&read, found, now),
            Step::Reloaded(read, entries) => self.lane.on_reloaded(&read, entries),
            Step::Prepared(id, prepared) => self.lane.on_prepared(id, prepared, now),
            Step::Settled => self.lane.on_settled(),
            Step::Failed(request, error) => {
                // A lane can do nothing without its storage, so it waits for it to recover.
                self.lane.on_storage_error(&error.to_string(), now);
                let pause = match error {
                    StorageError::Transient(_) => TRANSIENT_ERROR_PAUSE,
                    StorageError::Permanent(_) => PERMANENT_ERROR_PAUSE,
                };
                self.ask(request, pause);
            }
        }
    }

    /// Handles every other step and send that has ended, so that the next poll can start larger batches.
    fn finish_the_rest(&mut self) {
        while !self.steps.is_empty()
            && let Some(Some(step)) = self.steps.next().now_or_never()
        {
            self.finish(step);
        }
        while !self.sends.is_empty()
            && let Some(Some(sent)) = self.sends.next().now_or_never()
        {
            self.finish_send(sent);
        }
    }
}

impl Drop for Driver {
    /// A trickle of events lets a lane idle out between them, which must not end a run of rejections.
    fn drop(&mut self) {
        let is_deleted = self.sender.is_none() || self.snapshots.has_changed().is_err();
        if self.lane.rejections() > 0 && !is_deleted {
            self.delivery.rejections.lock().insert(self.key.clone(), self.lane.rejections());
        }
    }
}

/// Runs a step on a task of its own, which ends with the lane. Its panic is the lane's.
fn on_own_task(step: impl Future<Output = Step> + Send + 'static) -> BoxFuture<'static, Step> {
    Box::pin(AbortOnDropHandle::new(tokio::spawn(step)).then(async |ended| {
        match ended.map_err(JoinError::try_into_panic) {
            Ok(step) => step,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => std::future::pending().await,
        }
    }))
}

/// Whether a send under the old settings is as good as one under the new.
fn sends_alike(old: &Arc<Target>, new: &Arc<Target>) -> bool {
    const PACE: [&str; 5] = ["enabled", "concurrency", "rate_limit", "max_attempts", "max_age_seconds"];
    let mut names = old.given().keys().chain(new.given().keys());
    Arc::ptr_eq(old, new)
        || names.all(|name| PACE.contains(&name.as_str()) || old.given().get(name) == new.given().get(name))
}
