//! Routes, fields, flags and the guest ABI.

use bucketsieve_tests::{Server, Shell, assert_mentions, events::put, guests};
use serde_json::{Value, json};

use super::{loss, openapi, own_files, read_json, releases_and, write_json};

/// The file of 0.1.0 allows these in a target, and its server refused them.
const ALWAYS_REFUSED: [&str; 3] = [
    "headers/additionalProperties: its type is narrower",
    "sasl: `username` is required",
    "sasl/properties/password: its type is narrower",
];

#[tokio::test]
async fn every_route_and_field_is_still_served() {
    let (own, _scratch) = own_files();
    let server = Server::on_sqlite().await;
    let served = server.admin.get("/v1/openapi.json").await.ok();
    write_json(&own.join("openapi.json"), &served);
    for release in releases_and(&own) {
        let released = read_json(&release.join("openapi.json"));
        let mut losses = openapi::losses(&released, &served);
        losses.retain(|loss| !ALWAYS_REFUSED.iter().any(|refused| loss.ends_with(refused)));
        assert_eq!(losses, [""; 0], "{}", release.display());
    }
}

#[tokio::test]
async fn every_command_flag_and_variable_is_still_there() {
    let (own, _scratch) = own_files();
    let shell = Shell::default();
    let mut pending = vec![String::new()];
    let mut found = Vec::new();
    while let Some(command) = pending.pop() {
        let help = shell.run(&format!("{command}--help")).await;
        let help = help.split("Examples:").next().unwrap();
        let listed = help.split_once("Commands:\n").map_or("", |(_, rest)| rest.split("\n\n").next().unwrap());
        let names = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        pending.extend(names.filter(|name| !["", "help"].contains(name)).map(|name| format!("{command}{name} ")));

        let rows = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
        let flags =
            rows.flat_map(|row| row.split("  ").next().unwrap().split([' ', ','])).filter(|word| word.starts_with('-'));
        let variables = help.split("[env:").skip(1).map(|rest| rest.trim_start().split(['=', ']']).next().unwrap());
        let mut words = Vec::from_iter(flags.chain(variables).filter(|word| !["-", "-h", "--help"].contains(word)));
        words.sort_unstable();
        found.push((format!("bucketsieve {command}").trim_end().to_owned(), json!(words)));
    }
    let found = Value::Object(found.into_iter().rev().collect());
    assert_mentions(&found["bucketsieve serve"], &["--data-dir", "BUCKETSIEVE_DATA_DIR"]);
    write_json(&own.join("commands.json"), &found);
    for release in releases_and(&own) {
        assert_eq!(loss(&read_json(&release.join("commands.json")), &found), None, "{}", release.display());
    }
}

#[tokio::test]
async fn a_compiled_module_still_runs() {
    let (own, _scratch) = own_files();
    let shell = Shell::default();
    std::fs::write(own.join("filter.wasm"), guests::example("pick")).unwrap();
    shell.write("event.json", put("a b").to_string());
    for release in releases_and(&own) {
        shell.write("filter.wasm", std::fs::read(release.join("filter.wasm")).unwrap());
        assert_mentions(shell.run("filter test event.json").await, &["verdict: emit", r#""key":"a b""#]);
        assert_mentions(shell.run("filter test event.json --param min_size:=99999").await, &["verdict: drop"]);
        shell.fails("filter test event.json --param min_size=large", &["params.min_size"]).await;
    }
}
