//! The contract of [`Store`]. The tests use nothing but the trait, so that any engine can be held to them.

use jiff::Timestamp;
use tempfile::TempDir;

use super::{sqlite::Sqlite, *};
use crate::{
    model::{Digest, Limits, ShortId},
    rule::RevisionId,
    source::OnFull,
};

const ACME: TenantId = TenantId(1);
const OTHER: TenantId = TenantId(2);

pub(super) struct Fixture {
    pub store: Box<dyn Store>,
    wakeups: Wakeups,
    pub dir: TempDir,
}

pub(super) fn lane(tenant: TenantId, target: &str) -> LaneKey {
    LaneKey { tenant, target: target.parse().unwrap() }
}

/// An event of 100 bytes that starts with `text`, for these targets.
pub(super) fn event(tenant: TenantId, text: &str, targets: &[&str]) -> NewEvent {
    let delivery = |target: &&str| NewDelivery {
        revision: RevisionId(7),
        route: Route {
            rule: "r".parse().unwrap(),
            revision: 1,
            target: target.parse().unwrap(),
            id: ShortId([9; 16]),
            shed: false,
        },
    };
    let (body, object) = (format!("{text:100}").into(), Digest::of(text.as_bytes()).to_u64());
    NewEvent {
        tenant,
        body,
        outline: text.into(),
        invalid: None,
        object,
        deliveries: targets.iter().map(delivery).collect(),
    }
}

fn text(body: &[u8]) -> String {
    str::from_utf8(body).unwrap().trim().to_owned()
}

fn dead() -> Settled {
    let (rule, reason_code, reason) = (Some("r".parse().unwrap()), "fail".to_owned(), "no".to_owned());
    Settled::Dead(Box::new(Cause { rule, reason_code, reason, attempts: 1, logs: Vec::new() }))
}

impl Fixture {
    /// With the tenants [`ACME`], which has `limits`, and [`OTHER`].
    pub async fn new(limits: Limits) -> Self {
        let fixture = Self::open(tempfile::tempdir().unwrap());
        for (tenant, limits) in [(ACME, limits), (OTHER, Limits::default())] {
            fixture
                .store
                .change(tenant, vec![Change::PutTenant(format!("t{}", tenant.0).parse().unwrap(), Box::new(limits))])
                .await
                .unwrap();
        }
        fixture
    }

    fn open(dir: TempDir) -> Self {
        let (store, wakeups) = Sqlite::open(&dir.path().join("db"), 0).unwrap();
        Self { store: Box::new(store), wakeups, dir }
    }

    async fn reopen(self) -> Self {
        self.store.close().await;
        Self::open(self.dir)
    }

    async fn try_append(&self, on_full: OnFull, events: Vec<NewEvent>) -> Result<(), BacklogFull> {
        let append =
            Append { source: "s".parse().unwrap(), on_full, received_at: Timestamp::now(), events, unclaimed: 0 };
        self.store.append(append).await.unwrap()
    }

    pub async fn append(&self, events: Vec<NewEvent>) {
        self.try_append(OnFull::Refuse, events).await.unwrap();
    }

    async fn entries(&self, lane: LaneKey) -> Vec<Entry> {
        self.store
            .read_lane(lane, LaneRead { positions: 0..=u64::MAX, object: None, limit: 10_000 })
            .await
            .unwrap()
            .items
    }

    async fn busy_lanes(&self) -> Vec<LaneKey> {
        self.store.backlogs().await.unwrap().into_iter().map(|(key, _)| key).collect()
    }

    async fn texts(&self, lane: LaneKey) -> Vec<String> {
        self.entries(lane).await.iter().map(|entry| text(&entry.event)).collect()
    }

    pub async fn settle_all(&self, lane: LaneKey, outcome: Settled) {
        let entries = self.entries(lane.clone()).await;
        let settlements = entries.iter().map(|entry| Settlement {
            position: entry.position,
            outcome: outcome.clone(),
            note: "{}".into(),
            used: Usage { events: 0, deliveries: 1, bytes: 10, fuel: 100 },
        });
        self.store.settle(lane, settlements.collect()).await.unwrap();
    }

    pub async fn journal(&self, tenant: TenantId) -> Vec<String> {
        self.store
            .journal(tenant, u64::MAX, 10_000)
            .await
            .unwrap()
            .items
            .iter()
            .map(|event| text(&event.body))
            .collect()
    }
}

#[tokio::test]
async fn lanes_are_read_in_order_and_survive_a_reopening() {
    let mut fixture = Fixture::new(Limits::default()).await;
    fixture.append(vec![event(ACME, "a", &["x", "y", "x"]), event(OTHER, "theirs", &["x"])]).await;
    fixture.append(vec![event(ACME, "b", &["x"]), event(ACME, "unmatched", &[])]).await;
    assert!(fixture.wakeups.recv().await.is_some());
    fixture.settle_all(lane(ACME, "y"), Settled::Finished).await;
    fixture.settle_all(lane(ACME, "x"), Settled::Attempts(3)).await;

    let fixture = fixture.reopen().await;
    assert_eq!(fixture.busy_lanes().await, [lane(ACME, "x"), lane(OTHER, "x")]);
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["a", "a", "b"]);
    assert_eq!(fixture.journal(ACME).await, ["unmatched", "b", "a"]);
    let backlog = fixture.store.backlog(lane(ACME, "x")).await.unwrap();
    assert_eq!((backlog.entries, backlog.bytes, backlog.oldest.is_some()), (3, 300, true));

    let entries = fixture.entries(lane(ACME, "x")).await;
    let read = LaneRead { positions: 0..=u64::MAX, object: Some(entries[0].object), limit: 1 };
    let page = fixture.store.read_lane(lane(ACME, "x"), read).await.unwrap();
    assert_eq!((&page.items[..], page.more, entries[0].attempts), (&entries[..1], true, 3));
}

#[tokio::test]
async fn a_position_is_never_used_again() {
    let fixture = Fixture::new(Limits { journal_bytes: 0, ..Limits::default() }).await;
    fixture.append(vec![event(ACME, "a", &["x"])]).await;
    let first = fixture.entries(lane(ACME, "x")).await[0].position;
    fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
    assert!(fixture.journal(ACME).await.is_empty());

    let fixture = fixture.reopen().await;
    fixture.append(vec![event(ACME, "b", &["x"])]).await;
    assert!(fixture.entries(lane(ACME, "x")).await[0].position > first);
}

#[tokio::test]
async fn a_post_is_refused_whole_or_shed_by_lane() {
    let fixture = Fixture::new(Limits { backlog_bytes: 250, ..Limits::default() }).await;
    fixture.append(vec![event(ACME, "a", &["full"])]).await;
    let post = || vec![event(ACME, "b", &["free", "full"]), event(ACME, "c", &["full"])];
    assert_eq!(fixture.try_append(OnFull::Refuse, post()).await, Err(BacklogFull("full".parse().unwrap())));
    assert_eq!((fixture.texts(lane(ACME, "free")).await.len(), fixture.journal(ACME).await.len()), (0, 1));

    fixture.try_append(OnFull::Shed, post()).await.unwrap();
    assert_eq!(fixture.texts(lane(ACME, "full")).await, ["a", "b"]);
    assert_eq!(fixture.store.backlog(lane(ACME, "full")).await.unwrap().shed, 1);
}

#[tokio::test]
async fn an_event_outlives_the_journal_while_any_lane_needs_it() {
    let fixture = Fixture::new(Limits { journal_bytes: 20_000, ..Limits::default() }).await;
    fixture.append(vec![event(ACME, "needed", &["x", "y"]), event(OTHER, "theirs", &[])]).await;
    fixture.append((0..1000).map(|n| event(ACME, &n.to_string(), &[])).collect()).await;
    let journal = fixture.journal(ACME).await;
    assert!(journal.len() <= 200 && journal[0] == "999" && !journal.contains(&"needed".to_owned()));
    assert_eq!(fixture.journal(OTHER).await, ["theirs"]);

    fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
    assert_eq!(fixture.texts(lane(ACME, "y")).await, ["needed"]);
}

#[tokio::test]
async fn dead_letters_are_bounded_and_the_loss_is_counted() {
    let fixture = Fixture::new(Limits { dead_letter_bytes: 400, ..Limits::default() }).await;
    fixture.append(["a", "b", "c"].map(|text| event(ACME, text, &["x"])).into()).await;
    let again = Settlement {
        position: fixture.entries(lane(ACME, "x")).await[0].position,
        outcome: dead(),
        note: "{}".into(),
        used: Usage::default(),
    };
    fixture.settle_all(lane(ACME, "x"), dead()).await;
    fixture.store.settle(lane(ACME, "x"), vec![again]).await.unwrap();

    let list = async |tenant| fixture.store.dead_letters(tenant, Selection::default(), 0, 10).await.unwrap();
    let letters = list(ACME).await;
    assert_eq!(
        (letters.page.items.iter().map(|letter| text(&letter.event)).collect::<Vec<_>>(), letters.evicted),
        (vec!["b".to_owned(), "c".to_owned()], 1)
    );
    assert_eq!(fixture.store.backlog(lane(ACME, "x")).await.unwrap(), Backlog::default());
    assert!(list(OTHER).await.page.items.is_empty());
    assert_eq!(fixture.store.purge_dead_letters(OTHER, Selection::default()).await.unwrap(), 0);
    assert_eq!(fixture.store.purge_dead_letters(ACME, Selection::default()).await.unwrap(), 2);
}

#[tokio::test]
async fn a_deleted_tenant_leaves_nothing_and_takes_nothing_more() {
    let fixture = Fixture::new(Limits::default()).await;
    let key = BlobKey::Revision(RevisionId(7));
    let document = Document { kind: "rule".to_owned(), name: "r".to_owned(), body: "{}".to_owned() };
    for tenant in [ACME, OTHER] {
        fixture
            .store
            .change(tenant, vec![Change::Put(document.clone()), Change::PutBlob(key, "blob".into())])
            .await
            .unwrap();
        fixture.append(vec![event(tenant, "a", &["x"])]).await;
    }
    fixture.store.change(ACME, vec![Change::DeleteTenant]).await.unwrap();
    fixture.append(vec![event(ACME, "late", &["x"])]).await;

    assert_eq!(fixture.store.documents(None).await.unwrap(), [(OTHER, document)]);
    assert_eq!(fixture.busy_lanes().await, [lane(OTHER, "x")]);
    assert_eq!((fixture.store.blob(ACME, key).await.unwrap(), fixture.journal(ACME).await), (None, vec![]));
    assert_eq!(fixture.store.blob(OTHER, key).await.unwrap().unwrap(), b"blob");
}

#[tokio::test]
async fn a_trail_is_bounded_but_keeps_its_end() {
    let fixture = Fixture::new(Limits::default()).await;
    fixture.append(vec![event(ACME, "a", &["x", "y"])]).await;
    let entry = fixture.entries(lane(ACME, "y")).await.remove(0);
    let noted = |outcome, note: String| Settlement {
        position: entry.position,
        outcome,
        note: note.into(),
        used: Usage::default(),
    };
    let mut settlements = vec![noted(Settled::Attempts(0), "x".repeat(999)); 1000];
    settlements.push(noted(Settled::Finished, "end".to_owned()));
    fixture.store.settle(lane(ACME, "y"), settlements).await.unwrap();

    let [untouched, trail] = &fixture.store.trails(ACME, entry.origin, 2).await.unwrap()[..] else {
        panic!("expected two")
    };
    assert_eq!((untouched.count, trail.count), (0, 1001));
    assert!(trail.notes.len() < 70_000 && trail.notes.ends_with("\nend\n"));
}

#[tokio::test]
async fn a_guarded_replay_passes_over_what_is_overtaken_or_unseen() {
    let fixture = Fixture::new(Limits::default()).await;
    let texts = ["settled since", "queued since", "newest"];
    fixture.append(texts.map(|text| event(ACME, text, &["x"])).into()).await;
    fixture.settle_all(lane(ACME, "x"), dead()).await;
    fixture.append(vec![event(ACME, texts[0], &["x"])]).await;
    fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
    fixture.append(vec![event(ACME, texts[1], &["x"])]).await;

    let replay = async |tenant, newest_seen| {
        let replays = (1..).zip(texts).map(|(id, text)| {
            let NewEvent { object, mut deliveries, .. } = event(ACME, text, &["x"]);
            Replay { of: Stored::DeadLetter(id), object, delivery: deliveries.remove(0) }
        });
        let tally = fixture.store.replay(lane(tenant, "x"), replays.collect(), newest_seen).await.unwrap();
        (tally.replayed, tally.skipped)
    };
    assert_eq!([replay(OTHER, None).await, replay(ACME, Some(0)).await], [(0, 3), (1, 2)]);
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["queued since", "newest"]);
    assert_eq!(replay(ACME, None).await, (2, 1));
}

#[tokio::test]
async fn a_follower_gets_each_event_once_and_hears_of_a_gap() {
    let fixture = Fixture::new(Limits { journal_bytes: 2000, ..Limits::default() }).await;
    let follow = async |cursor| {
        let Followed { page, cursor, gap } = fixture.store.follow(ACME, cursor, 2).await.unwrap();
        (page.items.iter().map(|event| text(&event.body)).collect::<Vec<_>>().join(" "), cursor, gap)
    };
    fixture.append(vec![event(ACME, "before", &[])]).await;
    let (_, start, _) = follow(None).await;
    fixture.append(vec![event(ACME, "a", &[]), event(OTHER, "theirs", &[])]).await;
    fixture.journal(ACME).await;
    fixture.append(vec![event(ACME, "b", &[]), event(ACME, "c", &[])]).await;

    let (first, cursor, gap) = follow(Some(start)).await;
    let (second, cursor, _) = follow(Some(cursor)).await;
    assert_eq!((&*first, &*second, gap), ("a b", "c", false));
    assert_eq!(follow(Some(cursor)).await, (String::new(), cursor, false));
    assert!(follow(Some(cursor + 1)).await.2, "a cursor from the future");

    fixture.append((0..30).map(|_| event(ACME, "flood", &[])).collect()).await;
    fixture.journal(ACME).await;
    assert!(follow(Some(cursor)).await.2, "a cursor behind the journal");
}

#[tokio::test]
async fn usage_and_the_audit_log_outlast_their_tenant() {
    let fixture = Fixture::new(Limits::default()).await;
    fixture.append(vec![event(ACME, "a", &["x"]), event(ACME, "b", &["x"]), event(OTHER, "c", &[])]).await;
    fixture.settle_all(lane(ACME, "x"), Settled::Attempts(1)).await;
    fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
    let deed =
        |number: i64| Change::Audit(Deed { actor: String::new(), action: number.to_string(), resource: String::new() });
    let changes = (0..=AUDIT_ENTRIES).map(deed).chain([Change::DeleteTenant]);
    fixture.store.change(ACME, changes.collect()).await.unwrap();

    let fixture = fixture.reopen().await;
    let usage = async |tenant| {
        let query = UsageQuery { tenant, hours: Timestamp::MIN..Timestamp::MAX, after: None, limit: 10 };
        let mut total = Usage::default();
        fixture.store.usage(query).await.unwrap().items.iter().for_each(|row| total += row.used);
        total
    };
    assert_eq!(usage(Some(ACME)).await, Usage { events: 2, deliveries: 2, bytes: 20, fuel: 200 });
    assert_eq!(usage(None).await.events, 3);
    let log = fixture.store.audit(None, u64::MAX, usize::MAX).await.unwrap().items;
    assert_eq!(
        (log.len() as i64, &*log.last().unwrap().deed.action, log[0].tenant.as_deref()),
        (AUDIT_ENTRIES, "1", Some("t1"))
    );
    assert!(fixture.store.audit(Some(OTHER), u64::MAX, 10).await.unwrap().items.is_empty());
}

#[tokio::test]
async fn a_wakeup_holds_what_a_read_would_give_or_nothing() {
    let mut fixture = Fixture::new(Limits::default()).await;
    let mut last = 0;
    for (count, handed_over) in [(1, 2), (3, 6), (11_000, 0)] {
        fixture.append((0..count).map(|_| event(ACME, "a", &["x", "x"])).collect()).await;
        let (key, fed) = fixture.wakeups.recv().await.unwrap();
        let read = LaneRead { positions: last + 1..=u64::MAX, object: None, limit: handed_over };
        assert_eq!((fed.after, &fed.entries), (last, &fixture.store.read_lane(key, read).await.unwrap().items));
        assert!(std::mem::replace(&mut last, fed.last) < fed.last);
    }
}

/// Whatever the engine keeps where, and whenever it is stopped, a lane is a plain queue and a journal a plain list.
#[tokio::test]
async fn random_work_agrees_with_a_model() {
    let (mut fixture, mut rng) =
        (Fixture::new(Limits { journal_bytes: 30_000, ..Limits::default() }).await, fastrand::Rng::with_seed(1));
    let keys = [lane(ACME, "x"), lane(ACME, "y"), lane(OTHER, "x")];
    // For each lane the texts and attempts that wait.
    let mut queues: [Vec<(String, u32)>; 3] = Default::default();
    let (mut theirs, mut delivered, mut accepted) = (Vec::new(), 0, 0);
    for step in 0..400 {
        let index = rng.usize(..3);
        let key = keys[index].clone();
        match rng.u8(..10) {
            0..4 => {
                let texts = Vec::from_iter((0..rng.usize(1..60)).map(|_| format!("object-{}", rng.u8(..40))));
                let (targets, lanes): (&[&str], &[usize]) = match index {
                    0 => (&["x"], &[0]),
                    1 => (&["y", "x"], &[1, 0]),
                    _ => (&["x"], &[2]),
                };
                fixture.append(texts.iter().map(|text| event(key.tenant, text, targets)).collect()).await;
                lanes.iter().for_each(|lane| queues[*lane].extend(texts.iter().map(|text| (text.clone(), 0))));
                accepted += texts.len() as u64;
                theirs.extend(texts.into_iter().filter(|_| key.tenant == OTHER));
            }
            4..8 => {
                let (mut settlements, mut left, only_finished) = (Vec::new(), Vec::new(), rng.u8(..3) > 0);
                for (entry, (text, attempts)) in fixture.entries(key.clone()).await.iter().zip(queues[index].drain(..))
                {
                    let (outcome, stays) = match rng.u8(..if only_finished { 8 } else { 10 }) {
                        0 => (None, Some(attempts)),
                        8 => (Some(Settled::Attempts(step)), Some(step)),
                        9 => (Some(dead()), None),
                        _ => (Some(Settled::Finished), None),
                    };
                    left.extend(stays.map(|attempts| (text, attempts)));
                    delivered += u64::from(stays.is_none());
                    let (position, used) = (entry.position, Usage { deliveries: 1, ..Usage::default() });
                    settlements.extend(outcome.map(|outcome| Settlement {
                        position,
                        outcome,
                        note: "{}".into(),
                        used,
                    }));
                }
                rng.shuffle(&mut settlements);
                queues[index] = left;
                // The second time they change nothing.
                for _ in 0..rng.u8(1..3) {
                    fixture.store.settle(key.clone(), settlements.clone()).await.unwrap();
                }
            }
            8 => drop(fixture.store.journal(key.tenant, u64::MAX, 1).await.unwrap()),
            _ => fixture = fixture.reopen().await,
        }
        let entries = fixture.entries(key.clone()).await;
        assert_eq!(Vec::from_iter(entries.iter().map(|entry| (text(&entry.event), entry.attempts))), queues[index]);
        assert!(entries.iter().all(|entry| entry.outline == text(&entry.event)));
        let (count, oldest) = (entries.len() as u64, entries.first().map(|entry| entry.accepted_at));
        let backlog = Backlog { entries: count, bytes: 100 * count, oldest, shed: 0 };
        assert_eq!(fixture.store.backlog(key.clone()).await.unwrap(), backlog);
        assert_eq!(fixture.busy_lanes().await.contains(&key), count > 0);
        if let [first, .., last] = &entries[rng.usize(..=entries.len())..] {
            let positions = first.position..=last.position - 1;
            let wanted = entries.iter().filter(|it| positions.contains(&it.position) && it.object == first.object);
            let read = LaneRead { positions: positions.clone(), object: Some(first.object), limit: 1000 };
            assert_eq!(fixture.store.read_lane(key, read).await.unwrap().items, Vec::from_iter(wanted.cloned()));
        }
    }
    let followed = fixture.store.follow(OTHER, Some(0), 10_000).await.unwrap().page.items;
    assert_eq!(Vec::from_iter(followed.iter().map(|event| text(&event.body))), theirs);
    let query = UsageQuery { tenant: None, hours: Timestamp::MIN..Timestamp::MAX, after: None, limit: 10 };
    let mut total = Usage::default();
    fixture.store.usage(query).await.unwrap().items.iter().for_each(|row| total += row.used);
    assert_eq!((total.events, total.deliveries), (accepted, delivered));
}
