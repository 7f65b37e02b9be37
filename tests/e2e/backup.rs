use std::os::unix::fs::PermissionsExt;

use bucketsieve_tests::{
    Receiver, Server, Shell, Tenant,
    events::{numbered, put, with},
    eventually, guests,
};
use serde_json::json;

use crate::contract::assert_complete_and_ordered;

#[tokio::test]
async fn a_backup_of_a_busy_server_restores_everything_with_lanes_paused() {
    let mut server = Server::on_sqlite().await;
    let mut hook = Receiver::closed();
    let shell = Shell::default();
    let tenant = server.tenant().await;
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    tenant.upload("fail", guests::filter("(call $fail «no»)")).await.ok();
    tenant.route(with(hook.target(), json!({"auth_token": "s3cret"})), json!([{"module": "keep"}])).await;
    tenant.rule("fails", json!({"bucket": "bad", "filters": [{"module": "fail"}]})).await.ok();
    tenant.send([with(put("dead"), json!({"bucket": "bad"}))]).await;
    let letters =
        eventually("a dead letter", async || Some(tenant.dead_letters().await).filter(|letters| letters.len() == 1))
            .await;

    let post = async |numbers: std::ops::Range<u64>| {
        for number in numbers {
            tenant.send([numbered(put(&format!("k{}", number % 7)), number)]).await;
        }
    };
    post(0..50).await;
    let backup = format!("backup copy.db --data-dir {}", server.data_dir().display());
    tokio::join!(shell.run(&backup), post(50..150));
    assert_eq!(shell.cwd.join("copy.db").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    shell.fails(&backup, &["exists already"]).await;
    let rules = tenant.get("/rules").await.ok();
    server.stop().await;
    shell.fails(&backup.replace("backup", "restore"), &["holds a database already"]).await;

    let dir = tempfile::tempdir().unwrap();
    shell.run(&format!("restore copy.db --data-dir {}", dir.path().join("data").display())).await;
    hook.open().await;
    let restored = Server::start_in(dir).await;
    let tenant = Tenant { api: restored.admin.under("/v1/tenants/acme").with_token(&tenant.token), ..tenant };
    assert_eq!((tenant.get("/rules").await.ok(), tenant.dead_letters().await), (rules, letters));
    assert_eq!(tenant.trace("k0").await["rules"][0]["outcome"], "pending");
    let status = tenant.status("out").await;
    let backlog = status["backlog"].as_u64().unwrap();
    assert!(status["state"] == "paused" && (50..=150).contains(&backlog) && hook.taken().is_empty(), "{status}");

    Shell::admin(&restored).run("target resume --all --all-tenants").await;
    tenant.drained("out").await;
    assert_complete_and_ordered(hook.taken().iter().map(|got| got.json()["Records"][0].take()), backlog);
    assert_eq!(hook.taken()[0].header("authorization"), "Bearer s3cret");
}

#[tokio::test]
async fn what_is_no_whole_backup_is_refused_and_leaves_nothing() {
    let mut server = Server::on_sqlite().await;
    let shell = Shell::default();
    server.stop().await;
    shell.fails("backup b --data-dir nowhere", &["holds no bucketsieve data"]).await;
    shell.run(&format!("backup whole --data-dir {}", server.data_dir().display())).await;
    let whole = std::fs::read(shell.cwd.join("whole")).unwrap();
    let database = std::fs::read(server.data_dir().join("bucketsieve.db")).unwrap();
    // Within a secret key, which SQLite has no way to check.
    let mut altered = whole.clone();
    altered[whole.windows(11).rposition(|text| text == b"secret-keys").unwrap() + 20] ^= 1;
    for (bytes, cause) in [
        (&altered[..], "checksum"),
        (&whole[..whole.len() / 2], "malformed"),
        (&[b'x'; 5000][..], "not a database"),
        (b"", "not made by `bucketsieve backup`"),
        (&database, "not made by `bucketsieve backup`"),
    ] {
        shell.write("bad", bytes);
        shell.fails("restore bad --data-dir data", &["cannot restore bad", cause]).await;
    }
    shell.run("restore whole --data-dir data").await;
    assert_eq!(shell.read("data/secret-keys"), std::fs::read_to_string(server.data_dir().join("secret-keys")).unwrap());
}
