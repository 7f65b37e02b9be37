//! Runs the table of greedy tenants, under a cap on memory and time.

use std::{collections::BTreeSet, time::Duration};

use bucketsieve_tests::{
    Database, Receiver, Server,
    events::{bulky, put},
    greed::{ROWS, Scale},
};
use serde_json::json;

/// With a `memory_budget` of 512 MiB.
const MAX_RESIDENT_MIB: u64 = 1024;
/// It only turns a hang into a failure.
const MAX_ROW_TIME: Duration = Duration::from_secs(300);

async fn server() -> Server {
    Server::start_budgeted(tempfile::tempdir().unwrap(), Database::of_this_run().await).await
}

#[tokio::test]
async fn every_limit_and_every_route_with_a_body_has_a_row() {
    let server = Server::start().await;
    let tenant = server.tenant().await.get("").await.ok();
    let mut wanted: BTreeSet<_> = tenant["limits_in_force"].as_object().unwrap().keys().cloned().collect();
    for (path, methods) in server.admin.get("/v1/openapi.json").await.ok()["paths"].as_object().unwrap() {
        let with_body =
            methods.as_object().unwrap().iter().filter(|(_, operation)| operation["requestBody"].is_object());
        wanted.extend(with_body.map(|(method, _)| format!("{} {path}", method.to_uppercase())));
    }
    assert_eq!(ROWS.iter().flat_map(|row| row.covers).map(ToString::to_string).collect::<BTreeSet<_>>(), wanted);
}

/// All that the rows leave behind adds up, and is still there after a restart.
#[tokio::test]
async fn five_greedy_tenants_of_each_kind_are_refused_alone_and_within_the_memory() {
    let mut server = server().await;
    let hook = Receiver::start().await;
    let quiet = server.tenant().await;
    quiet.route(hook.target(), json!([])).await;
    let mut sent = 0;
    let mut greedy = Vec::new();
    for row in ROWS {
        println!("{}, after {} MiB", row.name, server.process.peak_mib());
        let carry_on = async {
            loop {
                sent += 1;
                quiet.rule("edited", json!({"bucket": format!("b{sent}")})).await.ok();
                quiet.send([put(&sent.to_string())]).await;
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        tokio::select! {
            played = tokio::time::timeout(MAX_ROW_TIME, row.play(&server.admin, "t", Scale::Small)) => greedy.extend(played.unwrap()),
            () = carry_on => {}
        }
        assert!(server.process.peak_mib() < MAX_RESIDENT_MIB, "{} MiB after {}", server.process.peak_mib(), row.name);
    }
    // The last of each row may have been cut short.
    hook.wait_for(sent - ROWS.len()).await;

    server.restart().await;
    quiet.send([put("after")]).await;
    quiet.drained("out").await;
    for tenant in greedy {
        server.admin.delete(&format!("/v1/tenants/{}", tenant.name)).await.ok();
    }
    assert!(server.process.peak_mib() < MAX_RESIDENT_MIB, "{} MiB after a restart", server.process.peak_mib());
}

#[tokio::test]
async fn lanes_that_are_down_keep_little_of_their_backlogs() {
    const LANES: usize = 100;
    let mut server = server().await;
    let mut hook = Receiver::closed();
    let mut tenants = Vec::new();
    for name in ["a", "b", "c"] {
        let tenant = server.tenant_with(name, json!({})).await;
        let named = |value: &dyn Fn(usize) -> serde_json::Value| {
            serde_json::Map::from_iter((0..LANES).map(|number| (format!("t{number}"), value(number))))
        };
        let rules = named(&|number| json!({"bucket": "photos", "target": format!("t{number}")}));
        tenant.post("/apply", json!({"targets": named(&|_| hook.target()), "rules": rules})).await.ok();
        tenant.send((0..40).map(|number| bulky(&number.to_string(), 50_000))).await;
        tenants.push(tenant);
    }
    server.restart().await;
    for tenant in &tenants {
        tenant.down(&format!("t{}", LANES - 1), "cannot connect").await;
        tenant.down("t0", "cannot connect").await;
    }
    // Their backlogs are 600 MB, and each would fit into a whole window.
    assert!(server.process.peak_mib() < 300, "{} MiB", server.process.peak_mib());

    server.admin.delete("/v1/tenants/b").await.ok();
    server.admin.delete("/v1/tenants/c").await.ok();
    hook.reply(|_| bucketsieve_tests::Reply::Forget);
    hook.open().await;
    hook.wait_for_requests(LANES * 40).await;
}

#[tokio::test]
async fn a_post_of_tiny_records_is_never_in_memory_as_whole_events() {
    const RECORDS: usize = 100_000;
    const INVALID_AT: usize = 77_777;
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    tenant.act("pause", json!({})).await;
    let line = |number| match number {
        INVALID_AT => r#"{"event":"put"}"#.to_owned(),
        _ => format!(r#"{{"event":"put","bucket":"photos","key":"{number}"}}"#),
    };
    let body = Vec::from_iter((0..RECORDS).map(line)).join("\n");

    let before = server.process.peak_mib();
    let receipt = tenant.native.ingest(body).await.ok();
    assert_eq!([&receipt["accepted"], &receipt["errors"][0]["index"]], [RECORDS - 1, INVALID_AT]);
    assert_eq!(tenant.status("out").await["backlog"], RECORDS - 1);
    // Decoded, they take more than 130 MiB.
    let grown = server.process.peak_mib() - before;
    assert!(grown < 110, "{grown} MiB");
}
