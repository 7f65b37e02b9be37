//! Writes that go in steps, and the bounds on all that a tenant has.

use std::time::Duration;

use jiff::Timestamp;

use super::{ACME, Engine, Fixture, OTHER, append_of, event, lane, on_each_engine};
use crate::{
    api::{Limits, OnFull},
    digest::Digest,
    storage::{Append, BacklogFull, BlobKey, Change, Document, Portion, Post, StepId, queue::Weight, steps},
};

fn post(numbers: std::ops::Range<usize>, portion: Portion) -> Append {
    let events = numbers.map(|number| event(ACME, &number.to_string(), &["a", "b"])).collect();
    Append { portion, ..append_of(events) }
}

fn texts(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| number.to_string()).collect()
}

pub async fn all_backlogs_together_are_bounded(engine: Engine) {
    let fixture = Fixture::on(engine, Limits { total_backlog_bytes: Some(300), ..Limits::default() }).await;
    fixture.append(vec![event(ACME, "1", &["a", "b"])]).await;
    let fixture = fixture.reopen().await;
    assert_eq!(fixture.try_append(OnFull::Refuse, vec![event(ACME, "2", &["c", "d"])]).await, Err(BacklogFull::Total));
    fixture.try_append(OnFull::Shed, vec![event(ACME, "3", &["c", "d"]), event(OTHER, "4", &["d"])]).await.unwrap();
    let shed = fixture.storage.backlog(lane(ACME, "d")).await.unwrap();
    assert_eq!((shed.entries, shed.shed), (0, 1));
    assert_eq!([fixture.texts(lane(ACME, "c")).await, fixture.texts(lane(OTHER, "d")).await], [["3"], ["4"]]);

    fixture.settle_all(lane(ACME, "a"), crate::storage::Settled::Finished).await;
    fixture.append(vec![event(ACME, "5", &["d"])]).await;
}

pub async fn a_post_in_steps_is_taken_whole_or_not_at_all(engine: Engine) {
    let fixture = Fixture::on(engine, Limits { backlog_bytes: 250_000, ..Limits::default() }).await;
    let append = async |numbers, may_go_on: bool| {
        let Append { source, on_full, events, .. } = post(numbers, Portion::Whole);
        let mut post = Post::new(source, on_full);
        events.into_iter().for_each(|event| post.push(event));
        assert!(post.has_steps());
        post.store_in_steps(&*fixture.storage, ACME, || may_go_on).await
    };
    assert!(append(0..2000, false).await.is_err());
    assert_eq!(append(0..2000, true).await, Ok(Ok(())));
    assert_eq!(append(2000..4000, true).await, Ok(Err(BacklogFull::Lane("a".parse().unwrap()))));
    assert_eq!(fixture.texts(lane(ACME, "b")).await, texts(0..2000));
    assert_eq!(fixture.storage.left_over_posts(Timestamp::MIN, Timestamp::MAX).await.unwrap(), []);
}

pub async fn a_crash_finishes_an_accepted_post_once_and_drops_another(engine: Engine) {
    let fixture = Fixture::on(engine, Limits::default()).await;
    let step = |post_id: i64, number: usize| {
        post(3 * number..3 * number + 3, Portion::Step(StepId { post: post_id, number: number as i64 }))
    };
    for (post, number) in [(1, 0), (1, 1), (1, 2), (2, 0), (2, 1)] {
        let id = StepId { post, number: number as i64 };
        fixture
            .storage
            .stage_step(Weight::COMMON, ACME, id, steps::Step::of(&step(post, number)).packed)
            .await
            .unwrap();
    }
    assert!(fixture.storage.accept_post(1).await.unwrap());
    for _ in 0..2 {
        fixture.storage.append(step(1, 0)).await.unwrap().unwrap();
    }
    assert_eq!(fixture.texts(lane(ACME, "a")).await, texts(0..3));

    let fixture = fixture.reopen().await;
    steps::finish_left_over(&*fixture.storage, Duration::ZERO, Duration::ZERO).await.unwrap();
    assert_eq!(fixture.texts(lane(ACME, "a")).await, texts(0..9));
    assert!(!fixture.storage.accept_post(2).await.unwrap());
}

pub async fn a_staged_change_shows_only_when_it_is_committed_and_is_counted(engine: Engine) {
    let fixture = Fixture::on(engine, Limits::default()).await;
    let storage = &fixture.storage;
    let wasm: Vec<u8> = (0..700_000).map(|number| (number % 251) as u8).collect();
    let key = BlobKey::Module(Digest::of(&wasm));
    // Parts are cut within its characters.
    let document = Document { kind: "rule".to_owned(), name: "r".to_owned(), body: "€".repeat(100_000) };
    let changes = vec![Change::PutBlob(key, wasm.clone().into()), Change::Put(document.clone())];

    let staged = storage.stage(ACME, changes).await.unwrap();
    assert!(matches!(staged[0], Change::Staged(_)) && storage.documents(None).await.unwrap().is_empty());
    storage.change(ACME, staged).await.unwrap();
    let fixture = fixture.reopen().await;
    let storage = &fixture.storage;
    assert!(storage.blob(ACME, key).await.unwrap() == Some(wasm));
    assert!(storage.documents(None).await.unwrap() == [(ACME, document)]);
    assert!(storage.check(false).await.unwrap().is_empty());
    assert_eq!([storage.stored_bytes(ACME).await.unwrap(), storage.stored_bytes(OTHER).await.unwrap()], [1_000_000, 0]);

    let never_committed = vec![Change::PutBlob(BlobKey::Module(Digest::of(b"")), vec![1; 300_000].into())];
    drop(storage.stage(ACME, never_committed).await.unwrap());
    storage.change(ACME, vec![Change::Delete { kind: "rule", name: "r".to_owned() }]).await.unwrap();
    fixture.pass_grace().await.wait_for_stored_bytes(700_000).await;
}

pub async fn a_held_blob_goes_once_it_is_released(engine: Engine) {
    let fixture = Fixture::on(engine, Limits::default()).await;
    fixture.append(vec![event(ACME, "waits", &["a"])]).await;
    let keys = [b"1", b"2"].map(|wasm| BlobKey::Module(Digest::of(wasm)));
    let changes = keys.iter().flat_map(|key| [Change::PutBlob(*key, vec![0; 10].into()), Change::RetireBlob(*key)]);
    fixture.storage.change(ACME, changes.collect()).await.unwrap();
    let fixture = fixture.pass_grace().await;
    while fixture.storage.held_blobs(ACME).await.unwrap().len() < 2 {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    fixture.storage.release_blobs(ACME, vec![keys[0]]).await.unwrap();
    fixture.wait_for_stored_bytes(10).await;
    assert_eq!(fixture.storage.held_blobs(ACME).await.unwrap(), [keys[1]]);
}

impl Fixture {
    /// SQLite ends the grace of all retired blobs when it is opened.
    async fn pass_grace(self) -> Self {
        #[cfg(feature = "servers")]
        if let Some(postgres) = &self.postgres {
            postgres.pass_grace().await.unwrap();
            return self;
        }
        self.reopen().await
    }

    async fn wait_for_stored_bytes(&self, bytes: u64) {
        let wait = async {
            while self.storage.stored_bytes(ACME).await.unwrap() != bytes {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
    }
}

on_each_engine!(
    all_backlogs_together_are_bounded,
    a_post_in_steps_is_taken_whole_or_not_at_all,
    a_crash_finishes_an_accepted_post_once_and_drops_another,
    a_staged_change_shows_only_when_it_is_committed_and_is_counted,
    a_held_blob_goes_once_it_is_released,
);
