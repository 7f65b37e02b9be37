//! The console in Chromium. Each test starts a server, and the script of `tests/console/` does the rest.

use bucketsieve_tests::{
    ADMIN_TOKEN, Process, Receiver, Server, assert_mentions, bucketsieve, free_ports, guests, minio::OpenMinio,
    repository,
};
use serde_json::json;
use tokio::process::Command;

use crate::sinks::{Sink, outside::RedisKey};

async fn browse(script: &str, url: &str, variables: &[(&str, &str)]) {
    let mut command = Command::new(repository().join("scripts/console"));
    command.args(["run", script]).env("CONSOLE_SERVER", url).envs(variables.iter().copied());
    let output = command.kill_on_drop(true).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

async fn on_a_new_server(script: &str) {
    let server = Server::start().await;
    let modules = tempfile::tempdir().unwrap();
    for build in ["first", "second"] {
        let wasm =
            guests::filter(&format!("(call $log (i32.const 1) «the {build} build ran») (call $emit «{build} build»)"));
        std::fs::write(modules.path().join(format!("{build}.wasm")), wasm).unwrap();
    }
    let variables = [("CONSOLE_ADMIN_TOKEN", ADMIN_TOKEN), ("CONSOLE_MODULES", modules.path().to_str().unwrap())];
    browse(script, &server.admin.url, &variables).await;
}

#[tokio::test]
async fn a_new_tenant_gets_a_filtered_delivery_then_mends_a_filter_and_replays() {
    on_a_new_server("journey.js").await;
}

#[tokio::test]
async fn the_workbench_explains_compares_takes_modules_and_rolls_back() {
    on_a_new_server("workbench.js").await;
}

#[tokio::test]
async fn drafts_survive_and_a_conflict_offers_a_way_on() {
    on_a_new_server("workbench-drafts.js").await;
}

#[tokio::test]
async fn hundreds_of_rules_show_what_they_do() {
    on_a_new_server("rules.js").await;
}

#[tokio::test]
async fn events_are_searched_erased_and_followed() {
    on_a_new_server("events.js").await;
}

#[tokio::test]
async fn an_action_on_dead_letters_meets_only_those_it_names() {
    on_a_new_server("dead-letters.js").await;
}

#[tokio::test]
async fn a_targets_secrets_change_one_at_a_time() {
    on_a_new_server("target-settings.js").await;
}

#[tokio::test]
async fn a_target_says_what_holds_it() {
    on_a_new_server("target-states.js").await;
}

#[tokio::test]
async fn trouble_shows_and_alerts_are_managed() {
    on_a_new_server("trouble.js").await;
}

#[tokio::test]
async fn a_session_outlasts_faults_of_the_network() {
    on_a_new_server("session.js").await;
}

#[tokio::test]
async fn a_tenants_form_changes_only_what_was_typed() {
    on_a_new_server("tenant-settings.js").await;
}

#[tokio::test]
async fn keys_and_the_audit_log_say_who_did_what() {
    on_a_new_server("keys-audit.js").await;
}

#[tokio::test]
async fn the_operator_finds_and_bills_one_of_many_tenants() {
    on_a_new_server("many-tenants.js").await;
}

#[tokio::test]
async fn only_the_providers_portal_can_frame_it() {
    let portal = format!("http://localhost:{}", free_ports());
    let server = Server::start_with(tempfile::tempdir().unwrap(), &format!("frame_ancestors = ['{portal}']")).await;
    browse("framed.js", &server.admin.url, &[("CONSOLE_ADMIN_TOKEN", ADMIN_TOKEN), ("CONSOLE_PORTAL", &portal)]).await;
}

#[tokio::test]
async fn a_store_is_connected_and_synced_into_a_target() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let minio = OpenMinio::feeding(&tenant.minio, 2).await;
    minio.make_bucket("photos").await;
    let redis = RedisKey::new().target().to_string();
    let variables = [("CONSOLE_ADMIN_TOKEN", ADMIN_TOKEN), ("CONSOLE_MINIO", &minio.s3.url), ("CONSOLE_REDIS", &redis)];
    browse("stores.js", &server.admin.url, &variables).await;
}

#[tokio::test]
async fn markup_stays_text() {
    on_a_new_server("markup.js").await;
}

#[tokio::test]
async fn the_operator_and_each_role_manage_what_is_theirs() {
    on_a_new_server("managing.js").await;
}

#[tokio::test]
async fn every_kind_of_source_and_target_has_a_form_that_saves_it() {
    on_a_new_server("kinds.js").await;
}

#[tokio::test]
async fn every_page_is_accessible_in_light_and_dark_and_fits_a_phone() {
    on_a_new_server("pages.js").await;
}

#[tokio::test]
async fn what_is_broken_shows_and_can_be_deleted_or_saved() {
    let mut server = Server::start().await;
    server.tenant().await.route(Receiver::closed().target(), json!([])).await;
    server.configure("globex", json!({})).await.ok();
    crate::broken::damage(&mut server, &["rule/all", "tenant/globex"]).await;
    browse("broken.js", &server.admin.url, &[("CONSOLE_ADMIN_TOKEN", ADMIN_TOKEN)]).await;
}

#[tokio::test]
async fn the_link_of_the_demo_signs_in() {
    let dir = tempfile::tempdir().unwrap();
    let mut demo = Process::spawn(bucketsieve().args(["demo", "--listen", "127.0.0.1:0"]), &dir.path().join("out"));
    demo.wait_until("the demo's advice", async |demo| demo.log().contains("Ctrl-C")).await;
    let shown = demo.log();
    assert_mentions(&shown, &["/ui/#token="]);
    let link = shown.split_whitespace().find(|word| word.contains("/ui/")).unwrap();
    browse("demo.js", link.split_once("/ui/").unwrap().0, &[("CONSOLE_LINK", link)]).await;
}
