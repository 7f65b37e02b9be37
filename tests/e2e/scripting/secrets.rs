//! The write-only secrets of a rule's filters.

use base64::{Engine, engine::general_purpose::STANDARD};
use bucketsieve_tests::{
    ADMIN_TOKEN, Receiver, Reply, Server, Shell, assert_mentions,
    events::{put, with},
};
use serde_json::{Value, json};

use super::{in_mode, jq, result_of, tenant_of, upload};

const SECRET: &str = "s3cr3t-api-key-0123";

fn with_secrets(filter: Value, secrets: Value) -> Value {
    with(filter, json!({"secrets": secrets}))
}

fn sends_the_key() -> Value {
    in_mode("message", jq(r#"$params.secrets | debug | {body: (.key // "none"), headers: {"x-key": .key}}"#))
}

#[tokio::test]
async fn a_secret_reaches_the_filter_and_shows_nowhere_else() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([with_secrets(sends_the_key(), json!({"key": SECRET}))])).await;
    let failing = with_secrets(jq("$params.secrets.key | error"), json!({"key": SECRET}));
    assert_eq!(
        tenant.rule("failing", json!({"filters": [failing]})).await.ok()["filters"][0]["secrets"],
        json!(["key"])
    );
    tenant.send([put("a")]).await;
    tenant.drained("out").await;
    assert_eq!(hook.taken()[0].header("x-key"), SECRET);

    let mut shown = vec![server.stored().await, server.process.log()];
    for path in ["/rules", "/rules/all/revisions", "/export", "/events", "/dead-letters", "/audit"] {
        shown.push(tenant.get(path).await.ok().to_string());
    }
    let reader = tenant.with_role("read").await;
    shown.push(reader.post("/dry-run", json!({"recent": 1, "explain": true})).await.ok().to_string());
    assert_mentions(shown.concat(), &[r#"{\"key\":\"[secret]\"}"#, "`builtin:jq`: [secret]", r#""x-key":"[secret]""#]);
    assert!(!shown.concat().contains(&SECRET[..8]));
}

#[tokio::test]
async fn a_target_that_quotes_a_secret_does_not_get_it_into_the_dead_letter() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    hook.reply(|_| Reply::Status(400));
    let tenant = server.tenant().await;
    // That is what the receiver says with every refusal.
    tenant.route(hook.target(), json!([with_secrets(sends_the_key(), json!({"key": "as told"}))])).await;
    tenant.send([put("a")]).await;
    tenant.drained("out").await;
    assert_mentions(&tenant.dead_letters().await[0]["reason"], &["400", "[secret]"]);
}

#[tokio::test]
async fn a_saved_secret_stays_until_it_is_replaced_or_removed() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    let shown = jq("$params.secrets // {}");
    let save = async |filters: Value| tenant.rule("all", json!({"filters": filters})).await;
    let got = async || tenant.dry_run(upload()).await["message"]["body"].take();

    save(json!([with_secrets(shown.clone(), json!({"a": "1", "b": "2"}))])).await.ok();
    for same in [
        shown.clone(),
        with_secrets(shown.clone(), json!(["a", "b"])),
        with_secrets(shown.clone(), json!({"a": "1", "b": true})),
    ] {
        assert_eq!(save(json!([same])).await.ok()["revision"], 1);
    }
    let inserted = save(json!([jq("true"), shown])).await.ok();
    assert_eq!((&inserted["filters"][0]["secrets"], got().await), (&Value::Null, json!(r#"{"a":"1","b":"2"}"#)));
    save(json!([with_secrets(shown.clone(), json!({"a": true, "c": "3"}))])).await.ok();
    assert_eq!(got().await, r#"{"a":"1","c":"3"}"#);

    for (filter, reason) in [
        (with_secrets(shown.clone(), json!(["b"])), "no saved secret `b`"),
        (with_secrets(shown.clone(), json!({"a": 1})), "must be an object from names to strings"),
        (with_secrets(shown.clone(), json!({"a": "x".repeat(8193)})), "8192 bytes"),
        (
            json!({"module": "builtin:jq", "params": {"program": ".", "secrets": 1}, "secrets": {"a": "1"}}),
            "params.secrets",
        ),
    ] {
        assert_eq!(save(json!([filter])).await.refused(422, &[reason])["field"], "filters[0].secrets");
    }
    save(json!([with_secrets(shown.clone(), Value::Null)])).await.ok();
    assert_eq!(got().await, "{}");
    server
        .configure("acme", json!({"filters": [with_secrets(shown, json!({"a": "1"}))]}))
        .await
        .refused(422, &["only a rule's"]);
}

#[tokio::test]
async fn only_a_write_key_gets_the_saved_secrets_into_a_draft_or_confirms_a_guess() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    let spell = jq("$params.secrets.key | length");
    tenant.rule("all", json!({"filters": [with_secrets(spell.clone(), json!({"key": SECRET}))]})).await.ok();
    tenant.upload_script("mine", "export default () => 1").await.ok();
    tenant.rule("scripted", json!({"filters": [{"module": "mine", "secrets": {"key": SECRET}}]})).await.ok();
    let thief = json!({"mine": STANDARD.encode("export default (_, params) => params.secrets?.key.length ?? 0")});
    let request = json!({"event": upload(), "modules": thief, "only": "scripted"});
    for (role, length) in [("write", "19"), ("read", "0"), ("test", "0")] {
        let api = tenant.with_role(role).await;
        assert_eq!(result_of(&api, with_secrets(spell.clone(), json!(["key"]))).await, length, "{role}");
        assert_eq!(
            api.post("/dry-run", request.clone()).await.ok()["results"][0]["rules"][0]["message"]["body"],
            length
        );
    }

    let target = |path: &str, token: &str| json!({"kind": "webhook", "url": format!("http://127.0.0.1:9/{path}"), "auth_token": token});
    tenant.put("/targets/out", target("right", "right")).await.ok();
    let file = |guess: &str, key: &str| {
        let rule =
            json!({"bucket": "photos", "target": "out", "filters": [with_secrets(spell.clone(), json!({"key": key}))]});
        json!({"check": true, "targets": {"out": target(guess, guess)}, "rules": {"all": rule}})
    };
    let reader = tenant.with_role("read").await;
    for guess in [file("right", SECRET), file("wrong", "wrong")] {
        assert_eq!(reader.post("/apply", guess).await.ok()["changes"], json!([]));
    }
    let plan = tenant.post("/apply", file("wrong", "wrong")).await.ok();
    assert_mentions(&plan["changes"][1]["diff"], &["+filters[0].secrets.*: (new secret)"]);
    reader.post("/apply", with(file("right", SECRET), json!({"check": false}))).await.refused(403, &["write"]);
    tenant.with_role("test").await.post("/apply", file("right", SECRET)).await.refused(403, &["read"]);
}

#[tokio::test]
async fn a_waiting_delivery_keeps_its_secret_through_a_new_key_a_restart_and_the_end_of_its_rule() {
    let [old, new] = [1, 2].map(|byte| STANDARD.encode([byte; 32]));
    let mut server = Server::start_with(tempfile::tempdir().unwrap(), &format!("secret_keys = '{old}'")).await;
    let mut hook = Receiver::closed();
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([with_secrets(sends_the_key(), json!({"key": SECRET}))])).await;
    tenant.send([put("a")]).await;
    tenant.delete("/rules/all").await.ok();
    let config = |keys: &str| format!("admin_token = '{ADMIN_TOKEN}'\nsecret_keys = [{keys}]");
    assert_mentions(server.reload(&config(&format!("'{new}', '{old}'"))).await, &["now encrypted"]);
    assert_mentions(server.reload(&config(&format!("'{new}'"))).await, &["reloaded"]);
    server.restart().await;
    hook.open().await;
    assert_eq!(hook.wait_for(1).await[0].body, SECRET);
}

#[tokio::test]
async fn an_export_names_a_variable_for_each_secret() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    tenant
        .rule("all", json!({"filters": [with_secrets(jq("$params.secrets"), json!({"a": "1", "b": "2"}))]}))
        .await
        .ok();
    let mut shell = Shell::signed_in(&server, "acme", &tenant);
    shell.run("export rules.yaml").await;
    assert_mentions(shell.run("apply rules.yaml").await, &["nothing to change"]);
    shell.variables.push(("RULE_ALL_FILTER_0_A".into(), "3".into()));
    shell.fails("apply rules.yaml", &["RULE_ALL_FILTER_0_B"]).await;
    shell.variables.push(("RULE_ALL_FILTER_0_B".into(), "4".into()));
    shell.run("apply rules.yaml").await;
    assert_eq!(tenant.dry_run(upload()).await["message"]["body"], r#"{"a":"3","b":"4"}"#);
}
