use bucketsieve_tests::{
    Receiver, Reply, Server, assert_mentions,
    events::{self, put, with},
    guests,
};
use serde_json::json;

#[tokio::test]
async fn a_minio_event_arrives_byte_for_byte_with_the_targets_headers() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let settings =
        json!({"url": format!("{}?a=b%20c", hook.url()), "auth_token": "t0ken", "headers": {"X-Team": "media"}});
    tenant.route(with(hook.target(), settings), json!([])).await;
    let body = events::minio("a.jpg", 1);
    tenant.minio.ingest(&body).await.ok();

    let got = &hook.wait_for(1).await[0];
    assert_eq!((&*got.path, &got.body), ("/hook?a=b%20c", &body.into()));
    assert_eq!(
        ["content-type", "authorization", "x-team"].map(|name| got.header(name)),
        ["application/json", "Bearer t0ken", "media"]
    );
    assert_eq!(got.header("webhook-id").len(), 32);
}

#[tokio::test]
async fn credentials_come_from_the_token_or_the_url() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let in_url = json!({"url": hook.url().replace("//", "//ann:p%40ss@"), "auth_token": null});
    for (count, (settings, expected)) in
        (1..).zip([(json!({"auth_token": "Token abc"}), "Token abc"), (in_url, "Basic YW5uOnBAc3M=")])
    {
        tenant.route(with(hook.target(), settings), json!([])).await;
        tenant.send([put("a")]).await;
        assert_eq!(hook.wait_for(count).await[count - 1].header("authorization"), expected);
        // An edit of the target would send the unsettled message again.
        tenant.drained("out").await;
    }
}

#[tokio::test]
async fn a_filter_adds_headers_but_does_not_replace_the_targets() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let set = "(call $set «header:x-team» «mine») (call $set «header:x-a» «1») (call $set «header:X-A» «2»)
               (call $set «route» «r») (call $set «content-type» «text/csv») (call $emit «a,b»)";
    tenant.upload("set", guests::filter(set)).await.ok();
    tenant.route(with(hook.target(), json!({"headers": {"X-Team": "media"}})), json!([{"module": "set"}])).await;
    tenant.send([put("a")]).await;
    let got = &hook.wait_for(1).await[0];
    assert_eq!(
        ["x-team", "x-a", "bucketsieve-route", "content-type"].map(|name| got.header(name)),
        ["media", "2", "r", "text/csv"]
    );
}

#[tokio::test]
async fn a_rejection_is_a_dead_letter_and_a_redirect_is_not_followed() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    hook.reply(|got| {
        Reply::Status(if got.path == "/moved" {
            200
        } else if got.key() == "photos/bad" {
            422
        } else {
            302
        })
    });
    tenant.route(hook.target(), json!([])).await;
    tenant.send([put("bad")]).await;
    tenant.drained("out").await;
    tenant.send([put("moved")]).await;

    assert_eq!(tenant.down("out", "redirects are not followed").await["backlog"], 1);
    assert!(hook.taken().is_empty());
    let [letter] = &tenant.dead_letters().await[..] else { panic!("expected one dead letter") };
    assert_eq!(
        (&letter["event"]["key"], &letter["reason_code"], &letter["rule"]),
        (&json!("bad"), &json!("rejected"), &json!("all"))
    );
    assert_mentions(&letter["reason"], &["422", "as told"]);
}

#[tokio::test]
async fn the_egress_guard_applies_when_saving_and_when_sending() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    tenant.send([put("allowed")]).await;
    tenant.drained("out").await;

    server.admin.put("/v1/tenants/acme", json!({})).await.ok();
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let target = json!({"kind": "webhook", "url": format!("http://{host}:{}/", hook.port)});
        assert_eq!(
            tenant.put("/targets/new", target).await.refused(422, &["loopback", "allow_egress"])["field"],
            "url"
        );
    }
    tenant.send([put("refused")]).await;
    tenant.down("out", "loopback").await;
    assert_eq!(hook.keys(), ["photos/allowed"]);

    server.admin.put("/v1/tenants/acme", json!({"trusted": true})).await.ok();
    hook.wait_for(2).await;
}

#[tokio::test]
async fn a_200_counts_even_if_its_body_never_ends() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let server = Server::start().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let tenant = server.tenant().await;
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tenant.route(json!({"kind": "webhook", "url": url, "timeout_seconds": 600}), json!([])).await;
    // One body stalls, and the other is more than would ever be read.
    for filler in [0, 4 << 20] {
        tenant.send([put("a")]).await;
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.read_u8().await.unwrap();
        let answer = format!("HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n{}", "x".repeat(filler));
        tokio::join!(async { _ = stream.write_all(answer.as_bytes()).await }, tenant.drained("out"));
    }
    assert!(tenant.dead_letters().await.is_empty());
}

#[tokio::test]
async fn the_standard_verifier_accepts_either_secret_of_a_rotation() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let [old, new] = ["A", "B"].map(|letter| format!("whsec_{}", letter.repeat(32)));
    let verifies = |secret: &str, got: &bucketsieve_tests::Received| {
        standardwebhooks::Webhook::new(secret).unwrap().verify(&got.body, &got.headers).is_ok()
    };
    for (count, (secrets, expected)) in
        (1..).zip([(json!(old), [true, false]), (json!([new, old]), [true, true]), (json!([new]), [false, true])])
    {
        tenant.route(with(hook.target(), json!({"signing_secrets": secrets})), json!([])).await;
        tenant.send([put("é.jpg")]).await;
        let mut got = hook.wait_for(count).await.remove(count - 1);
        assert_eq!([verifies(&old, &got), verifies(&new, &got)], expected);
        got.body = "{}".into();
        assert!(!verifies(&old, &got) && !verifies(&new, &got));
        // An edit of the target would send the unsettled message again.
        tenant.drained("out").await;
    }
    assert!(!tenant.get("/targets/out").await.ok().to_string().contains("BBBB"));
    tenant
        .put("/targets/out", json!({"kind": "webhook", "signing_secrets": "short"}))
        .await
        .refused(422, &["signing_secrets[0]", "base64"]);
}

#[tokio::test]
async fn a_placeholder_stays_in_its_segment_and_a_missing_path_holds_only_its_own_messages() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let url = format!("{}/{{tenant}}/{{key}}/%7Bkey%7D/{{route}}?b={{bucket}}&k={{key}}", hook.url());
    tenant.route(with(hook.target(), json!({"url": url, "method": "PUT"})), json!([])).await;
    for (count, (key, segment, value)) in
        (1..).zip([("a/../é?x=1&y#z %2F", "a%2F..%2F%C3%A9%3Fx%3D1%26y%23z%20%252F", None), ("..", "_", Some(".."))])
    {
        tenant.send([put(key)]).await;
        let got = &hook.wait_for(count).await[count - 1];
        let path = format!("/hook/acme/{segment}/%7Bkey%7D/_?b=photos&k={}", value.unwrap_or(segment));
        assert_eq!((&*got.method, &got.path), ("PUT", &path));
    }
    assert!(!tenant.dry_run(put("a")).await.to_string().contains("/hook"), "the URL is a secret");
    // An edit of the target would send the unsettled message again.
    tenant.drained("out").await;

    hook.reply(|got| Reply::Status(if got.path == "/hook/gone" { 404 } else { 200 }));
    let by_bucket = json!({"url": format!("{}/{{bucket}}", hook.url()), "max_attempts": 1});
    tenant.put("/targets/out", with(hook.target(), by_bucket)).await.ok();
    tenant.rule("all", json!({"bucket": "*"})).await.ok();
    tenant.send([events::in_bucket("gone", put("a"))]).await;
    hook.wait_for_requests(3).await;
    tenant.send([put("b")]).await;
    assert_eq!(hook.wait_for(3).await[2].key(), "photos/b");
    hook.reply(|_| Reply::Status(200));
    assert_eq!(hook.wait_for(4).await[3].key(), "gone/a");
}
