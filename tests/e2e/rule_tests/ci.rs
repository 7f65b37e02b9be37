//! What makes rule tests fit CI: all errors at once, directories, schemas, and recorded cases.

use bucketsieve_tests::{
    Receiver, Server, Shell, assert_mentions,
    events::{delete, put},
};
use serde_json::{Value, json};

use super::signed_in;

const FAULTY: &str = "\
$schema: rules.schema.json
ruels: {}
targets:
  hook: {kind: webhook, url: 'http://127.0.0.1:9/', timeout: 5}
  queue: {kind: amqpp}
modules:
  gone: gone.wasm
rules:
  one:
    bucket: photos
    sufix: .jpg
    events: [put, delte]
    target: hok
    filters:
      - {module: gone}
      - module: builtin:jq
        params: {program: '.a |'}
  two: {target: queue, glob: '[a'}
  Three: {bucket: photos, target: hook}
";

const FAULTS: [&str; 11] = [
    "rules.yaml:2:1: ruels: unknown field `ruels`; did you mean `rules`?",
    "rules.yaml:4:53: targets.hook.timeout: unknown field",
    "rules.yaml:5:11: targets.queue.kind: ",
    "rules.yaml:7:3: modules.gone: cannot read",
    "rules.yaml:11:5: rules.one.sufix: unknown field `sufix`; did you mean `suffix`?",
    "rules.yaml:12:19: rules.one.events[1]: ",
    "rules.yaml:13:5: rules.one.target: unknown target `hok`",
    "rules.yaml:17:9: rules.one.filters[1].params: ",
    "rules.yaml:18:3: rules.two.bucket: this field is required",
    "rules.yaml:18:24: rules.two.glob",
    "rules.yaml:19:3: rules.Three: ",
];

const RULES: &str = r#"
"$schema" = "rules.schema.json"
[targets.hook]
kind = "webhook"
url = "http://127.0.0.1:9/"
[rules.images]
bucket = "photos"
events = "put"
target = "hook"
filters = [{ module = "builtin:jq", params = { program = "{key: .Key}" } }]
"#;

#[tokio::test]
async fn all_errors_of_a_file_come_at_once_each_at_its_line_and_column() {
    let server = Server::start().await;
    let (tenant, shell) = signed_in(&server, "acme").await;
    shell.write("rules.yaml", FAULTY);
    for command in ["dry-run --offline rules.yaml --junit report.xml", "apply rules.yaml --prune"] {
        shell.fails(command, &[&FAULTS[..], &["11 errors"]].concat()).await;
    }
    assert_mentions(
        shell.read("report.xml"),
        &[r#"errors="11""#, r#"name="rules.yaml:11:5" classname="rules.yaml" file="rules.yaml" line="11""#],
    );
    assert_eq!(tenant.items("/targets").await, [] as [Value; 0]);

    shell.write("rules.toml", RULES);
    shell.write(
        "cases.yaml",
        "cases:\n  - {event: {}, expect: {images: delivr}}\n  - {expect: {}}\n  - name: c\n    evnt: {}\n",
    );
    let faults = [
        "cases.yaml:2:26: case 1: expect.images",
        "cases.yaml:3:5: case 2: give exactly one",
        "cases.yaml:5:5: case 3 (c): evnt",
    ];
    shell.fails("dry-run --offline rules.toml --cases cases.yaml --junit report.xml", &faults).await;
    assert_mentions(shell.read("report.xml"), &[r#"errors="3""#]);
    shell.write("rules.toml", "[rules]\n  a = = 1");
    shell.fails("dry-run --offline rules.toml --junit report.xml", &["line 2, column 7"]).await;
    assert_mentions(shell.read("report.xml"), &[r#"errors="1""#, "line 2, column 7"]);
}

#[tokio::test]
async fn a_directory_of_rules_and_cases_works_as_one_file_of_each() {
    let shell = Shell::default();
    let case =
        |expect: Value| json!({"$schema": "x", "cases": [{"file": "upload.json", "expect": expect}]}).to_string();
    shell.write("ci/a.toml", RULES);
    shell.write("ci/b.yaml", "rules:\n  removals: {bucket: photos, events: delete, target: hook, exclude: thumbs/}");
    shell.write("ci/upload.json", put("a").to_string());
    shell.write("ci/one.json", case(json!({"images": "deliver"})));
    shell.write("ci/two.json", case(json!({})));
    assert_mentions(
        shell.run("dry-run --offline ci").await,
        &["ci is valid (targets: 1, modules: 0, rules: 2)", "`thumbs/**`"],
    );
    shell
        .fails("dry-run --offline ci --cases ci --junit report.xml", &["ci/two.json\nFAIL", "1 passed, 1 failed"])
        .await;
    assert_mentions(
        shell.read("report.xml"),
        &[
            r#"<testsuite name="ci/one.json" tests="1" failures="0""#,
            r#"<testsuite name="ci/two.json" tests="1" failures="1""#,
        ],
    );
    shell.write("ci/c.yaml", "\nrules:\n  images: {bucket: other, target: hook}");
    shell.fails("dry-run --offline ci", &["ci/c.yaml:3:3: rules.images: an earlier file has this too"]).await;
}

#[tokio::test]
async fn recent_events_become_cases_and_update_records_what_has_changed() {
    let server = Server::start().await;
    let (tenant, shell) = signed_in(&server, "acme").await;
    shell.write("rules.toml", RULES.replace("http://127.0.0.1:9/", &Receiver::closed().url()));
    shell.run("apply rules.toml").await;
    tenant.send([put("a é.jpg"), delete("b")]).await;
    for file in ["cases.yaml", "cases.toml", "cases.json"] {
        shell.run(&format!("dry-run --recent 5 --capture {file}")).await;
        assert_mentions(
            shell.run(&format!("dry-run --offline rules.toml --cases {file}")).await,
            &["ok    s3:ObjectCreated:Put photos/a é.jpg", "2 passed"],
        );
    }
    shell.fails("dry-run --recent 5 --capture cases.yaml", &["exists already"]).await;

    let commented = format!("# Mine.\n{}", shell.read("cases.yaml"));
    shell.write("cases.yaml", &commented);
    shell.run("dry-run --offline rules.toml --cases cases.yaml --update").await;
    assert_eq!(shell.read("cases.yaml"), commented, "a file that passes is left alone");
    shell.write("rules.toml", RULES.replace("{key:", "{path:"));
    shell.fails("dry-run --offline rules.toml --cases cases.yaml", &["1 failed"]).await;
    assert_mentions(shell.run("dry-run --offline rules.toml --cases cases.yaml --update").await, &["recorded 1 of 2"]);
    assert_mentions(shell.read("cases.yaml"), &["path: photos/a é.jpg"]);
    assert_eq!(shell.read("cases.yaml.orig"), commented);
    shell.run("dry-run --offline rules.toml --cases cases.yaml").await;
}
