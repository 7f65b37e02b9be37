//! `"mode": "message"`, and what `filter test` shows of a result.

use bucketsieve_tests::{Receiver, Server, Shell, assert_mentions, events::put};
use serde_json::json;

use super::{in_mode, jq, js};

#[tokio::test]
async fn jq_and_javascript_send_plain_text_with_a_route_and_headers() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let filters = [
        jq(r#"{body: "hi \"\(.Key)\"\n", route: "a.b", headers: {"X-Size": .Records[0].s3.object.size}}"#),
        js(
            r#"const filter = e => ({body: `hi "${e.Key}"\n`, route: "a.b", headers: {"X-Size": e.Records[0].s3.object.size}})"#,
        ),
    ];
    for (count, filter) in (1..).zip(filters) {
        tenant.route(hook.target(), json!([in_mode("message", filter)])).await;
        tenant.send([put("é")]).await;
        let got = hook.wait_for(count).await.pop().unwrap();
        assert_eq!(got.body, "hi \"photos/é\"\n");
        let headers = ["content-type", "bucketsieve-route", "x-size"].map(|name| got.header(name));
        assert_eq!(headers, ["text/plain; charset=utf-8", "a.b", "5"]);
    }

    tenant.route(hook.target(), json!([in_mode("message", jq(r#"{route: "kept"}"#)), jq("[.Key]")])).await;
    tenant.send([put("a")]).await;
    let got = hook.wait_for(3).await.pop().unwrap();
    assert_eq!((got.json(), got.header("bucketsieve-route")), (json!(["photos/a"]), "kept"));
}

#[tokio::test]
async fn filter_test_prints_the_exact_bytes_and_takes_a_dead_letter() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.route(Receiver::closed().target(), json!([jq("error")])).await;
    tenant.send([put("a b+é")]).await;
    tenant.drained("out").await;
    let letter = tenant.get(&format!("/dead-letters/{}", tenant.dead_letters().await[0]["id"])).await;

    let shell = Shell::default();
    shell.write("letter.json", letter.body);
    shell.write("p.jq", r#"[.Key, "a, b", 1.50, $params.secrets.n, "x" * 5000]"#);
    let printed = shell.run("filter test builtin:jq letter.json --param program@p.jq --secret n=7").await;
    assert_mentions(printed, &[&format!(r#"json: ["photos/a b+é","a, b",1.50,"7","{}"]"#, "x".repeat(5000))]);
    assert_mentions(
        shell.run("filter test builtin:jq letter.json --param program=[isstring]").await,
        &["runs on jaq", "json: [false]"],
    );
    assert_mentions(shell.run("filter test builtin:jq letter.json --param program=0").await, &["as the payload"]);
}
