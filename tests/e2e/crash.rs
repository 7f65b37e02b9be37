//! `kill -9` under load, and proof that the checker notices when a promise is broken.

use std::{path::Path, time::Duration};

use bucketsieve_tests::{Receiver, Reply, Senders, Server, guests, stored_crc};
use serde_json::json;

use crate::checker::{Arrival, Findings, check};

#[tokio::test(flavor = "multi_thread")]
async fn every_acknowledged_event_is_delivered_afterwards() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    tenant.route(hook.target(), json!([{"module": "keep"}])).await;
    let senders = Senders::start(&tenant.minio, Duration::ZERO);
    for _ in 0..6 {
        senders.progress(500).await;
        server.restart().await;
    }
    let acknowledged = senders.finish().await;
    server.restart().await;
    tenant.drained("out").await;
    assert_eq!(check(&acknowledged, &Arrival::all_at(&hook)).0, Findings::default());
}

/// Builds a backlog, kills the server, lets `sabotage` at its data directory, and delivers what is there.
async fn findings_after(sabotage: impl FnOnce(&Path)) -> Findings {
    let mut server = Server::on_sqlite().await;
    let mut hook = Receiver::closed();
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    // A clean stop moves the catalog out of the write-ahead log.
    server.stop().await;
    server.restart().await;
    let senders = Senders::start(&tenant.minio, Duration::from_millis(5));
    senders.progress(150).await;
    let acknowledged = senders.finish().await;
    // A search moves all of them into the outbox.
    tenant.get("/events?limit=1").await.ok();
    server.process.kill();
    sabotage(&server.data_dir());

    let mut rng = fastrand::Rng::with_seed(1);
    hook.reply(move |_| Reply::Status(if rng.u8(..5) == 0 { 500 } else { 200 }));
    hook.open().await;
    server.restart().await;
    tenant.drained("out").await;
    check(&acknowledged, &Arrival::all_at(&hook)).0
}

/// Gives each waiting entry an object of its own, so that the lane can no longer tell which belong together. The rows get
/// new checksums, or they would be set aside as damaged.
fn forget_objects(data: &Path) -> rusqlite::Result<()> {
    let db = rusqlite::Connection::open(data.join("bucketsieve.db"))?;
    let rows: Vec<(i64, i64, Vec<u8>, Vec<u8>)> = db
        .prepare("SELECT last, run, randomblob(length(objects)), entries FROM outbox")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    for (last, run, objects, mut entries) in rows {
        entries.truncate(entries.len() - 4);
        let crc = stored_crc(last, &[&run.to_le_bytes(), &objects, &entries]);
        entries.extend(crc.to_le_bytes());
        db.execute("UPDATE outbox SET objects = ?, entries = ? WHERE last = ?", (objects, entries, last))?;
    }
    Ok(())
}

#[tokio::test]
async fn the_checker_fails_when_the_commit_or_the_order_is_broken_and_only_then() {
    assert_eq!(findings_after(|_| {}).await, Findings::default());

    // What a power cut would leave of commits that were not synced.
    let unsynced = findings_after(|data| std::fs::remove_file(data.join("bucketsieve.db-wal")).unwrap()).await;
    assert!(unsynced.missing > 0, "{unsynced:?}");

    let unordered = findings_after(|data| forget_objects(data).unwrap()).await;
    assert!(unordered.out_of_order > 0 && unordered.missing == 0, "{unordered:?}");
}
