//! The storage of either engine to test, and the list of what both must pass.

#[cfg(feature = "servers")]
mod cluster;
mod contract;
mod damage;
#[cfg(feature = "servers")]
mod intake;
mod replay;
mod space;
mod upgrade;

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use tempfile::TempDir;

use self::contract::*;
use super::{sqlite::Sqlite, *};
use crate::{
    api::{FaultKind, Limits, OnFull, ReasonCode, Selection, Usage},
    digest::{Digest, ShortId},
    id::{DeadLetterId, EventId, ObjectId, Position, RevisionId, TenantId},
};

const ACME: TenantId = TenantId(1);
const OTHER: TenantId = TenantId(2);

#[derive(Clone, Copy)]
enum Engine {
    Sqlite,
    #[cfg(feature = "servers")]
    Postgres,
    /// One of two nodes on PostgreSQL, so that its events go through the intake.
    #[cfg(feature = "servers")]
    Cluster,
}

pub(super) struct Fixture {
    leases: tokio::sync::Mutex<HashMap<LaneKey, Box<dyn Lease>>>,
    pub storage: Arc<dyn Storage>,
    postgres: Option<Arc<postgres::Postgres>>,
    wakeups: Wakeups,
    pub dir: TempDir,
    /// `None` for SQLite.
    address: Option<postgres::Address>,
    /// Of PostgreSQL.
    schema: Option<String>,
    /// The other node of [`Engine::Cluster`].
    peer: Option<Box<Fixture>>,
}

pub(super) fn lane(tenant: TenantId, target: &str) -> LaneKey {
    LaneKey { tenant, target: target.parse().unwrap() }
}

/// An event of 100 bytes that starts with `text`, for these targets.
pub(super) fn event(tenant: TenantId, text: &str, targets: &[&str]) -> NewEvent {
    let delivery = |target: &&str| NewDelivery {
        revision: RevisionId(7),
        route: MatchedRule {
            rule: "r".parse().unwrap(),
            revision: 1,
            target: target.parse().unwrap(),
            id: ShortId([9; 16]),
            shed: false,
        },
    };
    let body = format!("{text:100}").into();
    let object = ObjectId(Digest::of(text.as_bytes()).to_u64());
    NewEvent {
        tenant,
        body,
        parsed_fields: text.into(),
        invalid: None,
        object,
        deliveries: targets.iter().map(delivery).collect(),
    }
}

/// A whole POST to the source `s`, which is refused if a backlog is full.
pub(super) fn append_of(events: Vec<NewEvent>) -> Append {
    Append {
        source: "s".parse().unwrap(),
        on_full: OnFull::Refuse,
        received_at: Timestamp::now(),
        events,
        unclaimed: 0,
        portion: Portion::Whole,
    }
}

pub(super) fn settlement(position: Position, outcome: Settled) -> Settlement {
    Settlement { event_bytes: 0, position, outcome, note: "{}".into(), used: Usage::default() }
}

fn text(body: &[u8]) -> String {
    String::from_utf8_lossy(body).trim().to_owned()
}

fn dead() -> Settled {
    let rule = Some("r".parse().unwrap());
    let reason_code = ReasonCode::Fault(FaultKind::Fail);
    let reason = "no".to_owned();
    Settled::Dead(Box::new(Cause { rule, reason_code, reason, attempts: 1, logs: Vec::new() }))
}

impl Fixture {
    pub async fn new(limits: Limits) -> Self {
        Self::on(Engine::Sqlite, limits).await
    }

    /// With the tenants [`ACME`], which has `limits`, and [`OTHER`].
    async fn on(engine: Engine, limits: Limits) -> Self {
        let (schema, address) = match engine {
            Engine::Sqlite => None,
            #[cfg(feature = "servers")]
            Engine::Postgres | Engine::Cluster => Some(cluster::named_schema().await),
        }
        .unzip();
        let peer = match engine {
            #[cfg(feature = "servers")]
            Engine::Cluster => Some(Box::new(Self::open(tempfile::tempdir().unwrap(), address.clone()).await)),
            _ => None,
        };
        let fixture = Self { schema, peer, ..Self::open(tempfile::tempdir().unwrap(), address).await };
        let peer = fixture.peer.as_ref().and_then(|peer| peer.postgres.as_ref());
        while peer.is_some_and(|peer| peer.size() < 2) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        for (tenant, limits) in [(ACME, limits), (OTHER, Limits::default())] {
            fixture
                .storage
                .change(tenant, vec![Change::PutTenant(format!("t{}", tenant.0).parse().unwrap(), Box::new(limits))])
                .await
                .unwrap();
        }
        fixture
    }

    async fn open(dir: TempDir, address: Option<postgres::Address>) -> Self {
        let Some(address) = address else {
            let (storage, wakeups) = Sqlite::open(&dir.path().join("db"), 0).unwrap();
            return Self {
                leases: Default::default(),
                storage: Arc::new(storage),
                postgres: None,
                wakeups,
                dir,
                address: None,
                schema: None,
                peer: None,
            };
        };
        let (storage, wakeups) = postgres::Postgres::open(address.clone(), None).await.unwrap();
        storage.join().await.unwrap();
        let storage = Arc::new(storage);
        Self {
            leases: Default::default(),
            storage: storage.clone(),
            postgres: Some(storage),
            wakeups,
            dir,
            address: Some(address),
            schema: None,
            peer: None,
        }
    }

    async fn reopen(self) -> Self {
        self.storage.close().await;
        Self { schema: self.schema, peer: self.peer, ..Self::open(self.dir, self.address).await }
    }

    /// Runs statements behind the storage's back.
    async fn sql(&self, statements: &str) {
        #[cfg(feature = "servers")]
        if let Some(schema) = &self.schema {
            let statements = format!("SET search_path = {schema}; {statements}");
            return cluster::client().await.batch_execute(&statements).await.unwrap();
        }
        self.file().execute_batch(statements).unwrap();
    }

    fn file(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.dir.path().join("db")).unwrap()
    }

    /// Flips a bit in the middle of a binary column, in the one row that meets `condition`.
    async fn flip(&self, table: &str, column: &str, condition: &str) {
        if self.schema.is_some() {
            let bit = format!("{column}, 4 * octet_length({column})");
            return self
                .sql(&format!("UPDATE {table} SET {column} = set_bit({bit}, 1 - get_bit({bit})) WHERE {condition}"))
                .await;
        }
        let file = self.file();
        let select = format!("SELECT {column} FROM {table} WHERE {condition}");
        let mut bytes: Vec<u8> = file.query_one(&select, [], |row| row.get(0)).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        file.execute(&format!("UPDATE {table} SET {column} = ? WHERE {condition}"), [bytes]).unwrap();
    }

    async fn letters(&self, tenant: TenantId) -> Vec<DeadLetter> {
        self.storage
            .dead_letters(tenant, Selection::default(), DeadLetterId::default(), 10_000)
            .await
            .unwrap()
            .page
            .items
    }

    /// Of either node.
    async fn next_wakeup(&mut self) -> (LaneKey, Appended) {
        let wakeup = async {
            let Some(peer) = &mut self.peer else { return self.wakeups.recv().await };
            tokio::select! { ours = self.wakeups.recv() => ours, theirs = peer.wakeups.recv() => theirs }
        };
        tokio::time::timeout(Duration::from_secs(120), wakeup).await.unwrap().unwrap()
    }

    /// A target of [`ACME`] whose lane this node would deliver.
    fn own_target(&self) -> String {
        let is_ours = |target: &String| self.postgres.as_ref().is_none_or(|node| node.is_ours(&lane(ACME, target)));
        (0..1000).map(|number| format!("t{number}")).find(is_ours).unwrap()
    }

    /// The wakeup of the commit that followed the position `after`. A cluster's storage sends others too.
    async fn next_commit(&mut self, after: u64) -> (LaneKey, Appended) {
        loop {
            let (key, appended) = self.next_wakeup().await;
            if appended.last > after && (appended.after > 0 || !appended.entries.is_empty()) {
                return (key, appended);
            }
        }
    }

    async fn settle(&self, lane: LaneKey, settlements: Vec<Settlement>) {
        let mut leases = self.leases.lock().await;
        if let Some(cluster) = self.postgres.as_ref().filter(|_| !leases.contains_key(&lane)) {
            leases
                .insert(lane.clone(), cluster.acquire_lease(lane.clone(), LeasePurpose::Edit).await.unwrap().unwrap());
        }
        self.storage.settle(lane, settlements).await.unwrap();
    }

    async fn try_append(&self, on_full: OnFull, events: Vec<NewEvent>) -> Result<(), BacklogFull> {
        self.storage.append(Append { on_full, ..append_of(events) }).await.unwrap()
    }

    pub async fn append(&self, events: Vec<NewEvent>) {
        self.try_append(OnFull::Refuse, events).await.unwrap();
    }

    async fn entries(&self, lane: LaneKey) -> Vec<Entry> {
        // A read may lack the entries that have not been counted.
        self.storage.backlog(lane.clone()).await.unwrap();
        self.storage
            .read_lane(lane, LaneRead { positions: 0..=u64::MAX, object: None, limit: 10_000 })
            .await
            .unwrap()
            .items
    }

    async fn busy_lanes(&self) -> Vec<LaneKey> {
        self.storage.backlogs().await.unwrap().into_iter().map(|(key, _)| key).collect()
    }

    async fn texts(&self, lane: LaneKey) -> Vec<String> {
        self.entries(lane).await.iter().map(|entry| text(&entry.event)).collect()
    }

    pub async fn settle_all(&self, lane: LaneKey, outcome: Settled) {
        let entries = self.entries(lane.clone()).await;
        let used = Usage { events: 0, deliveries: 1, bytes: 10, fuel: 100 };
        let settlements =
            entries.iter().map(|entry| Settlement { used, ..settlement(entry.position, outcome.clone()) });
        self.settle(lane, settlements.collect()).await;
    }

    pub async fn journal(&self, tenant: TenantId) -> Vec<String> {
        self.storage
            .journal(tenant, EventId::MAX, 10_000)
            .await
            .unwrap()
            .items
            .iter()
            .map(|event| text(&event.body))
            .collect()
    }
}

macro_rules! on_each_engine {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Engine::Sqlite).await;
            })*
        }

        #[cfg(feature = "servers")]
        mod on_postgres {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Engine::Postgres).await;
            })*
        }

        #[cfg(feature = "servers")]
        mod on_two_nodes {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Engine::Cluster).await;
            })*
        }
    };
}

use on_each_engine;

on_each_engine!(
    lanes_are_read_in_order_and_survive_a_reopening,
    a_position_is_never_used_again,
    a_post_is_refused_whole_or_shed_by_lane,
    an_event_outlives_the_journal_while_any_lane_needs_it,
    dead_letters_are_bounded_and_the_loss_is_counted,
    a_deleted_tenant_leaves_nothing_and_takes_nothing_more,
    an_attempt_log_is_bounded_but_keeps_its_end,
    a_guarded_replay_passes_over_what_is_overtaken_or_unseen,
    a_listener_gets_each_event_once_and_hears_of_a_gap,
    usage_and_the_audit_log_outlast_their_tenant,
    a_wakeup_holds_what_a_read_would_give_or_nothing,
    random_work_agrees_with_a_model,
    a_source_keeps_its_last_error,
    objects_are_found_in_a_deep_lane_only_while_they_wait,
    a_dead_letter_without_a_rule_gets_the_one_that_matched,
    a_segment_outside_the_journal_keeps_what_is_needed
);
