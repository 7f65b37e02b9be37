//! The egress guard, and tenants' servers that misbehave. Nothing here dials anything but this test's own listeners.

use bucketsieve_tests::{
    Receiver, Server, assert_mentions,
    events::{put, with},
};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpListener, task::JoinSet};

/// A target of each kind that an ordinary tenant may have.
fn targets(authority: &str) -> Vec<Value> {
    let kinds = [
        ("webhook", "http", json!({})),
        ("amqp", "amqp", json!({"exchange": "x", "exchange_type": "topic"})),
        ("redis", "redis", json!({"key": "x"})),
        ("elasticsearch", "http", json!({"index": "x"})),
        ("postgresql", "postgres", json!({"table": "x"})),
    ];
    let target = |(kind, scheme, more)| {
        with(json!({"kind": kind, "url": format!("{scheme}://ann:pw@{authority}/0"), "timeout_seconds": 2}), more)
    };
    kinds.map(target).into()
}

/// Saving a target only looks its address up.
#[tokio::test]
async fn every_spelling_of_a_forbidden_address_is_refused_when_saved() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    server.configure("acme", json!({"allow_egress": []})).await.ok();
    for (class, hosts) in [
        (
            "loopback",
            &[
                "127.0.0.1",
                "localhost",
                "127.1",
                "2130706433",
                "0x7f000001",
                "0177.0.0.1",
                "[::1]",
                "[::ffff:127.0.0.1]",
            ][..],
        ),
        ("private", &["10.0.0.1", "192.168.1.1", "167772161", "[fd00::1]", "[::ffff:a00:1]", "[64:ff9b::a00:1]"]),
        ("link-local or metadata", &["169.254.169.254", "0xa9fea9fe", "[fe80::1]"]),
        ("multicast", &["224.0.0.1", "[ff02::1]"]),
        ("reserved", &["0.0.0.0", "0", "[::]"]),
    ] {
        for target in hosts.iter().flat_map(|host| targets(&format!("{host}:9"))) {
            tenant.put("/targets/out", target).await.refused(422, &[class, "allow_egress"]);
        }
    }
}

#[tokio::test]
async fn kinds_that_cannot_be_guarded_take_trust() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    for (kind, field) in [("nats", "subject"), ("kafka", "topic"), ("mqtt", "topic"), ("mysql", "table")] {
        let url = format!(
            "{kind}://{}127.0.0.1:9{}",
            if kind == "mysql" { "ann@" } else { "" },
            if kind == "mysql" { "/db" } else { "" }
        );
        let target = json!({"kind": kind, "url": url, field: "x"});
        tenant.put("/targets/out", target.clone()).await.refused(422, &["only for trusted tenants"]);
        server.admin.put(&format!("/v1/targets/{kind}"), with(target, json!({"tenants": "acme"}))).await.ok();
    }
}

#[tokio::test]
async fn every_connection_is_checked_again() {
    let server = Server::start().await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let tenant = server.tenant().await;
    let targets = targets(&listener.local_addr().unwrap().to_string());
    for (number, target) in targets.iter().enumerate() {
        tenant.put(&format!("/targets/{number}"), target.clone()).await.ok();
        tenant.rule(&number.to_string(), json!({"target": number.to_string()})).await.ok();
    }
    server.configure("acme", json!({"allow_egress": []})).await.ok();
    tenant.send([put("a")]).await;
    for number in 0..targets.len() {
        tenant.down(&number.to_string(), "loopback").await;
        assert_mentions(tenant.post(&format!("/targets/{number}/test"), json!({})).await.ok(), &["loopback"]);
    }
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn a_name_that_changes_its_answer_gains_nothing() {
    let hosts = tempfile::NamedTempFile::new().unwrap();
    let hook = Receiver::start().await;
    let point_at = |address: &str| std::fs::write(hosts.path(), format!("{address} hook.test\n")).unwrap();
    point_at("127.0.0.2");
    let server = Server::start_resolving_by(hosts.path()).await;
    let tenant = server.tenant().await;
    server.configure("acme", json!({"allow_egress": "127.0.0.2"})).await.ok();
    tenant.route(json!({"kind": "webhook", "url": format!("http://hook.test:{}", hook.port)}), json!([])).await;

    point_at("127.0.0.1");
    tenant.send([put("a")]).await;
    tenant.down("out", "hook.test is a loopback address").await;
    // With both answers, only the allowed one is tried.
    point_at("127.0.0.1 hook.test\n127.0.0.2");
    assert_mentions(tenant.act("test", json!({})).await, &["cannot connect"]);
    assert_eq!(hook.keys().len(), 0);
}

#[tokio::test]
async fn a_server_that_never_stops_talking_is_cut_off() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let quiet = server.tenant_with("quiet", json!({})).await;
    quiet.route(hook.target(), json!([])).await;
    // Each announces something huge in its own protocol, and then goes on sending it.
    let openings: [&[u8]; 5] = [
        b"HTTP/1.1 500 No\r\ncontent-length: 99999999999\r\n\r\n",
        b"\x01\0\0\x7f\xff\xff\xff",
        b"$2000000000\r\n",
        b"HTTP/1.1 200 OK\r\nx-endless: ",
        b"NR\x7f\xff\xff\xff",
    ];
    let mut babblers = JoinSet::new();
    for (number, opening) in openings.into_iter().enumerate() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let target = targets(&listener.local_addr().unwrap().to_string()).remove(number);
        tenant.put(&format!("/targets/{number}"), target).await.ok();
        tenant.rule(&number.to_string(), json!({"target": number.to_string()})).await.ok();
        babblers.spawn(async move {
            let mut stream = listener.accept().await.unwrap().0;
            let mut mebibytes = 0;
            stream.readable().await.unwrap();
            stream.write_all(opening).await.unwrap();
            while mebibytes < 256 && stream.write_all(&vec![b'x'; 1 << 20]).await.is_ok() {
                mebibytes += 1;
            }
            mebibytes
        });
    }
    tenant.send([put("a")]).await;
    quiet.send([put("a")]).await;
    hook.wait_for(1).await;
    let taken = babblers.join_all().await;
    assert!(taken.iter().all(|mebibytes| *mebibytes < 64), "{taken:?}");
    assert_eq!(tenant.dead_letters().await.len(), 0);
}
