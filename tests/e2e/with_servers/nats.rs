use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bucketsieve_tests::{
    Server, assert_mentions,
    events::{numbered, put, with},
    eventually, guests,
    outside::{Address, Own, trusted_tenant},
};
use nkeys::KeyPair;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use crate::{
    contract::{assert_complete_and_ordered, padded, send_together},
    sinks::{
        Sink,
        nats::{JetStream, Subscription},
        tls::acceptor,
    },
};

#[tokio::test]
async fn a_filter_chooses_subject_and_headers_but_gives_the_server_no_orders() {
    let server = Server::start().await;
    let mut subscription = Subscription::new().await;
    let tenant = trusted_tenant(&server).await;
    let subject = format!("{}.{{tenant}}.{{bucket}}.{{route}}", subscription.name);
    tenant.put("/targets/out", with(subscription.target(), json!({"subject": subject}))).await.ok();
    for (name, header) in [("good", "X-Why"), ("bad", "Nats-Rollup")] {
        let set = format!("(call $set «route» «a..b») (call $set «header:{header}» «all») (call $emit «hello»)");
        tenant.upload(name, guests::filter(&set)).await.ok();
        tenant.rule(name, json!({"prefix": name, "filters": [{"module": name}]})).await.ok();
    }
    tenant.send([put("bad"), put("good")]).await;
    tenant.drained("out").await;

    let subject = format!("{}.acme.photos.a._.b", subscription.name);
    let [message] = subscription.messages().await else { panic!("expected one message") };
    let header = |name: &str| message.headers.as_ref().unwrap().get(name).unwrap().as_str();
    assert_eq!((&*message.subject, &*message.payload, header("x-why")), (&*subject, &b"hello"[..], "all"));
    assert_eq!(tenant.trace("good").await["rules"][0]["delivery_id"], header("Nats-Msg-Id"));
    assert_mentions(&tenant.dead_letters().await[0]["reason"], &["`nats-rollup` is reserved"]);
}

#[tokio::test]
async fn a_forbidden_subject_waits_and_an_oversized_message_is_given_up_while_others_go() {
    let server = Server::start().await;
    let mut subscription = Subscription::new().await;
    let tenant = trusted_tenant(&server).await;
    tenant.put("/targets/out", with(subscription.target(), json!({"subject": "{bucket}.events"}))).await.ok();
    tenant.rule("all", json!({"bucket": "*"})).await.ok();
    let name = &*subscription.name;
    let events = [(name, "a", 0), ("forbidden", "b", 0), (name, "c", 100_000), (name, "d", 0)];
    send_together(&tenant, events.map(|(bucket, key, bytes)| with(padded(key, bytes), json!({"bucket": bucket}))))
        .await;

    eventually("the others", async || (tenant.status("out").await["backlog"] == 1).then_some(())).await;
    tenant.down("out", "Permissions Violation").await;
    assert_eq!(subscription.bodies().await.len(), 2);
    assert_mentions(json!(tenant.dead_letters().await), &["max_payload"]);
}

#[tokio::test]
async fn jetstream_waits_for_a_stream_and_gives_up_only_what_that_refuses() {
    let server = Server::start().await;
    let mut stream = JetStream::absent(&Address::shared("nats"));
    let tenant = trusted_tenant(&server).await;
    tenant.route(stream.target(), json!([])).await;
    tenant.send([put("a"), padded("large", 5000), put("b")]).await;
    assert_eq!(tenant.down("out", "no stream takes the subject").await["backlog"], 3);

    stream.create(json!({"max_msg_size": 4000})).await;
    tenant.drained("out").await;
    assert_eq!(stream.bodies().await.len(), 2);
    assert_mentions(json!(tenant.dead_letters().await), &["large", "exceeds maximum"]);
}

#[tokio::test]
async fn a_server_that_is_killed_in_mid_stream_stores_each_event_once() {
    let server = Server::start().await;
    let mut nats = Own::start("nats", &[]).await;
    let tenant = trusted_tenant(&server).await;
    let mut stream = JetStream::absent(&nats.address);
    stream.create(json!({})).await;
    tenant.route(stream.target(), json!([])).await;
    tenant.send((0..2000).map(|number| numbered(put(&format!("k{}", number % 10)), number))).await;
    eventually("a first part", async || (tenant.status("out").await["backlog"] != 2000).then_some(())).await;
    nats.restart().await;
    tenant.drained("out").await;

    let bodies = stream.bodies().await;
    assert_eq!(bodies.len(), 2000);
    assert_complete_and_ordered(bodies.iter().map(|body| JetStream::record(body)), 2000);
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, claims: Value) -> String {
    let head = json!({"typ": "JWT", "alg": "ed25519-nkey"});
    let claims = with(json!({"version": 2}), claims);
    let body =
        json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "name": "test", "nats": claims});
    let signed = [head, body].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

/// A server's settings with one account, whose messages have at most `payload` bytes, and the JWT of `user` in it.
fn account(user: &KeyPair, payload: i64) -> (String, String) {
    let operator = KeyPair::new_operator();
    let account = KeyPair::new_account();
    let unlimited = json!({"subs": -1, "data": -1, "payload": -1});
    let limits = with(unlimited.clone(), json!({"conn": -1, "payload": payload}));
    let settings = format!(
        "operator: {}\nresolver: MEMORY\nresolver_preload: {{ {}: {} }}",
        jwt(&operator, &operator, json!({"type": "operator"})),
        account.public_key(),
        jwt(&operator, &account, json!({"type": "account", "limits": limits}))
    );
    (settings, jwt(&account, user, with(unlimited, json!({"type": "user"}))))
}

fn credentials(jwt: &str, key: &KeyPair) -> String {
    let jwt = format!("-----BEGIN NATS USER JWT-----\n{jwt}\n------END NATS USER JWT------");
    format!("{jwt}\n\n-----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------\n", key.seed().unwrap())
}

#[tokio::test]
async fn a_message_over_the_accounts_limit_is_given_up_while_its_batch_goes() {
    let user = KeyPair::new_user();
    let (login, jwt) = account(&user, 4000);
    let server = Server::start().await;
    let nats = Own::start("nats", &[("NATS_LOGIN", &login)]).await;
    let tenant = trusted_tenant(&server).await;
    let url = format!("nats://127.0.0.1:{}", nats.address.port);
    let target = json!({"kind": "nats", "url": url, "subject": "events", "credentials": credentials(&jwt, &user)});
    tenant.route(target, json!([])).await;
    send_together(&tenant, [padded("large", 5000), put("a"), put("b")]).await;
    tenant.drained("out").await;

    let [letter] = &tenant.dead_letters().await[..] else { panic!("expected one dead letter") };
    assert_mentions(letter, &["large", "`max_payload` is 4000"]);
}

#[tokio::test]
async fn a_token_a_seed_and_a_credentials_file_each_log_in() {
    let user = KeyPair::new_user();
    let stranger = KeyPair::new_user();
    let (by_operator, jwt) = account(&user, -1);
    let seeds = [&stranger, &user].map(|key| key.seed().unwrap());
    let files = [&stranger, &user].map(|key| credentials(&jwt, key));

    let server = Server::start().await;
    let tenant = trusted_tenant(&server).await;
    for (login, field, [wrong, right]) in [
        ("authorization { token: t0ken }".to_owned(), "auth_token", ["hunter2", "t0ken"].map(str::to_owned)),
        (format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key()), "nkey_seed", seeds),
        (by_operator, "credentials", files),
    ] {
        let nats = Own::start("nats", &[("NATS_LOGIN", &login)]).await;
        let url = format!("nats://127.0.0.1:{}", nats.address.port);
        for (secret, reason) in
            [(wrong, json!("NATS refused the connection: Authorization Violation")), (right, Value::Null)]
        {
            let target = json!({"kind": "nats", "url": url, "subject": "events", field: secret});
            tenant.delete("/targets/out").await;
            tenant.put("/targets/out", target).await.ok();
            assert_eq!(tenant.act("test", json!({})).await["reason"], reason, "{field}");
        }
    }
}

/// The server here is too old to start with TLS itself, so a relay does that for it.
#[tokio::test]
async fn tls_can_come_before_the_greeting() {
    let server = Server::start().await;
    let mut stream = JetStream::new().await;
    let nats = Address::shared("nats");
    let tenant = trusted_tenant(&server).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("tls://tester:p%40ss@{}", listener.local_addr().unwrap());
    tenant.route(with(stream.target(), json!({"url": url, "tls": nats.tls(), "tls_first": true})), json!([])).await;
    tokio::spawn(async move {
        let mut client = acceptor(&nats).accept(listener.accept().await?.0).await?;
        tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", nats.port)).await?).await
    });
    tenant.send([put("a")]).await;
    tenant.drained("out").await;
    assert_eq!(stream.bodies().await.len(), 1);
}

#[tokio::test]
async fn a_user_who_may_read_only_its_own_inbox_gets_acknowledgements_there() {
    let login = r#"jetstream { store_dir: data }
        authorization { users: [{ user: tester, password: "p@ss" },
                                { user: own, password: own, permissions: { subscribe: "inbox.acme.>" } }] }"#;
    let nats = Own::start("nats", &[("NATS_LOGIN", login)]).await;
    let mut stream = JetStream::absent(&nats.address);
    stream.create(json!({})).await;
    let server = Server::start().await;
    let tenant = trusted_tenant(&server).await;
    let url = format!("nats://own:own@127.0.0.1:{}", nats.address.port);
    tenant.route(with(stream.target(), json!({"url": url})), json!([])).await;
    tenant.send([put("a")]).await;
    tenant.down("out", "Permissions Violation").await;
    tenant.patch("/targets/out", json!({"inbox_prefix": "inbox.{tenant}"})).await.ok();
    tenant.drained("out").await;
    assert_eq!(stream.bodies().await.len(), 1);
}
