use bucketsieve_tests::{Server, events::with};
use serde_json::{Value, json};

use super::{Clients, acme};
use crate::notifications::{entry, xml};

async fn expect(clients: &Clients, cases: Vec<(Value, &str)>) {
    let answers = clients.python("raw", cases.iter().map(|(request, _)| request.clone()).collect()).await;
    assert_eq!(answers.len(), cases.len());
    for ((request, expected), answer) in cases.iter().zip(answers) {
        assert_eq!(answer, *expected, "{:.300}", request.to_string());
    }
}

#[tokio::test]
async fn bad_requests_get_s3s_error_and_change_nothing() {
    let server = Server::start().await;
    let (tenant, _) = acme(&server).await;
    let clients = Clients::path_style(&server.admin.url).await;
    let body = |body: String| json!({"method": "PUT", "path": "/photos?notification", "body": body});
    expect(&clients, vec![(body(xml(&entry("kept", "a/"))), "200")]).await;
    let before = tenant.items("/rules").await;

    let good = entry("", "b/");
    let changed = |from: &str, to: &str| body(xml(&good.replace(from, to)));
    let sound = |more| with(body(xml(&good)), more);
    let listen = |query: &str| json!({"method": "GET", "path": format!("/photos?{query}")});
    let malformed = "400 MalformedXML";
    let invalid = "400 InvalidArgument";
    let put = "events=s3%3AObjectCreated%3APut";
    let cases = vec![
        (body("not XML".to_owned()), malformed),
        (body(xml(&good)[..100].to_owned()), malformed),
        (body(xml(&"<a>".repeat(100_000))), malformed),
        (body(format!("<!DOCTYPE a [<!ENTITY b 'c'>]>{}", xml(&entry("&b;", "")))), malformed),
        (changed("<Event>s3:ObjectCreated:*</Event>", ""), malformed),
        (body(xml(&" ".repeat(2 << 20))), "400 MaxMessageLengthExceeded"),
        (body(String::new()), "411 MissingContentLength"),
        (changed("s3:ObjectCreated:*", "s3:*"), invalid),
        (changed("<Queue>", "<Event>s3:ObjectCreated:*</Event><Queue>"), invalid),
        (changed("arn:minio", "arn:aws"), invalid),
        (changed(">prefix<", ">infix<"), invalid),
        (changed("</S3Key>", "<FilterRule><Name>Prefix</Name></FilterRule></S3Key>"), invalid),
        (changed("b/", &"b".repeat(1025)), invalid),
        (sound(json!({"secret": "wrong"})), "403 SignatureDoesNotMatch"),
        (sound(json!({"sent_to": "/logs?notification"})), "403 SignatureDoesNotMatch"),
        (sound(json!({"access": "nobody"})), "403 InvalidAccessKeyId"),
        (sound(json!({"age": 1000})), "403 RequestTimeTooSkewed"),
        (sound(json!({"age": -1000})), "403 RequestTimeTooSkewed"),
        (sound(json!({"signed": xml("")})), "400 XAmzContentSHA256Mismatch"),
        (sound(json!({"headers": {"Content-MD5": "1B2M2Y8AsgTpgAmY7PhCfg=="}})), "400 BadDigest"),
        (
            sound(json!({"headers": {"Authorization": "AWS4-HMAC-SHA256 Credential=tester"}})),
            "400 AuthorizationHeaderMalformed",
        ),
        (sound(json!({"path": "/photos/key?notification"})), "501 NotImplemented"),
        (listen("events="), invalid),
        (listen("events=put"), invalid),
        (listen(&format!("{put}&ping=0")), invalid),
        (listen(&format!("{put}&prefix=a&prefix=b")), invalid),
    ];
    expect(&clients, cases).await;
    assert_eq!(tenant.items("/rules").await, before);
}

#[tokio::test]
async fn every_call_admits_exactly_its_callers() {
    let server = Server::start().await;
    let (tenant, _) = acme(&server).await;
    let store = server.shared_source("store").await;
    server.configure("other", json!({})).await.ok();
    for (bucket, owner) in [("photos", "acme"), ("theirs", "other")] {
        server.claim("store", bucket, owner).await.ok();
    }
    let key = async |tenant: &str, body: Value| {
        let made = server.admin.post(&format!("/v1/tenants/{tenant}/keys"), body.clone()).await.ok();
        json!({"access": made["access_key"], "secret": with(made.clone(), body)["secret_key"]})
    };
    let [test, read, write] =
        [key("acme", json!({"role": "test"})).await, key("acme", json!({"role": "read"})).await, json!({})];
    let consume = key("acme", json!({"role": "consume"})).await;
    // It has taken acme's access key, which gains it nothing and costs acme nothing.
    let stranger = key("other", json!({"role": "write", "access_key": "tester", "secret_key": "another-secret"})).await;
    let bearer = |token: &str| json!({"headers": {"Authorization": format!("Bearer {token}")}});

    let denied = "403 AccessDenied";
    let mut cases = Vec::new();
    for (method, path) in [
        ("GET", "/photos?location"),
        ("GET", "/photos?notification"),
        ("PUT", "/photos?notification"),
        ("GET", "/photos?events=s3%3AObjectCreated%3APut"),
        ("GET", "/?events=s3%3AObjectCreated%3APut"),
        ("HEAD", "/photos"),
    ] {
        let call = json!({"method": method, "path": path, "body": if method == "PUT" { xml(&entry("", "")) } else { String::new() }});
        for (caller, expected) in [
            (json!({"access": ""}), denied),
            (bearer(&store.token), "400 InvalidRequest"),
            (bearer(&tenant.token), "400 InvalidRequest"),
            (consume.clone(), denied),
            (test.clone(), denied),
            (read.clone(), if method == "PUT" { denied } else { "200" }),
            (write.clone(), "200"),
            (stranger.clone(), if path.starts_with("/photos") { "404 NoSuchBucket" } else { "200" }),
        ] {
            cases.push((with(call.clone(), caller), if method == "HEAD" { &expected[..3] } else { expected }));
        }
    }
    let clients = Clients::path_style(&server.admin.url).await;
    expect(&clients, cases).await;
    assert_eq!(server.admin.items("/v1/tenants/other/rules").await.len(), 0);
    server.configure("acme", json!({"suspended": true})).await.ok();
    expect(&clients, vec![(json!({"method": "GET", "path": "/photos?notification"}), denied)]).await;
}
