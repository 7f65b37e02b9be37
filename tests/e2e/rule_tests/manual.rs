//! The examples of `docs/rule-testing.md`, run as they are written.

use bucketsieve_tests::{
    Server,
    events::{put, with},
    manual::Page,
};
use serde_json::json;

use super::{set, signed_in};

#[tokio::test]
async fn the_manual_shows_what_the_commands_print() {
    let server = Server::start().await;
    let (tenant, mut shell) = signed_in(&server, "acme").await;
    // Before there is a rule, so that nothing is sent to the manual's address.
    tenant.send(["cat.jpg", "notes.txt", "dog.png"].map(|key| with(put(key), json!({"size": 5000})))).await;

    let mut commands = 0;
    for block in Page::named("rule-testing").blocks {
        match block.file_name() {
            Some(name) => shell.write(name, &block.text),
            None => {
                for step in block.text.split("$ ").skip(1) {
                    let (line, expected) = step.split_once('\n').unwrap();
                    if let Some((name, value)) = line.strip_prefix("export ").and_then(|rest| rest.split_once('=')) {
                        set(&mut shell, name, value);
                        continue;
                    }
                    let (succeeded, printed) = shell.try_run(line.strip_prefix("bucketsieve ").unwrap()).await;
                    assert!(printed == expected, "$ {line}\n{printed}");
                    assert_eq!(succeeded, !expected.contains("bucketsieve: "), "{line}");
                    commands += 1;
                }
            }
        }
    }
    assert!(commands >= 7);
}
