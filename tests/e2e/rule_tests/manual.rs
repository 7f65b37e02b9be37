//! The examples of `docs/dry-run.md`, run as they are written.

use bucketsieve_tests::{
    Server,
    events::{put, with},
    repository,
};
use serde_json::json;

use super::{set, signed_in};

#[tokio::test]
async fn the_manual_shows_what_the_commands_print() {
    let server = Server::start().await;
    let (tenant, mut shell) = signed_in(&server, "acme").await;
    // Before there is a rule, so that nothing is sent to the manual's address.
    tenant.send(["cat.jpg", "notes.txt", "dog.png"].map(|key| with(put(key), json!({"size": 5000})))).await;

    let (manual, mut commands) = (std::fs::read_to_string(repository().join("docs/dry-run.md")).unwrap(), 0);
    for block in manual.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        match language {
            "toml" | "yaml" => shell.write(text.lines().next().unwrap().strip_prefix("# ").unwrap(), text),
            "json" => drop(serde_json::from_str::<serde_json::Value>(text).unwrap()),
            _ => {
                for step in text.split("$ ").skip(1) {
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
