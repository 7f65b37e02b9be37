//! What both engines do about rows that no longer hold what was written.

use super::*;

const FIRST_SEGMENT: &str = "last = (SELECT min(last) FROM runs)";
const FIRST_ROW: &str = "last = (SELECT min(last) FROM outbox)";

on_each_engine!(
    the_entries_of_a_damaged_segment_become_dead_letters_however_it_is_met,
    the_entries_of_a_damaged_row_become_dead_letters_with_their_events,
    entries_are_counted_even_if_nothing_is_left_of_them,
    damage_holds_up_no_purge_no_trim_and_no_deletion,
    a_damaged_reference_never_leads_to_another_tenants_events,
    a_check_finds_every_kind_and_a_repair_sets_it_aside,
);

/// Three segments of [`ACME`], with the events `a b c`, `d` and `e`, and one of [`OTHER`]. All wait for `x`.
async fn filled(engine: Engine, limits: Limits) -> Fixture {
    let fixture = Fixture::on(engine, limits).await;
    for (tenant, texts) in [(ACME, &["a", "b", "c"][..]), (ACME, &["d"]), (ACME, &["e"])] {
        fixture.append(texts.iter().map(|text| event(tenant, text, &["x"])).collect()).await;
        fixture.journal(tenant).await;
    }
    // On PostgreSQL each tenant counts its events apart, and this one's are to come after the others.
    fixture
        .append((0..9).map(|_| event(OTHER, "unmatched", &[])).chain([event(OTHER, "theirs", &["x"])]).collect())
        .await;
    fixture.journal(OTHER).await;
    fixture
}

/// The text of each dead letter's event, all of which must be `damaged`.
async fn set_aside(fixture: &Fixture) -> Vec<String> {
    let letters = fixture.letters(ACME).await;
    assert!(letters.iter().all(|letter| letter.cause.reason_code == ReasonCode::Damaged), "{letters:?}");
    letters.iter().map(|letter| text(&letter.event)).collect()
}

async fn counters(fixture: &Fixture) -> [u64; 3] {
    let backlog = fixture.storage.backlog(lane(ACME, "x")).await.unwrap();
    [backlog.entries, backlog.bytes, backlog.dead_letters]
}

async fn the_entries_of_a_damaged_segment_become_dead_letters_however_it_is_met(engine: Engine) {
    for way in ["forwards", "backwards", "settling", "missing"] {
        let fixture = filled(engine, Limits::default()).await;
        let entries = fixture.entries(lane(ACME, "x")).await;
        match way {
            "missing" => fixture.sql(&format!("DELETE FROM runs WHERE {FIRST_SEGMENT}")).await,
            _ => fixture.flip("runs", "packed", FIRST_SEGMENT).await,
        }
        if way == "backwards" {
            let page = fixture.storage.read_lane_backwards(lane(ACME, "x"), 0..u64::MAX, 10).await.unwrap();
            assert_eq!(page.items, [entries[4].clone(), entries[3].clone()]);
        } else if way == "settling" {
            fixture.settle(lane(ACME, "x"), vec![settlement(entries[0].position, dead())]).await;
        }
        assert_eq!(fixture.texts(lane(ACME, "x")).await, ["d", "e"], "{way}");
        assert_eq!(set_aside(&fixture).await, ["", "", ""]);
        assert_eq!((counters(&fixture).await, fixture.storage.damaged()), ([2, 200, 3], 1));
        if way != "missing" {
            let journal = fixture.storage.journal(ACME, EventId::MAX, 10).await.unwrap().items;
            assert_eq!(Vec::from_iter(journal.iter().map(|event| event.damaged)), [0, 0, 3]);
            assert!(fixture.storage.tail_journal(ACME, Some(EventId(0)), 10).await.unwrap().gap);
        }
    }
}

async fn the_entries_of_a_damaged_row_become_dead_letters_with_their_events(engine: Engine) {
    for (column, is_settled) in [("entries", false), ("objects", true)] {
        let fixture = filled(engine, Limits::default()).await;
        let entries = fixture.entries(lane(ACME, "x")).await;
        fixture.settle(lane(ACME, "x"), vec![settlement(entries[1].position, Settled::Finished)]).await;
        fixture.flip("outbox", column, FIRST_ROW).await;
        if is_settled {
            let done = [0, 4].map(|index| settlement(entries[index].position, Settled::Finished));
            fixture.settle(lane(ACME, "x"), done.into()).await;
            assert_eq!((counters(&fixture).await, set_aside(&fixture).await), ([1, 100, 1], vec!["c".to_owned()]));
        } else {
            assert_eq!(fixture.texts(lane(ACME, "x")).await, ["d", "e"]);
            assert_eq!(set_aside(&fixture).await, ["a", "c"]);
            assert_eq!(counters(&fixture).await, [2, 200, 2]);
        }
        assert!(fixture.letters(ACME).await.iter().all(|letter| letter.cause.rule.is_some()));
        assert_eq!((fixture.storage.damaged(), fixture.storage.check(false).await.unwrap()), (1, vec![]));
    }
}

async fn entries_are_counted_even_if_nothing_is_left_of_them(engine: Engine) {
    let fixture = filled(engine, Limits::default()).await;
    fixture.flip("runs", "packed", FIRST_SEGMENT).await;
    fixture.flip("outbox", "entries", FIRST_ROW).await;
    assert_eq!(fixture.storage.list_lane(lane(ACME, "x"), 0..u64::MAX, 10).await.unwrap().items.len(), 2);
    assert_eq!((set_aside(&fixture).await.len(), counters(&fixture).await), (3, [2, 200, 3]));
}

async fn damage_holds_up_no_purge_no_trim_and_no_deletion(engine: Engine) {
    let fixture = filled(engine, Limits::default()).await;
    let last = fixture.storage.backlog(lane(ACME, "x")).await.unwrap().last;
    fixture.settle(lane(ACME, "x"), vec![settlement(last, dead())]).await;
    fixture.flip("runs", "packed", FIRST_SEGMENT).await;
    let listed = fixture.storage.list_lane(lane(ACME, "x"), 0..u64::MAX, 3).await.unwrap().items;
    fixture.settle(lane(ACME, "x"), listed.iter().map(|it| settlement(it.position, Settled::Finished)).collect()).await;
    assert_eq!((counters(&fixture).await, fixture.storage.damaged()), ([1, 100, 1], 0), "no event was read");

    fixture.flip("outbox", "entries", FIRST_ROW).await;
    let no_journal = Box::new(Limits { journal_bytes: 0, ..Limits::default() });
    fixture.storage.change(ACME, vec![Change::PutTenant("t1".parse().unwrap(), no_journal)]).await.unwrap();
    fixture.append(vec![event(ACME, "f", &["x"]), event(OTHER, "more", &["x"])]).await;
    assert!(fixture.journal(ACME).await.is_empty());
    fixture.storage.change(ACME, vec![Change::DeleteTenant]).await.unwrap();
    assert_eq!(fixture.texts(lane(OTHER, "x")).await, ["theirs", "more"]);
    assert_eq!(fixture.storage.check(false).await.unwrap(), []);
}

async fn a_damaged_reference_never_leads_to_another_tenants_events(engine: Engine) {
    let fixture = filled(engine, Limits::default()).await;
    let theirs = "(SELECT run FROM outbox ORDER BY last DESC LIMIT 1)";
    fixture
        .sql(&format!("UPDATE outbox SET run = {theirs} WHERE last = (SELECT min(last) FROM outbox WHERE run > 1)"))
        .await;
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["a", "b", "c", "e"]);
    assert_eq!(set_aside(&fixture).await, [""]);
    fixture.storage.change(ACME, vec![Change::DeleteTenant]).await.unwrap();
    assert_eq!(fixture.texts(lane(OTHER, "x")).await, ["theirs"]);
}

async fn a_check_finds_every_kind_and_a_repair_sets_it_aside(engine: Engine) {
    let fixture = filled(engine, Limits::default()).await;
    let key = BlobKey::Revision(RevisionId(7));
    let document = Document { kind: "rule".to_owned(), name: "r".to_owned(), body: "{}".to_owned() };
    let save =
        || fixture.storage.change(ACME, vec![Change::Put(document.clone()), Change::PutBlob(key, "blob".into())]);
    save().await.unwrap();
    let last = fixture.storage.backlog(lane(ACME, "x")).await.unwrap().last;
    fixture.settle(lane(ACME, "x"), vec![settlement(last, dead())]).await;
    assert_eq!(fixture.storage.check(true).await.unwrap(), []);

    fixture.flip("runs", "packed", FIRST_SEGMENT).await;
    fixture.flip("outbox", "entries", "run = 4").await;
    for (table, column) in [("endings", "packed"), ("dead_letters", "event"), ("blobs", "body")] {
        fixture.flip(table, column, "true").await;
    }
    fixture.sql("UPDATE documents SET body = '{ }'").await;
    let reads_as_damaged = async || {
        assert_eq!(fixture.storage.blob(ACME, key).await.unwrap(), None);
        assert_eq!(fixture.storage.documents(None).await.unwrap()[0].1.body, "");
        assert_eq!(set_aside(&fixture).await[0], "");
        assert_eq!(fixture.storage.attempt_logs(ACME, EventId(5), 1).await.unwrap()[0].notes, "");
    };
    reads_as_damaged().await;
    assert_eq!(fixture.storage.damaged(), 4);

    let expected = [
        "the backlog of `x` up to event 4",
        "the events stored with event 1",
        "the traces stored with that of event 5",
        "dead letter 1",
        "the stored revision 7",
        "the rule `r`",
    ];
    for repaired in [false, true] {
        let found = expected.map(|what| Damage { tenant: Some("t1".to_owned()), what: what.to_owned(), repaired });
        assert_eq!(fixture.storage.check(repaired).await.unwrap(), found);
    }
    assert_eq!(fixture.storage.check(false).await.unwrap(), []);
    assert_eq!(set_aside(&fixture).await, ["", "d", "", "", ""]);
    assert_eq!(counters(&fixture).await, [0, 0, 5]);
    reads_as_damaged().await;

    save().await.unwrap();
    assert_eq!(fixture.storage.blob(ACME, key).await.unwrap().unwrap(), b"blob");
    assert_eq!(fixture.storage.documents(None).await.unwrap(), [(ACME, document.clone())]);
}

/// The storage whose events stay in the log, since nothing flushes it.
fn unswept(fixture: &mut Fixture) {
    fixture.storage =
        Arc::new(Sqlite::open_for_simulation(&fixture.dir.path().join("db"), Default::default()).unwrap().0);
}

#[tokio::test]
async fn a_damaged_commit_of_the_log_is_reported_and_its_ids_are_not_used_again() {
    let mut fixture = Fixture::new(Limits::default()).await;
    fixture.storage.close().await;
    unswept(&mut fixture);
    for text in ["a", "lost", "b", "lost too"] {
        fixture.append(vec![event(ACME, text, &["x"])]).await;
    }
    let last = fixture.storage.backlog(lane(ACME, "x")).await.unwrap().last;
    fixture.storage.close().await;
    fixture.flip("log", "packed", "id = 2").await;
    fixture.flip("log", "packed", "id = 4").await;

    let fixture = fixture.reopen().await;
    fixture.append(vec![event(ACME, "c", &["x"])]).await;
    assert_eq!(fixture.journal(ACME).await, ["c", "b", "a"]);
    assert!(fixture.entries(lane(ACME, "x")).await[2].position > last);
    assert_eq!(fixture.storage.check(false).await.unwrap().len(), 2);
    let fixture = fixture.reopen().await;
    assert_eq!((fixture.storage.damaged(), fixture.storage.check(true).await.unwrap().len()), (2, 2));
    assert_eq!(fixture.storage.check(false).await.unwrap(), []);
}

#[tokio::test]
async fn a_zeroed_page_of_a_segment_stops_nothing_else() {
    let fixture = Fixture::new(Limits::default()).await;
    let mut rng = fastrand::Rng::with_seed(1);
    let noise = Vec::from_iter((0..40_000).map(|_| rng.u8(..)));
    fixture.append(vec![NewEvent { body: noise.clone().into(), ..event(ACME, "large", &["x"]) }]).await;
    fixture.journal(ACME).await;
    fixture.append(vec![event(ACME, "sound", &["x"])]).await;
    fixture.storage.check(false).await.unwrap();
    fixture.storage.close().await;
    // Each page that holds this part of the event loses its link to the next one too.
    let path = fixture.dir.path().join("db");
    let mut file = std::fs::read(&path).unwrap();
    let holds_it = |page: &&mut [u8]| page.windows(16).any(|bytes| bytes == &noise[20_000..20_016]);
    assert!(file.chunks_mut(4096).filter(holds_it).map(|page| page.fill(0)).count() > 0);
    std::fs::write(&path, file).unwrap();

    // The writer meets it first.
    let fixture = fixture.reopen().await;
    let no_journal = Box::new(Limits { journal_bytes: 0, ..Limits::default() });
    fixture.storage.change(ACME, vec![Change::PutTenant("t1".parse().unwrap(), no_journal)]).await.unwrap();
    fixture.append(vec![event(ACME, "later", &["x"])]).await;
    assert!(fixture.journal(ACME).await.is_empty());
    let first = fixture.storage.list_lane(lane(ACME, "x"), 0..u64::MAX, 1).await.unwrap().items[0].position;
    fixture.settle(lane(ACME, "x"), vec![settlement(first, dead())]).await;
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["sound", "later"]);
    assert_eq!(set_aside(&fixture).await, [""]);

    let found = fixture.storage.check(true).await.unwrap();
    assert!(matches!(&found[..], [pages] if pages.repaired && pages.what.starts_with("the pages")), "{found:?}");
    assert_eq!(fixture.storage.check(false).await.unwrap(), []);
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["sound", "later"]);
}

#[tokio::test]
async fn a_repair_accounts_for_every_entry_whichever_sector_of_the_backlog_is_zeroed() {
    const EVENTS: usize = 600;
    let fixture = Fixture::new(Limits::default()).await;
    let texts = Vec::from_iter((0..EVENTS).map(|number| Digest::of(&number.to_le_bytes()).to_string()));
    fixture.append(texts.iter().map(|text| event(ACME, text, &["x"])).collect()).await;
    fixture.storage.check(false).await.unwrap();
    fixture.storage.close().await;
    let pages: Vec<i64> = {
        let file = fixture.file();
        let mut query = file.prepare("SELECT pageno FROM dbstat WHERE name IN ('runs', 'outbox')").unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let sound = std::fs::read(fixture.dir.path().join("db")).unwrap();
    assert!(pages.len() > 10);

    for (page, sector) in pages.into_iter().flat_map(|page| [0, 3, 7].map(|sector| (page as usize, sector))) {
        let dir = tempfile::tempdir().unwrap();
        let mut file = sound.clone();
        file[(page - 1) * 4096 + sector * 512..][..512].fill(0);
        std::fs::write(dir.path().join("db"), file).unwrap();
        let fixture = Fixture::open(dir, None).await;
        let place = format!("page {page}, sector {sector}");
        assert_eq!(fixture.busy_lanes().await, [lane(ACME, "x")], "{place}");

        let found = fixture.storage.check(true).await.expect(&place);
        assert!(found.iter().all(|damage| damage.repaired), "{place}: {found:?}");
        assert_eq!(fixture.storage.check(false).await.unwrap(), [], "{place}");
        let mut left = fixture.texts(lane(ACME, "x")).await;
        assert_eq!(counters(&fixture).await[0], left.len() as u64, "{place}");
        left.extend(set_aside(&fixture).await);
        assert_eq!(left.len(), EVENTS, "{place}");
        assert!(left.iter().all(|text| text.is_empty() || texts.contains(text)), "{place}");
        fixture.storage.close().await;
    }
}
