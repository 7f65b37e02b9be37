//! schemathesis holds every route to the OpenAPI file. `OPENAPI_EXAMPLES`, `OPENAPI_SEED` and `OPENAPI_PHASES` make it
//! search further. The phase `stateful` chains calls, and is left out by default.

use bucketsieve_tests::{
    ADMIN_TOKEN, Api, Receiver, Reply, Server, assert_mentions, events::put, guests, outside::programs, repository,
};
use serde_json::json;

/// A source, a target and a module, each called `main`. Returns the source's token.
async fn furnish(owner: &Api, target: serde_json::Value) -> String {
    owner.put("/targets/main", target).await.ok();
    owner.call("PUT", "/modules/main", guests::filter("(call $log (i32.const 1) «seen») (call $keep)")).await.ok();
    owner.put("/sources/main", json!({"kind": "native"})).await.token()
}

#[tokio::test]
async fn no_request_gets_a_500_or_an_answer_that_the_file_does_not_describe() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let dir = tempfile::tempdir().unwrap();
    let tenant = server.tenant_with("acme", json!({"dry_runs_per_second": 10_000, "uploads_per_minute": 10_000})).await;
    furnish(&server.admin.under("/v1"), json!({"kind": "webhook", "url": hook.url(), "tenants": "*"})).await;
    server.claim("main", "photos", "acme").await.ok();
    let source_token = furnish(&tenant, hook.target()).await;
    tenant.rule("main", json!({"target": "main", "filters": [{"module": "main"}]})).await.ok();
    hook.reply(|got| Reply::Status(if got.json()["Key"] == "photos/bad" { 400 } else { 200 }));
    tenant.send([put("bad"), put("good")]).await;
    tenant.native.ingest(json!({"event": "put"})).await.ok();
    tenant.drained("main").await;

    let config = format!(
        r#"
        hooks = "{hooks}"
        headers = {{ Authorization = "Bearer {ADMIN_TOKEN}" }}
        checks.negative_data_rejection.expected-statuses = ["4xx"]
        [[operations]]
        include-path = "/v1/ingest"
        headers = {{ Authorization = "Bearer {source_token}" }}
        [[operations]]
        include-path = "/v1/ingest/{{token}}"
        parameters = {{ token = "{source_token}" }}
        "#,
        hooks = repository().join("tests/clients/openapi_hooks.py").display(),
    );
    std::fs::write(dir.path().join("schemathesis.toml"), config).unwrap();
    let setting = |name: &str, default: &str| std::env::var(name).unwrap_or_else(|_| default.to_owned());
    let mut command = tokio::process::Command::new(programs("schemathesis").join("schemathesis"));
    command.current_dir(&dir).env("LOOPBACK", format!("127.0.0.1:{}", hook.port)).env("PYTHONDONTWRITEBYTECODE", "1");
    command.args(["run", &format!("{}/v1/openapi.json", server.admin.url), "--no-color", "--request-timeout=120"]);
    command.args(["--seed", &setting("OPENAPI_SEED", "1"), "--max-examples", &setting("OPENAPI_EXAMPLES", "10")]);
    // A listener's answer never ends. And what fits a schema can still be wrong, like a rule whose target is missing.
    command.args(["--exclude-path-regex=/listen$", "--exclude-checks=positive_data_acceptance"]);
    command.args(["--phases", &setting("OPENAPI_PHASES", "examples,coverage,fuzzing")]);
    command.args(["--generation-database=none", "--suppress-health-check=all"]);
    let output = command.output().await.unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    println!("{printed}");
    assert!(output.status.success());
    assert_mentions(printed, &["Tested: "]);
}
