//! Several nodes on one PostgreSQL. What one node alone must do there is the rest of the suite, with `TEST_STORE=postgres`.

mod alerts;
mod catalog;
mod database;
mod faults;
mod lanes;
mod migrate;
mod queues;

use bucketsieve_tests::{Database, Server, eventually};

/// A database in which every notification is lost: its own `pg_notify` comes first in the search path.
async fn without_notifications() -> Database {
    let database = Database::fresh().await;
    database.execute("CREATE FUNCTION pg_notify(text, text) RETURNS void LANGUAGE sql AS ''").await;
    Database { url: format!("{},pg_catalog", database.url) }
}

/// Waits until each knows of all, and of no other.
async fn agree(nodes: &[&Server]) {
    for node in nodes {
        eventually("agreement", async || (node.metric("nodes").await == nodes.len() as f64).then_some(())).await;
    }
}

/// Sorts the node that delivers the only lane to the front.
async fn owner_first(nodes: &mut [Server]) {
    let owner = eventually("one owner", async || {
        let running = futures_util::future::join_all(nodes.iter().map(|node| node.metric("lanes_running"))).await;
        running.iter().position(|count| *count == 1.0).filter(|_| running.iter().sum::<f64>() == 1.0)
    });
    let owner = owner.await;
    nodes.swap(0, owner);
}
