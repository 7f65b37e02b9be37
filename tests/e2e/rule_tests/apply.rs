//! `apply`: the plan, all or nothing, and pruning.

use base64::{Engine, engine::general_purpose::STANDARD};
use bucketsieve_tests::{
    Receiver, Server, assert_mentions,
    events::{put, with},
    eventually, guests,
};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{exit_code, set, signed_in};

const FILE: &str = r#"
[targets.out]
kind = "webhook"
url = "${HOOK_URL}"
auth_token = "Bearer ${HOOK_TOKEN}"

[modules]
say = "build/say.wasm"

[rules.all]
bucket = "photos"
target = "out"
filters = [{ module = "say" }]
"#;

/// Each change as `ACTION KIND NAME`.
fn changes(plan: &Value) -> Vec<String> {
    let line = |change: &Value| ["action", "kind", "name"].map(|field| change[field].as_str().unwrap()).join(" ");
    plan["changes"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn a_file_goes_live_and_later_only_its_changes_do() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let (tenant, mut shell) = signed_in(&server, "acme").await;
    shell.write("infra/rules.toml", FILE);
    shell.write("infra/build/say.wasm", guests::emitting("one"));
    shell.fails("apply infra/rules.toml", &["infra/rules.toml", "not set", "HOOK_TOKEN, HOOK_URL"]).await;
    set(&mut shell, "HOOK_URL", &hook.url());
    set(&mut shell, "HOOK_TOKEN", "hunter2");

    let plan = shell.json("apply infra/rules.toml --check").await;
    assert_eq!(changes(&plan), ["create target out", "create module say", "create rule all"]);
    assert_eq!(exit_code(&shell, "apply infra/rules.toml --check --exit-code").await, 3);
    assert_eq!(tenant.get("/export").await.ok(), json!({"targets": {}, "modules": {}, "rules": {}}));
    assert_eq!(shell.json("apply -f infra/rules.toml").await["changes"], plan["changes"]);
    assert_eq!(exit_code(&shell, "apply infra/rules.toml --check --exit-code").await, 0);
    server.restart().await;
    tenant.send([put("a")]).await;
    let got = &hook.wait_for(1).await[0];
    assert_eq!((&*got.body, got.headers["authorization"].as_bytes()), (&b"one"[..], &b"Bearer hunter2"[..]));

    tenant.drained("out").await;
    tenant.act("pause", json!({})).await;
    shell.write("infra/build/say.wasm", guests::emitting("two"));
    set(&mut shell, "HOOK_TOKEN", "hunter3");
    let shown = shell.run("apply infra/rules.toml").await;
    assert_mentions(&shown, &["-auth_token: (secret)", "+auth_token: (new secret)", "+filters[0].module: \"say@2\""]);
    assert!(!shown.contains("hunter") && shown.ends_with("0 created, 3 updated, 0 deleted, 0 unchanged\n"), "{shown}");
    assert_eq!(tenant.status("out").await["state"], "paused");
    assert_eq!(tenant.dry_run(put("a")).await["message"]["body"], "two");
    assert_eq!(tenant.items("/rules/all/revisions").await.len(), 2);
}

#[tokio::test]
async fn one_fault_anywhere_leaves_everything_as_it_was() {
    let server = Server::start().await;
    let tenant = server.tenant_with("acme", json!({"rules": 3})).await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    let before = (tenant.get("/export").await.ok(), tenant.items("/audit").await);
    let rule = |more: Value| with(json!({"bucket": "new", "target": "out"}), more);
    let good = json!({
        "targets": {"second": Receiver::closed().target()},
        "modules": {"say": STANDARD.encode(guests::emitting("x"))},
        "rules": {"all": rule(json!({})), "more": rule(json!({"filters": [{"module": "say"}]}))},
    });
    let redact = json!({"filters": [{"module": "builtin:redact", "params": {"maks": "x"}}]});
    for (section, name, fault, status, expected) in [
        ("rules", "z", rule(json!({"target": "secnod"})), 422, "rules.z.target: unknown target `secnod`; did you mean"),
        ("rules", "z", rule(json!({"sufix": ".a"})), 422, "rules.z.sufix: unknown field"),
        ("rules", "z", rule(redact), 422, "rules.z.filters[0].params"),
        ("rules", "Z", rule(json!({})), 422, "not a valid name"),
        ("targets", "z", json!({"kind": "mqtt", "url": "mqtt://127.0.0.1:1", "topic": "t"}), 422, "targets.z.kind"),
        ("targets", "z", json!({"kind": "webhook", "url": "http://127.0.0.1:1", "arn_id": "out"}), 409, "same ARN"),
        ("modules", "z", json!(STANDARD.encode("not wasm")), 422, "modules.z: "),
        ("modules", "z", json!({"sha256": "0".repeat(64)}), 422, "modules.z: the tenant has no module"),
        ("modules", "z@1", good["modules"]["say"].clone(), 422, "stands beside"),
    ] {
        let mut request = good.clone();
        request[section][name] = fault;
        tenant.post("/apply", request).await.refused(status, &[expected]);
    }
    let many = json!({"rules": {"a": rule(json!({})), "b": rule(json!({})), "c": rule(json!({}))}});
    tenant.post("/apply", many).await.refused(409, &["4 rules", "limit `rules` is 3"]);
    tenant
        .post("/apply", json!({"rules": good["rules"], "modules": good["modules"], "prune": true}))
        .await
        .refused(409, &["`out` would be pruned"]);
    assert_eq!((tenant.get("/export").await.ok(), tenant.items("/audit").await), before);
    assert_eq!(changes(&tenant.post("/apply", good).await.ok()).len(), 4);

    server.admin.put("/v1/tenants/acme", json!({})).await.ok();
    let inside = json!({"targets": {"third": Receiver::closed().target()}, "check": true});
    tenant.post("/apply", inside).await.refused(422, &["targets.third.url"]);
}

#[tokio::test]
async fn pruning_deletes_what_the_file_lacks_and_loses_no_event() {
    let server = Server::start().await;
    let (tenant, shell) = signed_in(&server, "acme").await;
    tenant.upload("say", guests::emitting("x")).await.ok();
    tenant.route(Receiver::closed().target(), json!([{"module": "say"}])).await;
    tenant.send([put("queued")]).await;
    let file = json!({"targets": {"new": Receiver::closed().target()}, "rules": [{"name": "new", "bucket": "b", "target": "new"}]});
    shell.write("rules.json", file.to_string());
    assert_eq!(changes(&shell.json("apply rules.json").await), ["create target new", "create rule new"]);
    shell.write("empty.yaml", "# nothing\n");
    shell.fails("apply empty.yaml --prune", &["it has none of"]).await;

    let compared = shell.run("dry-run --recent 10 --draft rules.json --prune").await;
    assert_mentions(compared, &["all: no longer delivered to out: the rule is gone"]);
    assert_eq!(exit_code(&shell, "dry-run --recent 10 --draft rules.json --prune --exit-code").await, 3);
    assert_eq!(exit_code(&shell, "dry-run --recent 10 --draft rules.json --exit-code").await, 0);
    let plan = shell.json("apply rules.json --prune").await;
    assert_eq!(changes(&plan), ["delete target out", "delete module say", "delete rule all"]);
    assert_eq!((&plan["unchanged"], tenant.items("/rules").await.len()), (&json!(2), 1));
    let letter = eventually("a dead letter", async || tenant.dead_letters().await.pop()).await;
    assert_eq!(letter["event"]["key"], "queued");
}

#[tokio::test]
async fn nobody_sees_half_of_it_and_other_writes_are_not_lost() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", Receiver::closed().target()).await.ok();
    let applies = join_all((0..15).map(async |round| {
        let rule = json!({"bucket": format!("bucket-{round}"), "target": "out"});
        tenant.post("/apply", json!({"rules": {"a": rule, "b": rule, "c": rule}})).await.ok();
    }));
    let puts = async {
        for round in 0..15 {
            tenant.rule(&format!("other-{round}"), json!({})).await.ok();
            tenant.rule("d", json!({"prefix": round.to_string()})).await.ok();
            let rules = &tenant.get("/export").await.ok()["rules"];
            assert_eq!([&rules["a"], &rules["a"]], [&rules["b"], &rules["c"]]);
        }
    };
    tokio::join!(applies, puts);
    assert_eq!(tenant.items("/rules").await.len(), 19);
    assert_eq!(tenant.get("/rules/c").await.ok()["revision"], 15);
}

#[tokio::test]
async fn new_modules_count_as_uploads() {
    let server = Server::start().await;
    let (tenant, shell) = signed_in(&server, "acme").await;
    shell.write("rules.yaml", "modules: {say: say.wasm}");
    shell.write("say.wasm", guests::emitting("x"));
    shell.run("apply rules.yaml --check").await;
    server.configure("acme", json!({"limits": {"uploads_per_minute": 0}})).await.ok();
    shell.fails("apply rules.yaml", &["uploads_per_minute"]).await;
    assert_eq!(tenant.items("/modules").await.len(), 0);
}

#[tokio::test]
async fn a_likely_slip_is_applied_with_a_warning() {
    let server = Server::start().await;
    let (tenant, shell) = signed_in(&server, "acme").await;
    let rule = json!({"bucket": "photos", "suffix": "*.jpg", "size": {"max": "4 MiB"}, "target": "out"});
    shell.write(
        "rules.json",
        json!({"targets": {"out": Receiver::closed().target()}, "rules": {"all": rule}}).to_string(),
    );
    let offline = "dry-run --offline rules.json event=put bucket=photos key=a.jpg";
    for line in [offline, "apply rules.json --check", "apply rules.json", "apply rules.json"] {
        assert_mentions(shell.run(line).await, &["warning: rule all: suffix", "`.jpg`"]);
    }
    let plan = shell.json("apply rules.json").await;
    assert_eq!(
        plan["warnings"],
        json!([{"rule": "all", "warning": tenant.get("/rules/all").await.ok()["warnings"][0]}])
    );
    assert_eq!(plan["changes"], json!([]));
}
