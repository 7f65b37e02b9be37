//! Stored rows that are damaged.

use bucketsieve_tests::{Receiver, Server, Shell, Tenant, assert_mentions, events::put};
use serde_json::json;

const OLDEST_RUN: &str = "last = (SELECT min(last) FROM runs)";
const OLDEST_ROW: &str = "last = (SELECT min(last) FROM outbox)";

/// Flips a bit in the middle of a binary column, in each row that meets `condition`.
async fn flip(server: &Server, table: &str, column: &str, condition: &str) {
    if let Some(database) = &server.database {
        let bit = format!("{column}, 4 * octet_length({column})");
        let flipped = format!("set_bit({bit}, 1 - get_bit({bit}))");
        return database.execute(&format!("UPDATE {table} SET {column} = {flipped} WHERE {condition}")).await;
    }
    let file = rusqlite::Connection::open(server.data_dir().join("bucketsieve.db")).unwrap();
    let mut select = file.prepare(&format!("SELECT {column} FROM {table} WHERE {condition}")).unwrap();
    let values: Vec<Vec<u8>> = select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    assert!(!values.is_empty());
    for sound in values {
        let mut flipped = sound.clone();
        flipped[sound.len() / 2] ^= 1;
        file.execute(&format!("UPDATE {table} SET {column} = ? WHERE {column} = ?"), [flipped, sound]).unwrap();
    }
}

/// A tenant whose paused target waits for `a` and `b`, which are stored together, and for `c`.
async fn with_backlog(server: &Server, hook: &Receiver) -> Tenant {
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    tenant.act("pause", json!({})).await;
    for keys in [&["a", "b"][..], &["c"]] {
        tenant.send(keys.iter().map(|key| put(key))).await;
        // On SQLite, a search moves the tenant's events from the log into the tables.
        tenant.trace(keys[0]).await;
    }
    tenant
}

#[tokio::test]
async fn damaged_events_are_set_aside_and_the_rest_is_delivered() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = with_backlog(&server, &hook).await;
    server.stop().await;
    flip(&server, "runs", "packed", OLDEST_RUN).await;
    server.restart().await;
    tenant.act("resume", json!({})).await;
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["photos/c"]);

    let letters = tenant.dead_letters().await;
    assert_eq!(Vec::from_iter(letters.iter().map(|letter| &letter["reason_code"])), ["damaged", "damaged"]);
    assert_mentions(&tenant.items("/events").await[1]["invalid"], &["damaged in storage", "2 in all"]);
    assert_eq!(server.metric("damaged_rows").await, 1.0);
    for (path, replayed) in [("/dead-letters/replay", 0), ("/targets/out/replay", 1)] {
        let expected = json!({"replayed": replayed, "skipped": 2, "skipped_because": {"damaged": 2}, "no_room": 0});
        assert_eq!(tenant.post(path, json!({})).await.ok(), expected);
    }
}

#[tokio::test]
async fn events_whose_place_in_the_backlog_is_damaged_can_be_replayed() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = with_backlog(&server, &hook).await;
    server.stop().await;
    flip(&server, "outbox", "entries", OLDEST_ROW).await;
    server.restart().await;
    tenant.act("resume", json!({})).await;
    tenant.drained("out").await;
    assert_eq!(tenant.trace("a").await["rules"][0]["outcome"], "dead_letter");
    assert_eq!(tenant.post("/dead-letters/replay", json!({})).await.ok()["replayed"], 2);
    tenant.drained("out").await;
    let mut keys = hook.keys();
    keys.sort();
    assert_eq!(keys, ["photos/a", "photos/b", "photos/c"]);
}

#[tokio::test]
async fn a_requeue_and_a_purge_need_neither_the_events_nor_their_revision() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = with_backlog(&server, &hook).await;
    server.stop().await;
    flip(&server, "runs", "packed", OLDEST_RUN).await;
    flip(&server, "blobs", "body", "key LIKE 'revision/%'").await;
    server.restart().await;
    tenant.rule("all", json!({"prefix": "a"})).await.ok();
    assert_eq!(tenant.act("requeue", json!({})).await["requeued"], 3);
    assert_eq!(tenant.act("purge", json!({})).await["purged"], 3);
    assert!(tenant.dead_letters().await.is_empty());
}

#[tokio::test]
async fn a_backup_of_damaged_data_is_written_and_says_so() {
    let server = Server::on_sqlite().await;
    let hook = Receiver::start().await;
    let shell = Shell::default();
    with_backlog(&server, &hook).await;
    flip(&server, "runs", "packed", OLDEST_RUN).await;
    let backup = format!("backup copy --data-dir {}", server.data_dir().display());
    shell.fails(&backup, &["tenant acme: damaged: the events stored with event 1", "bucketsieve check"]).await;
    shell.run("restore copy --data-dir restored").await;
}
