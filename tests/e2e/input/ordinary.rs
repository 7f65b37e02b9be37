use bucketsieve_tests::{
    Receiver, Server, Shell, assert_mentions,
    events::{self, numbered, put, with},
    unique,
};
use serde_json::{Value, json};

use super::{gzip, uploads};

/// The same JSON as programs and people save it.
fn saved_forms(json: &Value) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}\r\n{json:#}\n\n").replace('\n', "\r\n");
    let utf16 = |unit: fn(u16) -> [u8; 2]| Vec::from_iter(windows.encode_utf16().flat_map(unit));
    let little = utf16(u16::to_le_bytes);
    vec![
        windows.clone().into(),
        utf16(u16::to_be_bytes),
        little[2..].into(),
        gzip(&little),
        gzip(json.to_string().as_bytes()),
        little,
    ]
}

#[tokio::test]
async fn a_body_gives_the_same_event_however_it_was_saved() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    for (kind, body) in uploads() {
        let respelt = body.to_string().replace("48213", r#""48213""#).replace("ObjectCreated:Put", "objectcreated:PUT");
        let more = [respelt, format!("[{body}]"), format!("\n{body}\r\n\r\n")].map(String::into_bytes);
        for form in saved_forms(&body).into_iter().chain(more) {
            // A new source each time, so that none is a repeat.
            let path = format!("/sources/{}", unique("new"));
            let source = server.admin.with_token(&tenant.put(&path, json!({"kind": kind})).await.token());
            let answer = source.try_call("POST", "/v1/ingest", &[("content-type", "text/plain")], form).await.unwrap();
            assert_eq!(answer.ok()["accepted"], 1, "{kind}");
            let event = tenant.items("/events?limit=1").await[0]["event"].take();
            assert_eq!([&event["name"], &event["key"]], ["s3:ObjectCreated:Put", "é a+b%2Fc"]);
        }
    }
    for form in saved_forms(&json!({"kind": "ceph"})) {
        assert_eq!(tenant.call("PUT", "/sources/any", form).await.ok()["kind"], "ceph");
    }
    let lines = format!("{}\r\n\r\n{}\r\n", events::minio("a", 1), events::minio("b", 2));
    assert_eq!(tenant.minio.ingest(lines).await.ok()["accepted"], 2);
    tenant
        .minio
        .call("POST", "/v1/ingest", &b"{\n\"Key\":\"caf\xe9\"}"[..])
        .await
        .refused(400, &["line 2 is not UTF-8"]);
}

#[tokio::test]
async fn a_time_is_read_in_any_spelling_that_is_one_instant() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    let times = [json!("2026-05-06 09:08:09.01+02:00"), json!(1_778_051_289_010_u64), json!("/Date(1778051289010)/")];
    for (number, time) in (1..).zip(&times) {
        tenant.send([with(numbered(put("a"), number), json!({"time": time}))]).await;
        let body = events::minio("a", number).replace(r#""2026-05-06T07:08:09.010Z""#, &time.to_string());
        tenant.minio.ingest(body).await.ok();
    }
    for received in hook.wait_for(2 * times.len()).await {
        assert_eq!(received.json()["Records"][0]["eventTime"], "2026-05-06T07:08:09.010Z");
    }
    let receipt = tenant.native.ingest(with(put("a"), json!({"time": "2026-05-06 07:08:09"}))).await.ok();
    assert_mentions(&receipt["errors"], &["time: ", "has no time zone"]);
}

#[tokio::test]
async fn files_are_read_however_they_were_saved() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", Receiver::closed().target()).await.ok();
    let mut shell = Shell::signed_in(&server, "acme", &tenant);
    shell.export("SOURCE_TOKEN", &tenant.native.token);
    let rule = json!({"bucket": "photos", "prefix": "é", "target": "out"});
    for (rule, event) in saved_forms(&rule).into_iter().zip(saved_forms(&put("é"))) {
        shell.write("rule.json", rule);
        shell.write("event.json", event);
        assert_eq!(shell.json("rule put all --file rule.json").await["revision"], 1);
        assert_eq!(shell.json("send --file event.json").await["accepted"], 1);
    }
    assert_eq!(tenant.status("out").await["backlog"], 6);
}
