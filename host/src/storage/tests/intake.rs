//! The events that nodes take in without a lock, while they wait for their flush and after it.

use futures_util::future::join_all;
use tokio_postgres::Client;

use super::{
    cluster::{client, until},
    *,
};

async fn session_of(fixture: &Fixture) -> Client {
    let sql = client().await;
    sql.batch_execute(&format!("SET search_path = {}", fixture.schema.as_ref().unwrap())).await.unwrap();
    sql
}

/// No node can flush until the result commits.
async fn hold_flushes(fixture: &Fixture) -> Client {
    let sql = session_of(fixture).await;
    sql.batch_execute("BEGIN; SELECT FROM tenants FOR NO KEY UPDATE").await.unwrap();
    sql
}

async fn number(sql: &Client, query: &str) -> i64 {
    sql.query_one(query, &[]).await.unwrap().get(0)
}

fn nodes(fixture: &Fixture) -> [&Fixture; 2] {
    [fixture, fixture.peer.as_ref().unwrap()]
}

#[tokio::test]
async fn nodes_acknowledge_while_the_tenant_is_locked_and_order_holds_across_them() {
    let fixture = Fixture::on(Engine::Cluster, Limits::default()).await;
    let nodes = nodes(&fixture);
    let held = hold_flushes(&fixture).await;
    let mut texts = Vec::from_iter((0..20).map(|number| number.to_string()));
    for (text, node) in texts.iter().zip(nodes.iter().cycle()) {
        node.append(vec![event(ACME, text, &["x"])]).await;
    }
    assert_eq!(number(&held, "SELECT count(*) FROM intake").await, 20);

    // This post is too large for the intake, and must still come after all that is there.
    let large = vec![event(ACME, "large", &["x"]); 2000];
    tokio::join!(fixture.append(large), async { held.batch_execute("COMMIT").await.unwrap() });
    texts.extend(vec!["large".to_owned(); 2000]);
    assert_eq!(fixture.texts(lane(ACME, "x")).await, texts);
}

#[tokio::test]
async fn an_acknowledged_event_shows_at_once_on_the_other_node() {
    let fixture = Fixture::on(Engine::Cluster, Limits::default()).await;
    let nodes = nodes(&fixture);
    for count in 1..=40 {
        let [poster, reader] = [0, 1].map(|offset| nodes[(count / 4 + offset) % 2]);
        poster.append(vec![event(ACME, "a", &["x"])]).await;
        let seen = match count % 4 {
            0 => reader.journal(ACME).await.len() as u64,
            1 => reader.storage.backlog(lane(ACME, "x")).await.unwrap().entries,
            2 => reader.storage.backlogs().await.unwrap().iter().map(|(_, backlog)| backlog.entries).sum(),
            _ => reader.storage.source_activity(ACME, "s".parse().unwrap()).await.unwrap().accepted,
        };
        assert_eq!(seen, count as u64);
    }
}

#[tokio::test]
async fn a_row_that_commits_late_or_whose_node_is_gone_is_flushed_without_a_notification() {
    let fixture = Fixture::on(Engine::Cluster, Limits::default()).await;
    let late = session_of(&fixture).await;
    let append = format::appends::stand_in(vec![event(ACME, "late", &["x"])]);
    let insert = "INSERT INTO intake (tenant, target, life, bytes, packed) VALUES (1, 'x', 0, 100, $1)";
    late.batch_execute("BEGIN").await.unwrap();
    late.execute(insert, &[&format::appends::pack(ACME, &[append])]).await.unwrap();
    fixture.append(vec![event(ACME, "prompt", &["x"])]).await;
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["prompt"]);

    late.batch_execute("COMMIT").await.unwrap();
    until(&late, "(SELECT entries FROM lanes) = 2 AND NOT EXISTS (TABLE intake)").await;
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["prompt", "late"]);
}

#[tokio::test]
async fn a_backlog_passes_its_limit_by_at_most_one_mib_for_each_node() {
    const LIMIT: u64 = 3 << 20;
    const POST_BYTES: u64 = 20_000;
    let fixture = Fixture::on(Engine::Cluster, Limits { backlog_bytes: LIMIT, ..Limits::default() }).await;
    let post = || vec![NewEvent { body: vec![b'a'; POST_BYTES as usize].into(), ..event(ACME, "", &["x"]) }];
    let until_refused = async |node: &Fixture| {
        let mut accepted = 0;
        while node.try_append(OnFull::Refuse, post()).await.is_ok() {
            accepted += POST_BYTES;
            assert!(accepted < 10 * LIMIT);
        }
        accepted
    };
    let senders = nodes(&fixture).repeat(8);
    let accepted: u64 = join_all(senders.into_iter().map(until_refused)).await.into_iter().sum();

    assert_eq!(fixture.storage.backlog(lane(ACME, "x")).await.unwrap().bytes, accepted);
    assert!((LIMIT - POST_BYTES..=LIMIT + (2 << 20)).contains(&accepted), "{accepted}");
    let rows_ever = number(&session_of(&fixture).await, "SELECT last_value FROM intake_number_seq").await;
    assert!(rows_ever > 1, "the intake was not used");
}

#[tokio::test]
async fn a_damaged_row_shows_in_the_journal_and_holds_up_no_other() {
    let fixture = Fixture::on(Engine::Cluster, Limits::default()).await;
    let held = hold_flushes(&fixture).await;
    for text in ["a", "lost", "b"] {
        fixture.append(vec![event(ACME, text, &["x"])]).await;
    }
    fixture.flip("intake", "packed", "number = 2").await;
    let found = fixture.storage.check(false).await.unwrap();
    assert!(matches!(&found[..], [damage] if damage.what.contains("number 2 of the intake")), "{found:?}");

    held.batch_execute("COMMIT").await.unwrap();
    assert_eq!(fixture.texts(lane(ACME, "x")).await, ["a", "b"]);
    let journal = fixture.storage.journal(ACME, EventId::MAX, 10).await.unwrap().items;
    assert_eq!(Vec::from_iter(journal.iter().map(|event| event.invalid.is_some())), [false, true, false]);
    assert_eq!(fixture.storage.check(false).await.unwrap(), []);
}

#[tokio::test]
async fn the_rows_of_a_deleted_tenant_leave_the_intake() {
    let fixture = Fixture::on(Engine::Cluster, Limits::default()).await;
    let held = hold_flushes(&fixture).await;
    fixture.append(vec![event(ACME, "a", &["x"]), event(OTHER, "theirs", &["x"])]).await;
    held.batch_execute("DELETE FROM tenants WHERE tenant = 1; COMMIT").await.unwrap();
    until(&held, "NOT EXISTS (TABLE intake)").await;
    assert_eq!(fixture.busy_lanes().await, [lane(OTHER, "x")]);
}

#[tokio::test]
async fn a_shared_source_counts_a_post_for_several_tenants_once() {
    let fixture = Fixture::on(Engine::Cluster, Limits::default()).await;
    let operator = Change::PutTenant("operator".parse().unwrap(), Box::default());
    fixture.storage.change(TenantId::OPERATOR, vec![operator]).await.unwrap();
    let source = crate::api::Name::reference("shared:store").unwrap();
    for events in [vec![event(ACME, "a", &["x"]), event(OTHER, "b", &[])], Vec::new()] {
        let append = Append { source: source.clone(), unclaimed: 3, ..format::appends::stand_in(events) };
        fixture.storage.append(append).await.unwrap().unwrap();
    }
    let activity = fixture.storage.source_activity(TenantId::OPERATOR, source).await.unwrap();
    assert_eq!((activity.accepted, activity.unclaimed), (2, 6));
}

#[tokio::test]
async fn a_node_that_is_alone_lets_the_events_of_a_crowd_gather_in_order() {
    let fixture = Fixture::on(Engine::Postgres, Limits::default()).await;
    let crowd = Vec::from_iter((10..210).map(TenantId));
    for tenant in &crowd {
        let put = Change::PutTenant(format!("t{}", tenant.0).parse().unwrap(), Box::default());
        fixture.storage.change(*tenant, vec![put]).await.unwrap();
    }
    let post = async |text| fixture.append(crowd.iter().map(|tenant| event(*tenant, text, &["x"])).collect()).await;
    // The first makes the tenants rest, so the second gathers.
    tokio::join!(post("a"), post("a"));
    post("b").await;

    let sql = session_of(&fixture).await;
    until(&sql, "(SELECT sum(entries) FROM lanes) = 600").await;
    assert!(number(&sql, "SELECT last_value FROM intake_number_seq").await >= 200);
    for tenant in crowd {
        assert_eq!(fixture.texts(lane(tenant, "x")).await, ["a", "a", "b"]);
    }
}
