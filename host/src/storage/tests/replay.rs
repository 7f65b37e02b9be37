//! What a replay does to the journal that it copies from.

use super::*;
use crate::{
    api::{Replayed, Skip},
    id::{EventId, ObjectId},
};

on_each_engine!(copies_push_out_only_copies, a_kept_journal_outlasts_new_events_up_to_twice_its_bound);

const JOURNAL_BYTES: u64 = 100_000;

async fn with_full_journal(engine: Engine) -> Fixture {
    let fixture = Fixture::on(engine, Limits { journal_bytes: JOURNAL_BYTES, ..Limits::default() }).await;
    post(&fixture, 800).await;
    fixture
}

/// Each of these events is charged a little under 200 bytes. Reading the journal's end flushes them, so that every segment
/// has 20 events however fast the commits follow each other.
async fn post(fixture: &Fixture, events: usize) {
    for _ in 0..events / 20 {
        fixture.append((0..20).map(|_| event(ACME, "a", &[])).collect()).await;
        fixture.storage.journal(ACME, EventId::MAX, 1).await.unwrap();
    }
}

/// The ids of the originals, oldest first, and how many copies there are.
async fn held(fixture: &Fixture) -> (Vec<EventId>, usize) {
    let journal = fixture.storage.journal(ACME, EventId::MAX, 10_000).await.unwrap().items;
    let originals = Vec::from_iter(journal.iter().rev().filter(|it| it.replay_of.is_none()).map(|it| it.id));
    let copies = journal.len() - originals.len();
    (originals, copies)
}

async fn replay(fixture: &Fixture, ids: &[EventId]) -> Replayed {
    let copy = |id: &EventId| Replay {
        of: Stored::Journalled(*id),
        object: ObjectId(id.0),
        delivery: event(ACME, "", &["x"]).deliveries.remove(0),
    };
    let mut total = Replayed::default();
    for some in ids.chunks(100) {
        total += fixture.storage.replay(lane(ACME, "x"), some.iter().map(copy).collect(), None).await.unwrap();
        fixture.storage.journal(ACME, EventId::MAX, 1).await.unwrap();
    }
    total
}

async fn copies_push_out_only_copies(engine: Engine) {
    let fixture = with_full_journal(engine).await;
    let (originals, _) = held(&fixture).await;
    let count = originals.len();
    assert!((400..800).contains(&count));
    for _ in 0..3 {
        assert_eq!(replay(&fixture, &originals).await, Replayed { replayed: count as u64, ..Replayed::default() });
    }
    assert_eq!(fixture.entries(lane(ACME, "x")).await.len(), 3 * count);
    fixture.settle_all(lane(ACME, "x"), Settled::Attempts(1)).await;
    fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
    let (left, copies) = held(&fixture).await;
    assert_eq!(left, originals);
    assert!((1..count).contains(&copies), "{copies}");

    // Once new events have pushed out everything, both allowances are free again.
    post(&fixture, 800).await;
    let (newer, copies) = held(&fixture).await;
    assert!(copies == 0 && newer.len().abs_diff(count) <= 40, "{} and {copies}", newer.len());
    fixture
        .sql(
            "CREATE TABLE settled (bytes bigint CHECK (bytes = 0)); INSERT INTO settled SELECT copy_bytes FROM tenants",
        )
        .await;
    assert_eq!(replay(&fixture, &originals[..2]).await.skipped_because, [(Skip::Gone, 2)].into());
}

async fn a_kept_journal_outlasts_new_events_up_to_twice_its_bound(engine: Engine) {
    let fixture = with_full_journal(engine).await;
    fixture.storage.keep_journal(ACME).await.unwrap();
    let (before, _) = held(&fixture).await;
    post(&fixture, 200).await;
    assert_eq!(held(&fixture).await.0[..before.len()], before);
    post(&fixture, 800).await;
    assert!(held(&fixture).await.0.len() <= 2 * before.len() + 60);
}
