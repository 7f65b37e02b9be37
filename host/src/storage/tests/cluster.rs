//! What only the storage that several nodes share must do, on the PostgreSQL that `scripts/test` starts.

use std::time::Duration;

use tokio_postgres::{Client, Config, NoTls};

use super::{super::postgres::Postgres, *};
use crate::{id::TenantId, storage::postgres::Address};

fn host() -> String {
    format!("127.0.0.1:{}", std::env::var("TEST_POSTGRESQL_PORT").expect("run this through scripts/test"))
}

fn url() -> String {
    format!("postgres://tester:p%40ss@{}/postgres", host())
}

pub async fn client() -> Client {
    let stream = tokio::net::TcpStream::connect(host()).await.unwrap();
    let (client, driver) = url().parse::<Config>().unwrap().connect_raw(stream, NoTls).await.unwrap();
    tokio::spawn(driver);
    client
}

pub async fn named_schema() -> (String, Address) {
    let name = format!("store_{:x}", fastrand::u64(..));
    client().await.batch_execute(&format!("CREATE SCHEMA {name}")).await.unwrap();
    let address = Address::parse(&format!("{}?options=-csearch_path%3D{name}", url())).unwrap();
    (name, address)
}

/// Two nodes with the tenant [`ACME`], and a session in their schema.
async fn two_nodes(limits: Limits) -> ([Fixture; 2], Client) {
    let (name, address) = named_schema().await;
    let sql = client().await;
    let open = || Fixture::open(tempfile::tempdir().unwrap(), Some(address.clone()));
    let (first, second) = tokio::join!(open(), open());
    first.storage.change(ACME, vec![Change::PutTenant("acme".parse().unwrap(), Box::new(limits))]).await.unwrap();
    sql.batch_execute(&format!("SET search_path = {name}")).await.unwrap();
    ([first, second], sql)
}

pub async fn until(sql: &Client, condition: &str) {
    let holds = async {
        while !sql.query_one(&format!("SELECT {condition}"), &[]).await.unwrap().get::<_, bool>(0) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), holds).await.expect(condition);
}

fn cluster(node: &Fixture) -> &Postgres {
    node.postgres.as_ref().unwrap()
}

fn put(name: &str, body: &str) -> Change {
    Change::Put(Document { kind: "rule".to_owned(), name: name.to_owned(), body: body.to_owned() })
}

#[tokio::test]
async fn only_the_current_lease_settles() {
    let ([old, new], sql) = two_nodes(Limits::default()).await;
    let key = lane(ACME, "x");
    old.append(vec![event(ACME, "a", &["x"])]).await;
    let position = old.entries(key.clone()).await[0].position;
    let finish = || vec![settlement(position, Settled::Finished)];
    let stale = cluster(&old).acquire_lease(key.clone(), LeasePurpose::Edit).await.unwrap().unwrap();
    assert!(cluster(&new).acquire_lease(key.clone(), LeasePurpose::Edit).await.unwrap().is_none());
    assert!(new.storage.settle(key.clone(), finish()).await.is_err());

    // As if it had been frozen, and has not noticed yet.
    sql.batch_execute("UPDATE lanes SET owner = 1").await.unwrap();
    let _current = cluster(&new).acquire_lease(key.clone(), LeasePurpose::Edit).await.unwrap().unwrap();
    assert!(old.storage.settle(key.clone(), finish()).await.is_err() && !stale.is_valid());
    drop(stale);
    old.append(vec![event(ACME, "b", &["x"])]).await;
    assert_eq!(new.texts(key.clone()).await, ["a", "b"]);
    new.storage.settle(key.clone(), finish()).await.unwrap();
    assert_eq!(old.texts(key).await, ["b"]);
}

#[tokio::test]
async fn a_cursor_misses_nothing_while_nodes_append_at_once() {
    let ([first, second], _) = two_nodes(Limits::default()).await;
    let post = async |node: &Fixture| {
        for _ in 0..100 {
            node.append(vec![event(ACME, "a", &["x"])]).await;
        }
    };
    let read = async {
        let mut seen = 0;
        let mut next = 0;
        while seen < 200 {
            let read = LaneRead { positions: next..=u64::MAX, object: None, limit: 7 };
            let entries = first.storage.read_lane(lane(ACME, "x"), read).await.unwrap().items;
            seen += entries.len();
            next = entries.last().map_or(next, |entry| entry.position + 1);
        }
        seen
    };
    assert_eq!(
        tokio::join!(post(&first), post(&second), tokio::time::timeout(Duration::from_secs(120), read)).2,
        Ok(200)
    );
}

#[tokio::test]
async fn a_change_under_a_lapsed_lock_is_refused_and_others_are_listed() {
    let ([first, second], sql) = two_nodes(Limits::default()).await;
    let (start, unknown) = cluster(&second).catalog_since(None).await.unwrap();
    let _lapsed = cluster(&first).lock(ACME).await.unwrap();
    first.storage.change(ACME, vec![put("a", "1"), put("b", "1")]).await.unwrap();
    second
        .storage
        .change(ACME, vec![put("a", "2"), Change::Delete { kind: "rule", name: "b".to_owned() }])
        .await
        .unwrap();
    let refused = first.storage.change(ACME, vec![put("a", "3")]).await.unwrap_err();
    assert!(refused.cause().contains("another node"), "{refused}");

    let (now, revised) = cluster(&second).catalog_since(Some(start)).await.unwrap();
    let documents = [("a", Some("2".to_owned())), ("b", None)].map(|(name, body)| RevisedDocument {
        kind: "rule".to_owned(),
        name: name.to_owned(),
        body,
    });
    assert_eq!(
        (unknown, revised),
        (
            None,
            Some(vec![Revised { tenant: ACME, is_deleted: false, documents: documents.into(), unread: Vec::new() }])
        )
    );
    assert_eq!(cluster(&second).catalog_since(Some(now)).await.unwrap(), (now, Some(Vec::new())));
    sql.batch_execute("UPDATE bucketsieve SET catalog = catalog + 10001").await.unwrap();
    assert_eq!(cluster(&second).catalog_since(Some(now)).await.unwrap().1, None);
}

#[tokio::test]
async fn the_sweeper_leaves_only_what_is_needed() {
    let ([node, _other], sql) = two_nodes(Limits { journal_seconds: 1, ..Limits::default() }).await;
    let [old, needed] = [1, 2].map(|id| BlobKey::Revision(RevisionId(id)));
    let (sweeper, _) = postgres::Postgres::open(node.address.clone().unwrap(), None).await.unwrap();
    let retire = async |tenant, key| {
        node.storage.change(tenant, vec![Change::PutBlob(key, "".into()), Change::RetireBlob(key)]).await.unwrap();
        sweeper.pass_grace().await.unwrap();
    };
    let operator = Change::PutTenant("operator".parse().unwrap(), Box::default());
    node.storage.change(TenantId::OPERATOR, vec![operator]).await.unwrap();
    node.append(vec![event(ACME, "done", &["x"])]).await;
    retire(ACME, old).await;
    retire(TenantId::OPERATOR, old).await;
    node.append(vec![event(ACME, "waits", &["y"])]).await;
    retire(ACME, needed).await;
    retire(TenantId::OPERATOR, needed).await;
    node.settle_all(lane(ACME, "x"), Settled::Attempts(1)).await;
    node.settle_all(lane(ACME, "x"), dead()).await;
    // By the clock, what waits came long after any blob was retired.
    sql.batch_execute("UPDATE outbox SET oldest_at = oldest_at + 86400000").await.unwrap();

    let rows =
        |tables: &[&str]| Vec::from_iter(tables.iter().map(|it| format!("(SELECT count(*) FROM {it})"))).join(", ");
    let left = rows(&["runs", "attempts", "endings", "blobs"]);
    until(&sql, &format!("({left}, (SELECT max(journal_bytes) FROM tenants)) = (1, 0, 0, 2, 0)")).await;
    assert!(node.storage.blob(ACME, needed).await.unwrap().is_some());
    assert!(node.storage.blob(TenantId::OPERATOR, needed).await.unwrap().is_some());
    assert_eq!(node.texts(lane(ACME, "y")).await, ["waits"]);

    node.storage.change(ACME, vec![Change::DeleteTenant]).await.unwrap();
    until(&sql, "NOT EXISTS (TABLE remains)").await;
    sweeper.pass_grace().await.unwrap();
    let tables = ["runs", "outbox", "lanes", "blobs", "retired", "holds", "dead_letters", "dead_counts"];
    until(&sql, &format!("greatest({}) = 0", rows(&tables))).await;
}

#[tokio::test]
async fn health_is_stored_without_any_settlement() {
    let ([first, second], _) = two_nodes(Limits::default()).await;
    let health = LaneHealth { failing: true, retrying: 3, ..LaneHealth::default() };
    let purpose = LeasePurpose::Deliver(std::sync::Arc::new(health.clone().into()));
    let _lease = cluster(&first).acquire_lease(lane(ACME, "x"), purpose).await.unwrap().unwrap();
    first.storage.settle(lane(ACME, "x"), Vec::new()).await.unwrap();
    assert_eq!(second.storage.backlog(lane(ACME, "x")).await.unwrap().health, health);
}
