//! The command `check`.

use bucketsieve_tests::{Receiver, Server, Shell, assert_mentions, events::put};
use serde_json::{Value, json};

use crate::broken::alter;

/// The command for this server's data, with its secret keys at hand.
fn check(server: &Server) -> String {
    let database = server.database.as_ref().map(|database| format!(" --database {}", database.url));
    format!("check --data-dir {}{}", server.data_dir().display(), database.unwrap_or_default())
}

#[tokio::test]
async fn sound_data_passes_with_or_without_the_secret_keys() {
    let mut server = Server::start().await;
    let mut shell = Shell::default();
    let tenant = server.tenant().await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    tenant.send([put("a")]).await;
    server.stop().await;
    assert_eq!(shell.run(&check(&server)).await, "No damage was found.\n");

    shell.export("SECRET_KEYS", &format!("{}=", "A".repeat(43)));
    let repair = format!("{} --repair", check(&server));
    assert_eq!(shell.json(&repair).await, json!({"damage": [], "broken": [], "unchecked": 1}));
    server.restart().await;
    assert_eq!(tenant.status("out").await["backlog"], 1);
}

#[tokio::test]
async fn a_running_server_and_a_directory_without_data_are_refused() {
    let server = Server::on_sqlite().await;
    let shell = Shell::default();
    shell.fails(&check(&server), &["stop the server first"]).await;
    shell.fails("check --data-dir nowhere", &["holds no bucketsieve data"]).await;
    assert!(!shell.cwd.join("nowhere").exists());
}

#[tokio::test]
async fn a_broken_rule_is_reported_until_it_is_saved_and_a_repair_deletes_what_no_route_can_name() {
    let mut server = Server::start().await;
    let shell = Shell::default();
    let tenant = server.tenant().await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    tenant.rule("other", json!({})).await.ok();
    let sql =
        "UPDATE documents SET body = '{' WHERE name = 'all'; UPDATE documents SET kind = 'rul' WHERE name = 'other'";
    alter(&mut server, sql).await;

    let command = check(&server);
    shell.fails(&command, &["tenant acme: broken: the rule `all`", "broken: the rul `other`", "check --repair"]).await;
    shell
        .fails(&format!("{command} --repair"), &["tenant acme: deleted: the rul `other`", "save what is broken"])
        .await;
    let (is_sound, printed) = shell.try_run(&command).await;
    assert!(!is_sound && !printed.contains("`other`"), "{printed}");
    assert_mentions(printed, &["broken: the rule `all`"]);

    server.restart().await;
    tenant.rule("all", json!({})).await.ok();
    assert_eq!(tenant.items("/broken").await, [] as [Value; 0]);
    server.stop().await;
    shell.run(&command).await;
}

#[tokio::test]
async fn a_repair_turns_damaged_events_into_dead_letters_and_the_next_check_passes() {
    let mut server = Server::start().await;
    let mut hook = Receiver::closed();
    let shell = Shell::default();
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    for key in ["damaged", "sound"] {
        tenant.send([put(key)]).await;
        // On SQLite, a search moves the tenant's events from the log into the tables.
        tenant.trace(key).await;
    }
    server.stop().await;
    alter(&mut server, "UPDATE runs SET packed = substr(packed, 1, 20) WHERE last = (SELECT min(last) FROM runs)")
        .await;

    let command = check(&server);
    for _ in 0..2 {
        shell.fails(&command, &["tenant acme: damaged: the events", "check --repair"]).await;
    }
    shell.fails(&format!("{command} --repair"), &["tenant acme: set aside: the events", "all of it"]).await;
    shell.run(&command).await;

    hook.open().await;
    server.restart().await;
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["photos/sound"]);
    assert_eq!(tenant.dead_letters().await[0]["reason_code"], "damaged");
}
