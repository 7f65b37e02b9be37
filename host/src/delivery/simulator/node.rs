//! The process under test, with one tenant, one rule and one target, and all that people can do to it.

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tempfile::TempDir;
use tokio::time::Instant;

use super::{
    super::DeliveryParts,
    Sabotage,
    disk::Disk,
    plan::{Action, Weather},
    queue::VISIBILITY_TIMEOUT,
    world::{Connection, Shared},
};
use crate::{
    api::{Name, OnFull, Selection, Span, TargetStatus, TenantSpec},
    budget::{Appetite, WindowShare, Windows},
    catalog::{Catalog, Keyring, LocalSync, Resource, SavedTarget, Tenant},
    clock::Clock,
    delivery::{Delivery, lane::Tuning, wiring::Wiring},
    digest::ShortId,
    event::Event,
    id::{DeadLetterId, RevisionId, TenantId},
    pipeline::Pipeline,
    rule::{Revision, Rule},
    sandbox::Sandbox,
    storage::{
        Append, BlobKey, CatalogStore, Change, DeadLetter, LaneKey, LaneRead, NewDelivery, NewEvent, Outbox,
        SingleNode, Storage, sqlite::Sqlite,
    },
    targets::Target,
};

const TENANT: TenantId = TenantId(1);

/// No rule has a filter, so all simulations can share a sandbox that never runs.
static SANDBOX: LazyLock<Arc<Sandbox>> = LazyLock::new(|| Arc::new(Sandbox::offline("unused".into()).unwrap()));
static KEYRING: LazyLock<Arc<Keyring>> = LazyLock::new(|| Arc::new(Keyring::parse(&Keyring::generate()).unwrap()));

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

pub fn lane() -> LaneKey {
    LaneKey { tenant: TENANT, target: name("sink") }
}

/// What a start makes.
#[derive(Clone)]
pub struct Process {
    pub storage: Arc<Sqlite>,
    pub delivery: Arc<Delivery>,
}

pub struct Node {
    world: Shared,
    dir: TempDir,
    clock: Clock,
    /// By how many seconds the wall clock has been stepped.
    steps: Arc<AtomicI64>,
    catalog: Arc<Catalog>,
    windows: Windows,
    crowd: Vec<WindowShare>,
    process: Process,
    address: u32,
    saves: u64,
    is_paused: bool,
    revision: i64,
    events: u128,
}

impl Node {
    pub async fn new(world: Shared) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let steps = Arc::new(AtomicI64::new(0));
        let started = Instant::now();
        let stepped = Arc::clone(&steps);
        let clock = Clock::new(move || {
            let start = Timestamp::from_second(4_000_000_000).unwrap();
            start + started.elapsed() + SignedDuration::from_secs(stepped.load(Ordering::Relaxed))
        });
        let catalog = Arc::new(Catalog::new(Arc::default()));
        catalog.publish(catalog.blank(TENANT, name("acme")));
        let windows = Windows::new(64 << 20);
        let process = Process::start(&world, &dir, &clock, &catalog, &windows).await;
        let mut node = Self {
            world,
            dir,
            clock,
            steps,
            catalog,
            windows,
            crowd: Vec::new(),
            process,
            address: 0,
            saves: 0,
            is_paused: false,
            revision: 0,
            events: 0,
        };
        let tenant = Tenant::put(&name("acme"), TenantSpec::default(), Vec::new());
        node.change(vec![Change::PutTenant(name("acme"), Box::default()), tenant]).await;
        node.save_target().await;
        node.revise_rule().await;
        node
    }

    fn tenant(&self) -> Arc<Tenant> {
        self.catalog.by_id(TENANT).unwrap()
    }

    pub async fn status(&self) -> TargetStatus {
        self.process.delivery.status(&self.tenant(), &lane().target).await.unwrap()
    }

    pub fn process(&self) -> Process {
        self.process.clone()
    }

    pub fn running_lanes(&self) -> usize {
        self.process.delivery.running()
    }

    /// The other lanes come, or go again.
    fn stir_crowd(&mut self) {
        let count = if self.crowd.is_empty() && self.world.lock().plan.is_crowded { 1024 } else { 0 };
        self.crowd = (0..count).map(|number| self.windows.join(TenantId(100 + number))).collect();
        self.crowd.iter_mut().for_each(|share| _ = share.allowance(Appetite::Sending));
    }

    pub async fn act(&mut self, action: Action) {
        self.stir_crowd();
        let delivery = Arc::clone(&self.process.delivery);
        let tenant = self.tenant();
        let target = lane().target;
        match action {
            Action::Post(objects) => self.post(&objects).await,
            Action::Turn(weather) => self.world.lock().weather = weather,
            Action::Stop => {
                delivery.stop(Duration::from_secs(5)).await;
                self.restart().await;
            }
            Action::Crash => self.restart().await,
            Action::EditAddress => {
                self.address += 1;
                self.save_target().await;
            }
            Action::EditPace => self.save_target().await,
            Action::Pause | Action::Resume => {
                self.is_paused = matches!(action, Action::Pause);
                self.save_target().await;
            }
            Action::ReviseRule => self.revise_rule().await,
            Action::ReplayDeadLetters => drop(delivery.replay_dead_letters(&tenant, Selection::default()).await),
            Action::ReplayJournal => {
                drop(delivery.replay_journal(&tenant, tenant.target(&target).unwrap(), &Span::default()).await);
            }
            Action::Requeue => drop(self.with_sound_storage(delivery.requeue(&tenant, &target)).await),
            Action::Purge => {
                self.with_sound_storage(delivery.purge(&tenant, &target)).await.unwrap();
                self.world.lock().ledger.accepted.iter_mut().for_each(|delivery| delivery.is_purged = true);
            }
            Action::StepClock(seconds) => {
                self.steps.fetch_add(seconds, Ordering::Relaxed);
                self.process.storage.sweep().await.unwrap();
            }
        }
    }

    /// Runs something that holds the lane, so that it is known to have been done whole.
    async fn with_sound_storage<T>(&self, work: impl Future<Output = T>) -> T {
        let weather = self.world.lock().weather;
        if matches!(weather, Weather::StorageFails(_) | Weather::HostFails) {
            self.world.lock().weather = Weather::Fair;
        }
        let mut work = std::pin::pin!(work);
        // Its first step claims the lane. Sends that start before the lane has heard of that are abandoned too.
        let early = futures_util::FutureExt::now_or_never(work.as_mut());
        self.world.lock().ledger.disrupt();
        let result = match early {
            Some(result) => result,
            None => work.await,
        };
        self.world.lock().weather = weather;
        result
    }

    async fn post(&mut self, objects: &[usize]) {
        let tenant = self.tenant();
        let mut events = Vec::new();
        for &number in objects {
            self.events += 1;
            let id = ShortId(self.events.to_le_bytes());
            let event = Event::sample("s3:ObjectCreated:Put", json!({"key": number.to_string()}));
            let mut world = self.world.lock();
            world.numbers.insert(event.object(), number);
            world.ledger.accept(id, number);
            events.push(NewEvent {
                tenant: TENANT,
                body: event.envelope().clone(),
                parsed_fields: event.parsed_fields(),
                invalid: None,
                object: event.object(),
                deliveries: vec![NewDelivery::under(&tenant.rules["all"], id)],
            });
        }
        let received_at = self.clock.now();
        let append = Append {
            source: name("store"),
            on_full: OnFull::default(),
            received_at,
            events,
            unclaimed: 0,
            portion: Default::default(),
        };
        self.process.storage.append(append).await.unwrap().unwrap();
    }

    async fn change(&self, changes: Vec<Change>) {
        let next = self.tenant().after(&changes, &KEYRING).unwrap();
        self.process.storage.change(TENANT, changes).await.unwrap();
        self.catalog.publish(next);
    }

    async fn save_target(&mut self) {
        self.saves += 1;
        let plan = self.world.lock().plan.clone();
        let mut settings = match plan.has_batches {
            true => json!({"kind": "nats", "url": format!("nats://host{}.invalid", self.address), "subject": "events"}),
            false => json!({"kind": "webhook", "url": format!("http://host{}.invalid", self.address)}),
        };
        settings["concurrency"] = json!(plan.concurrency);
        if plan.is_queue {
            settings = json!({"kind": "queue", "visibility_timeout_seconds": VISIBILITY_TIMEOUT.as_secs()});
        }
        settings["max_attempts"] = json!(plan.max_attempts);
        // Far beyond every step of the clock, and different in each save.
        settings["max_age_seconds"] = json!(10_000_000 + self.saves);
        let target = Target::parse(&name("acme"), lane().target, settings.as_object().unwrap().clone()).unwrap();
        let is_elsewhere =
            self.tenant().target("sink").is_some_and(|old| old.given().get("url") != settings.get("url"));
        let mut saved = SavedTarget::new(target);
        saved.paused = self.is_paused;
        self.change(vec![saved.seal(&self.tenant(), &KEYRING)]).await;
        if is_elsewhere {
            self.world.lock().ledger.disrupt();
        }
    }

    /// The old revision is retired at once, so only the backlog keeps it.
    async fn revise_rule(&mut self) {
        self.revision += 1;
        let revision = Revision {
            secrets: Default::default(),
            id: RevisionId(self.revision),
            rule: name("all"),
            number: self.revision as u32,
            saved_at: self.clock.now(),
            spec: serde_json::from_value(json!({"bucket": "photos", "target": "sink"})).unwrap(),
            code: Vec::new(),
            earlier: Vec::new(),
            s3: None,
        };
        let blob = Change::PutBlob(BlobKey::Revision(revision.id), json!(revision).to_string().into());
        let retirement = Change::RetireBlob(BlobKey::Revision(RevisionId(self.revision - 1)));
        self.change(vec![blob, Rule::put(&revision.rule, &revision), retirement]).await;
    }

    async fn restart(&mut self) {
        self.halt().await;
        self.world.lock().ledger.restart();
        // The tasks of the old process never end, so they never give back what they have taken.
        let mut tenant = Tenant::clone(&self.tenant());
        tenant.quotas = Arc::default();
        self.catalog.publish(tenant);
        self.process = Process::start(&self.world, &self.dir, &self.clock, &self.catalog, &self.windows).await;
    }

    pub async fn resume_if_paused(&mut self) {
        if self.is_paused {
            self.act(Action::Resume).await;
        }
    }

    /// Cuts the process off from the storage and the target, wherever it is.
    pub fn freeze(&self) {
        self.world.lock().session += 1;
        self.process.delivery.stop.cancel();
    }

    pub async fn halt(&self) {
        self.freeze();
        self.process.storage.close().await;
    }

    /// Tells the ledger of the dead letters that the storage has now.
    pub async fn count_the_dead(&self) {
        let letters = self.dead_letters().await;
        let mut world = self.world.lock();
        let max_attempts = world.plan.max_attempts;
        letters.iter().for_each(|letter| world.ledger.bury(letter.delivery_id, &letter.cause, max_attempts));
    }

    pub async fn dead_letters(&self) -> Vec<DeadLetter> {
        let mut letters = Vec::<DeadLetter>::new();
        loop {
            let after = letters.last().map_or(DeadLetterId::default(), |letter| letter.id);
            let page = self.process.storage.dead_letters(TENANT, Selection::default(), after, 1000).await.unwrap().page;
            letters.extend(page.items);
            if !page.more {
                return letters;
            }
        }
    }

    pub async fn waiting(&self) -> Vec<ShortId> {
        let mut ids = Vec::new();
        let mut from = 0;
        loop {
            let read = LaneRead { positions: from..=u64::MAX, object: None, limit: 1000 };
            let page = self.process.storage.read_lane(lane(), read).await.unwrap();
            let Some(last) = page.items.last() else { return ids };
            from = last.position + 1;
            ids.extend(page.items.iter().map(|entry| entry.id));
        }
    }
}

impl Process {
    async fn start(world: &Shared, dir: &TempDir, clock: &Clock, catalog: &Arc<Catalog>, windows: &Windows) -> Self {
        let (storage, wakeups) = Sqlite::open_for_simulation(&dir.path().join("db"), clock.clone()).unwrap();
        let storage = Arc::new(storage);
        let (session, tuning, sabotage) = {
            let world = world.lock();
            (world.session, world.plan.tuning, world.sabotage)
        };
        let tuning = match sabotage {
            Some(Sabotage::Stall) => Tuning { overtakes: false, ..tuning },
            Some(Sabotage::BelievedStreak) => Tuning { rejections_in_a_row: u32::MAX, ..tuning },
            Some(Sabotage::CountedRateLimit) | None => tuning,
        };
        let disk = Arc::new(Disk { storage: Arc::clone(&storage), world: Arc::clone(world), session });
        let connection = Arc::new(Connection { world: Arc::clone(world), session });
        let wiring = Wiring {
            connect: Box::new(move |_, _| connection.clone()),
            clock: clock.clone(),
            tuning,
            windows: Some(windows.clone()),
        };
        let parts = DeliveryParts {
            catalog: Arc::clone(catalog),
            sync: Arc::new(LocalSync(Arc::clone(catalog))),
            outbox: disk.clone(),
            history: storage.clone(),
            statistics: storage.clone(),
            erasure: storage.clone(),
            cluster: Arc::new(SingleNode(disk.clone())),
            pipeline: Pipeline::new(Arc::clone(&SANDBOX), disk),
            metrics: Arc::default(),
            wakeups,
        };
        let delivery = Delivery::start_with(wiring, parts);
        Self { storage, delivery: delivery.await.unwrap() }
    }
}
