//! The contract of [`Storage`]. It uses nothing but the traits, so that every engine is held to the same.

use super::*;
use crate::{
    api::{AuditRecord, Name, ReasonCode, Selection, SourceActivity, Usage},
    id::{DeadLetterId, EventId},
};

pub async fn lanes_are_read_in_order_and_survive_a_reopening(engine: Engine) {
    let mut fixture = Fixture::on(engine, Limits::default()).await;
    fixture.append(vec![event(ACME, "a", &["x", "y", "x"]), event(OTHER, "theirs", &["x"])]).await;
    fixture.append(vec![event(ACME, "b", &["x"]), event(ACME, "unmatched", &[])]).await;
    assert!(fixture.next_wakeup().await.1.last > 0);
    fixture.settle_all(lane(ACME, "y"), Settled::Finished).await;
    fixture.settle_all(lane(ACME, "x"), Settled::Attempts(3)).await;

    let fixture = fixture.reopen().await;
    assert_eq!(fixture.busy_lanes().await, [lane(ACME, "x"), lane(OTHER, "x")]);
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["a", "a", "b"]);
    assert_eq!(fixture.journal(ACME).await, ["unmatched", "b", "a"]);
    let backlog = fixture.storage.backlog(lane(ACME, "x")).await.unwrap();
    assert_eq!((backlog.entries, backlog.bytes, backlog.oldest.is_some()), (3, 300, true));

    let entries = fixture.entries(lane(ACME, "x")).await;
    let read = LaneRead { positions: 0..=u64::MAX, object: Some(entries[0].object), limit: 1 };
    let page = fixture.storage.read_lane(lane(ACME, "x"), read).await.unwrap();
    assert_eq!((&page.items[..], page.more, entries[0].attempts), (&entries[..1], true, 3));
}

pub async fn a_position_is_never_used_again(engine: Engine) {
    let fixture = Fixture::on(engine, Limits { journal_bytes: 0, ..Limits::default() }).await;
    fixture.append(vec![event(ACME, "a", &["x"])]).await;
    let first = fixture.entries(lane(ACME, "x")).await[0].position;
    fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
    assert!(fixture.journal(ACME).await.is_empty());

    let fixture = fixture.reopen().await;
    fixture.append(vec![event(ACME, "b", &["x"])]).await;
    assert!(fixture.entries(lane(ACME, "x")).await[0].position > first);
}

pub async fn a_post_is_refused_whole_or_shed_by_lane(engine: Engine) {
    let fixture = Fixture::on(engine, Limits { backlog_bytes: 250, ..Limits::default() }).await;
    fixture.append(vec![event(ACME, "a", &["full"])]).await;
    let post = || vec![event(ACME, "b", &["free", "full"]), event(ACME, "c", &["full"])];
    assert_eq!(fixture.try_append(OnFull::Refuse, post()).await, Err(BacklogFull::Lane("full".parse().unwrap())));
    assert_eq!((fixture.texts(lane(ACME, "free")).await.len(), fixture.journal(ACME).await.len()), (0, 1));

    fixture.try_append(OnFull::Shed, post()).await.unwrap();
    assert_eq!(fixture.texts(lane(ACME, "full")).await, ["a", "b"]);
    assert_eq!(fixture.storage.backlog(lane(ACME, "full")).await.unwrap().shed, 1);
}

pub async fn an_event_outlives_the_journal_while_any_lane_needs_it(engine: Engine) {
    let fixture = Fixture::on(engine, Limits { journal_bytes: 20_000, ..Limits::default() }).await;
    fixture.append(vec![event(ACME, "needed", &["x", "y"]), event(OTHER, "theirs", &[])]).await;
    fixture.append((0..1000).map(|n| event(ACME, &n.to_string(), &[])).collect()).await;
    let journal = fixture.journal(ACME).await;
    assert!(journal.len() <= 200 && journal[0] == "999" && !journal.contains(&"needed".to_owned()));
    assert_eq!(fixture.journal(OTHER).await, ["theirs"]);

    fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
    assert_eq!(fixture.texts(lane(ACME, "y")).await, ["needed"]);
}

pub async fn dead_letters_are_bounded_and_the_loss_is_counted(engine: Engine) {
    let fixture = Fixture::on(engine, Limits { dead_letter_bytes: 400, ..Limits::default() }).await;
    fixture.append(["a", "b", "c"].map(|text| event(ACME, text, &["x"])).into()).await;
    let again = settlement(fixture.entries(lane(ACME, "x")).await[0].position, dead());
    fixture.settle_all(lane(ACME, "x"), dead()).await;
    fixture.settle(lane(ACME, "x"), vec![again]).await;

    let list = async |tenant| {
        fixture.storage.dead_letters(tenant, Selection::default(), DeadLetterId::default(), 10).await.unwrap()
    };
    let letters = list(ACME).await;
    assert_eq!(
        (letters.page.items.iter().map(|letter| text(&letter.event)).collect::<Vec<_>>(), letters.evicted),
        (vec!["b".to_owned(), "c".to_owned()], 1)
    );
    assert_eq!(
        fixture.storage.backlog(lane(ACME, "x")).await.unwrap(),
        Backlog { dead_letters: 2, ..Backlog::default() }
    );
    assert!(list(OTHER).await.page.items.is_empty());
    assert_eq!(fixture.storage.purge_dead_letters(OTHER, Selection::default()).await.unwrap(), 0);
    assert_eq!(fixture.storage.purge_dead_letters(ACME, Selection::default()).await.unwrap(), 2);
}

pub async fn a_deleted_tenant_leaves_nothing_and_takes_nothing_more(engine: Engine) {
    let fixture = Fixture::on(engine, Limits::default()).await;
    let key = BlobKey::Revision(RevisionId(7));
    let document = Document { kind: "rule".to_owned(), name: "r".to_owned(), body: "{}".to_owned() };
    for tenant in [ACME, OTHER] {
        fixture
            .storage
            .change(tenant, vec![Change::Put(document.clone()), Change::PutBlob(key, "blob".into())])
            .await
            .unwrap();
        fixture.append(vec![event(tenant, "a", &["x"])]).await;
    }
    fixture.storage.change(ACME, vec![Change::DeleteTenant]).await.unwrap();
    fixture.append(vec![event(ACME, "late", &["x"])]).await;

    assert_eq!(fixture.storage.documents(None).await.unwrap(), [(OTHER, document)]);
    assert_eq!(fixture.busy_lanes().await, [lane(OTHER, "x")]);
    assert_eq!((fixture.storage.blob(ACME, key).await.unwrap(), fixture.journal(ACME).await), (None, vec![]));
    assert_eq!(fixture.storage.blob(OTHER, key).await.unwrap().unwrap(), b"blob");
}

pub async fn an_attempt_log_is_bounded_but_keeps_its_end(engine: Engine) {
    let fixture = Fixture::on(engine, Limits::default()).await;
    fixture.append(vec![event(ACME, "a", &["x", "y"])]).await;
    let entry = fixture.entries(lane(ACME, "y")).await.remove(0);
    let noted = |outcome, note: String| Settlement { note: note.into(), ..settlement(entry.position, outcome) };
    let mut settlements = vec![noted(Settled::Attempts(0), "x".repeat(999)); 1000];
    settlements.push(noted(Settled::Finished, "end".to_owned()));
    fixture.settle(lane(ACME, "y"), settlements).await;

    let [untouched, attempt_log] = &fixture.storage.attempt_logs(ACME, entry.origin, 2).await.unwrap()[..] else {
        panic!("expected two")
    };
    assert_eq!((untouched.count, attempt_log.count), (0, 1001));
    assert!(attempt_log.notes.len() < 70_000 && attempt_log.notes.ends_with("\nend\n"));
}

pub async fn a_guarded_replay_passes_over_what_is_overtaken_or_unseen(engine: Engine) {
    let fixture = Fixture::on(engine, Limits::default()).await;
    let texts = ["settled since", "queued since", "newest"];
    fixture.append(texts.map(|text| event(ACME, text, &["x"])).into()).await;
    fixture.settle_all(lane(ACME, "x"), dead()).await;
    fixture.append(vec![event(ACME, texts[0], &["x"])]).await;
    fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
    fixture.append(vec![event(ACME, texts[1], &["x"])]).await;

    let replay = async |tenant, newest_seen| {
        let replays = (1..).zip(texts).map(|(id, text)| {
            let NewEvent { object, mut deliveries, .. } = event(ACME, text, &["x"]);
            Replay { of: Stored::DeadLetter(DeadLetterId(id)), object, delivery: deliveries.remove(0) }
        });
        let counts = fixture.storage.replay(lane(tenant, "x"), replays.collect(), newest_seen).await.unwrap();
        (counts.replayed, counts.skipped)
    };
    assert_eq!([replay(OTHER, None).await, replay(ACME, Some(0)).await], [(0, 3), (1, 2)]);
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["queued since", "newest"]);
    assert_eq!(replay(ACME, None).await, (2, 1));
}

pub async fn a_listener_gets_each_event_once_and_hears_of_a_gap(engine: Engine) {
    let fixture = Fixture::on(engine, Limits { journal_bytes: 2000, ..Limits::default() }).await;
    let tail_journal = async |cursor| {
        let JournalTail { page, cursor, gap } = fixture.storage.tail_journal(ACME, cursor, 2).await.unwrap();
        (page.items.iter().map(|event| text(&event.body)).collect::<Vec<_>>().join(" "), cursor, gap)
    };
    fixture.append(vec![event(ACME, "before", &[])]).await;
    let (_, start, _) = tail_journal(None).await;
    fixture.append(vec![event(ACME, "a", &[]), event(OTHER, "theirs", &[])]).await;
    fixture.journal(ACME).await;
    fixture.append(vec![event(ACME, "b", &[]), event(ACME, "c", &[])]).await;

    let (first, cursor, gap) = tail_journal(Some(start)).await;
    let (second, cursor, _) = tail_journal(Some(cursor)).await;
    assert_eq!((&*first, &*second, gap), ("a b", "c", false));
    assert_eq!(tail_journal(Some(cursor)).await, (String::new(), cursor, false));
    assert!(tail_journal(Some(EventId(cursor.0 + 1))).await.2, "a cursor from the future");

    fixture.append((0..30).map(|_| event(ACME, "flood", &[])).collect()).await;
    fixture.journal(ACME).await;
    assert!(tail_journal(Some(cursor)).await.2, "a cursor behind the journal");
}

pub async fn usage_and_the_audit_log_outlast_their_tenant(engine: Engine) {
    let fixture = Fixture::on(engine, Limits::default()).await;
    fixture.append(vec![event(ACME, "a", &["x"]), event(ACME, "b", &["x"]), event(OTHER, "c", &[])]).await;
    fixture.settle_all(lane(ACME, "x"), Settled::Attempts(1)).await;
    fixture.settle_all(lane(ACME, "x"), Settled::Finished).await;
    let audit_record =
        |number: i64| Change::Audit(AuditRecord { action: number.to_string(), ..AuditRecord::default() });
    let changes = (0..=AUDIT_ENTRIES).map(audit_record).chain([Change::DeleteTenant]);
    fixture.storage.change(ACME, changes.collect()).await.unwrap();

    let fixture = fixture.reopen().await;
    let usage = async |tenant| {
        let query = UsageQuery { tenant, hours: Timestamp::MIN..Timestamp::MAX, after: None, limit: 10 };
        let mut total = Usage::default();
        fixture.storage.usage(query).await.unwrap().items.iter().for_each(|row| total += row.used);
        total
    };
    assert_eq!(usage(Some(ACME)).await, Usage { events: 2, deliveries: 2, bytes: 20, fuel: 200 });
    assert_eq!(usage(None).await.events, 3);
    let audit = async |tenant| {
        let times = Timestamp::MIN..=Timestamp::MAX;
        let query = AuditQuery { tenant, filter: Default::default(), times, before: u64::MAX, limit: usize::MAX };
        fixture.storage.audit(query).await.unwrap().items
    };
    let log = audit(None).await;
    assert_eq!(
        (log.len() as i64, &*log.last().unwrap().audit_record.action, log[0].tenant.as_deref()),
        (AUDIT_ENTRIES, "1", Some("t1"))
    );
    assert!(audit(Some(OTHER)).await.is_empty());
}

pub async fn a_wakeup_holds_what_a_read_would_give_or_nothing(engine: Engine) {
    let mut fixture = Fixture::on(engine, Limits::default()).await;
    let target = fixture.own_target();
    let mut last = 0;
    for (count, handed_over) in [(1, 2), (3, 6), (11_000, 0)] {
        fixture.append((0..count).map(|_| event(ACME, "a", &[&target, &target])).collect()).await;
        let (key, appended) = fixture.next_commit(last).await;
        let read = LaneRead { positions: last + 1..=u64::MAX, object: None, limit: handed_over };
        assert_eq!(
            (appended.after, &appended.entries),
            (last, &fixture.storage.read_lane(key, read).await.unwrap().items)
        );
        assert!(std::mem::replace(&mut last, appended.last) < appended.last);
    }
}

/// Whatever the engine keeps where, and whenever it is stopped, a lane is a plain queue and a journal a plain list.
pub async fn random_work_agrees_with_a_model(engine: Engine) {
    let mut fixture = Fixture::on(engine, Limits { journal_bytes: 30_000, ..Limits::default() }).await;
    let mut rng = fastrand::Rng::with_seed(1);
    let keys = [lane(ACME, "x"), lane(ACME, "y"), lane(OTHER, "x")];
    // For each lane the texts and attempts that wait.
    let mut queues: [Vec<(String, u32)>; 3] = Default::default();
    let mut theirs = Vec::new();
    let mut delivered = 0;
    let mut accepted = 0;
    let mut dead_letters = [0; 3];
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
                let mut settlements = Vec::new();
                let mut left = Vec::new();
                let only_finished = rng.u8(..3) > 0;
                for (entry, (text, attempts)) in fixture.entries(key.clone()).await.iter().zip(queues[index].drain(..))
                {
                    let (outcome, stays) = match rng.u8(..if only_finished { 8 } else { 10 }) {
                        0 => (None, Some(attempts)),
                        8 => (Some(Settled::Attempts(step)), Some(step)),
                        9 => (Some(dead()), None),
                        _ => (Some(Settled::Finished), None),
                    };
                    left.extend(stays.map(|attempts| (text, attempts)));
                    dead_letters[index] += u64::from(matches!(outcome, Some(Settled::Dead(_))));
                    delivered += u64::from(stays.is_none());
                    let position = entry.position;
                    let used = Usage { deliveries: 1, ..Usage::default() };
                    settlements.extend(outcome.map(|outcome| Settlement { used, ..settlement(position, outcome) }));
                }
                rng.shuffle(&mut settlements);
                queues[index] = left;
                // The second time they change nothing.
                for _ in 0..rng.u8(1..3) {
                    fixture.settle(key.clone(), settlements.clone()).await;
                }
            }
            8 => drop(fixture.storage.journal(key.tenant, EventId::MAX, 1).await.unwrap()),
            _ => fixture = fixture.reopen().await,
        }
        let entries = fixture.entries(key.clone()).await;
        assert_eq!(Vec::from_iter(entries.iter().map(|entry| (text(&entry.event), entry.attempts))), queues[index]);
        assert!(entries.iter().all(|entry| entry.parsed_fields == text(&entry.event)));
        let count = entries.len() as u64;
        let oldest = entries.first().map(|entry| entry.accepted_at);
        let last = entries.last().map_or(0, |entry| entry.position);
        let backlog = Backlog {
            entries: count,
            bytes: 100 * count,
            oldest,
            last,
            dead_letters: dead_letters[index],
            ..Backlog::default()
        };
        assert_eq!(fixture.storage.backlog(key.clone()).await.unwrap(), backlog);
        assert_eq!(fixture.busy_lanes().await.contains(&key), count > 0);
        if let [first, .., last] = &entries[rng.usize(..=entries.len())..] {
            let span = first.position..last.position;
            let within = Vec::from_iter(entries.iter().filter(|it| span.contains(&it.position)).cloned());
            let limit = rng.usize(1..200);
            let newest = fixture.storage.read_lane_backwards(key.clone(), span.clone(), limit).await.unwrap();
            assert!(newest.items.iter().eq(within.iter().rev().take(limit)));
            assert_eq!(newest.more, within.len() > limit);
            let listed = fixture.storage.list_lane(key.clone(), span, limit).await.unwrap();
            let expected = within.iter().take(limit).map(|it| (it.position, it.object));
            assert!(listed.items.iter().map(|it| (it.position, it.object)).eq(expected));
            assert_eq!(listed.more, newest.more);

            let positions = first.position..=last.position - 1;
            let wanted = entries.iter().filter(|it| positions.contains(&it.position) && it.object == first.object);
            let read = LaneRead { positions: positions.clone(), object: Some(first.object), limit: 1000 };
            assert_eq!(fixture.storage.read_lane(key, read).await.unwrap().items, Vec::from_iter(wanted.cloned()));
        }
    }
    let followed = fixture.storage.tail_journal(OTHER, Some(EventId(0)), 10_000).await.unwrap().page.items;
    assert_eq!(Vec::from_iter(followed.iter().map(|event| text(&event.body))), theirs);
    let query = UsageQuery { tenant: None, hours: Timestamp::MIN..Timestamp::MAX, after: None, limit: 10 };
    let mut total = Usage::default();
    fixture.storage.usage(query).await.unwrap().items.iter().for_each(|row| total += row.used);
    assert_eq!((total.events, total.deliveries), (accepted, delivered));
}

pub async fn a_source_keeps_its_last_error(engine: Engine) {
    let fixture = Fixture::on(engine, Limits::default()).await;
    let source = "s".parse::<Name>().unwrap();
    fixture.storage.record_source_contact(ACME, source.clone(), Some("wrong \0".to_owned())).await.unwrap();
    let first = fixture.storage.source_activity(ACME, source.clone()).await.unwrap();
    assert_eq!(
        (first.last_event_at, first.last_seen_at.is_some(), first.last_error_at),
        (None, true, first.last_seen_at)
    );

    fixture.storage.record_source_contact(ACME, source.clone(), None).await.unwrap();
    fixture
        .append(vec![event(ACME, "a", &[]), NewEvent { invalid: Some("no".to_owned()), ..event(ACME, "b", &[]) }])
        .await;
    let later = fixture.storage.source_activity(ACME, source.clone()).await.unwrap();
    assert_eq!((later.accepted, later.invalid, later.last_error_at), (1, 1, first.last_error_at));
    assert!(later.last_error.unwrap().starts_with("wrong") && later.last_event_at == later.last_seen_at);
    assert_eq!(fixture.storage.source_activity(OTHER, source).await.unwrap(), SourceActivity::default());
}

/// The others are large and random, so that an engine has reason to cut them out.
pub async fn a_segment_outside_the_journal_keeps_what_is_needed(engine: Engine) {
    let fixture = Fixture::on(engine, Limits { journal_bytes: 0, ..Limits::default() }).await;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise =
        |targets| NewEvent { body: Vec::from_iter((0..9000).map(|_| rng.u8(..))).into(), ..event(ACME, "", targets) };
    fixture
        .append(vec![
            noise(&[]),
            event(ACME, "a", &["x"]),
            noise(&["y"]),
            noise(&[]),
            noise(&[]),
            event(ACME, "b", &["x"]),
        ])
        .await;
    assert!(fixture.journal(ACME).await.is_empty());
    fixture.settle_all(lane(ACME, "y"), Settled::Finished).await;
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["a", "b"]);
}

pub async fn objects_are_found_in_a_deep_lane_only_while_they_wait(engine: Engine) {
    let fixture = Fixture::on(engine, Limits::default()).await;
    let key = lane(ACME, "x");
    fixture.append((0..7000).map(|n| event(ACME, &n.to_string(), &["x"])).collect()).await;
    let entries = fixture.storage.list_lane(key.clone(), 0..u64::MAX, 7000).await.unwrap().items;
    let object = |n: &usize| event(ACME, &n.to_string(), &[]).object;
    let asked = [6999, 0, 3000, 2999, 7000];
    let expect = async |position, found: &[usize]| {
        let waiting = fixture.storage.waiting_before(key.clone(), asked.iter().map(object).collect(), position).await;
        assert_eq!(waiting.unwrap(), Vec::from_iter(found.iter().map(object)));
    };
    expect(u64::MAX, &[6999, 0, 3000, 2999]).await;
    expect(entries[3000].position, &[0, 2999]).await;
    expect(entries[0].position, &[]).await;

    let finish = |entry: &Listed| settlement(entry.position, Settled::Finished);
    fixture.settle(key.clone(), entries[..3000].iter().map(finish).collect()).await;
    fixture.append(vec![event(ACME, "7000", &["x"]), event(ACME, "0", &["y"])]).await;
    assert_eq!(fixture.storage.backlog(key.clone()).await.unwrap().entries, 4001);
    expect(u64::MAX, &[6999, 3000, 7000]).await;
}

pub async fn a_dead_letter_without_a_rule_gets_the_one_that_matched(engine: Engine) {
    let fixture = Fixture::on(engine, Limits::default()).await;
    fixture.append(vec![event(ACME, "a", &["x"])]).await;
    let cause = Cause { rule: None, reason_code: ReasonCode::Host, reason: "no".into(), attempts: 1, logs: Vec::new() };
    fixture.settle_all(lane(ACME, "x"), Settled::Dead(Box::new(cause))).await;
    let which = Selection { rule: "r".parse().ok(), ..Selection::default() };
    let letters =
        fixture.storage.dead_letters(ACME, which.clone(), DeadLetterId::default(), 10).await.unwrap().page.items;
    assert_eq!(Vec::from_iter(letters.into_iter().map(|letter| letter.cause.rule)), [which.rule]);
}
