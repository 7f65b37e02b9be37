//! The schemas of rule files and of files of cases, under a real validator.

use std::process::Command;

use bucketsieve_tests::{Shell, events::put, outside::programs};
use serde_json::json;

const VALIDATE: &str = "import json, sys, jsonschema_rs
validator = jsonschema_rs.validator_for(json.load(open('schema.json')))
print(*validator.iter_errors(json.loads(sys.argv[1])), end='')";

fn errors(shell: &Shell, file: &str) -> String {
    let mut python = Command::new(programs("schemathesis").join("python"));
    let output = python.args(["-c", VALIDATE, file]).current_dir(&shell.cwd).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn the_schemas_take_good_files_and_refuse_slips() {
    let shell = Shell::default();
    let rule = json!({"bucket": "b", "suffix": ".jpg", "tags": {"a": "b"}, "target": "hook", "filters": [{"module": "m", "secrets": {"k": "${K}"}}]});
    let rules = json!({"$schema": "x", "targets": {"hook": {"kind": "webhook", "url": "${URL}"}}, "modules": {"m": "m.js"}, "rules": {"r": rule}});
    let cases = json!({"$schema": "x", "limits": {"fuel": 5}, "cases": [{"event": put("a"), "expect": {"a": "drop", "b": {"json": [1]}}}]});
    for (kind, good, slips) in [("rules", rules, ["suffix", "webhook"]), ("cases", cases, ["drop", "json"])] {
        shell.write("schema.json", shell.run(&format!("schema {kind}")).await);
        assert_eq!(errors(&shell, &good.to_string()), "");
        for slip in slips {
            assert_ne!(errors(&shell, &good.to_string().replace(slip, "slip")), "", "{slip}");
        }
    }
}
