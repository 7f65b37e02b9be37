use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::*;

const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
const FAILED: &str = "HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n";
const HANG_UP: &str = "";

async fn link_to_listener(scheme: &str, mut settings: Value) -> (Link, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    settings["url"] = format!("{scheme}://{}", listener.local_addr().unwrap()).into();
    let settings = settings.as_object().unwrap().clone();
    let target = Target::parse(&"acme".parse().unwrap(), "t".parse().unwrap(), settings).unwrap();
    (Link::new(target.into(), Dialer::unguarded()), listener)
}

async fn scope_of_a_send(link: &Link) -> String {
    link.send(&[Message::sample("")]).await[0].scope()
}

/// Returns whether a request came before the connection ended.
async fn read_request(client: &mut TcpStream) -> bool {
    let mut request = Vec::new();
    while !request.ends_with(b"\r\n\r\n{}") {
        if client.read_buf(&mut request).await.unwrap_or(0) == 0 {
            return false;
        }
    }
    true
}

/// The scopes of `sends` sends to a webhook that gives `replies` in turn, and the number of requests that it got.
async fn run(replies: &'static [&str], sends: usize) -> (Vec<String>, usize) {
    let (link, listener) = link_to_listener("http", json!({"kind": "webhook"})).await;
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&requests);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            while read_request(&mut client).await {
                match replies[counter.fetch_add(1, SeqCst) % replies.len()] {
                    HANG_UP => break,
                    reply => client.write_all(reply.as_bytes()).await.unwrap(),
                }
            }
        }
    });
    let mut scopes = Vec::new();
    for _ in 0..sends {
        scopes.push(scope_of_a_send(&link).await);
    }
    (scopes, requests.load(SeqCst))
}

#[tokio::test]
async fn a_target_that_fails_everything_gets_each_request_once() {
    for replies in [&[FAILED][..], &[HANG_UP], &[FAILED, HANG_UP]] {
        assert_eq!(run(replies, 10).await, (vec!["retry".to_owned(); 10], 10), "{replies:?}");
    }
}

#[tokio::test]
async fn a_healthy_target_may_close_an_idle_connection() {
    assert_eq!(run(&[OK, HANG_UP], 3).await, (vec!["done".to_owned(); 3], 5));
}

#[tokio::test]
async fn a_server_that_does_not_speak_http_is_down() {
    assert_eq!(run(&["SSH-2.0-OpenSSH\r\n"], 1).await.0, ["down"]);
}

#[tokio::test]
async fn a_timeout_is_the_targets_fault_only_while_connecting() {
    for (scheme, mut settings, scope) in [
        ("http", json!({"kind": "webhook"}), "retry"),
        ("https", json!({"kind": "webhook"}), "down"),
        ("nats", json!({"kind": "nats", "subject": "s"}), "down"),
    ] {
        settings["timeout_seconds"] = 1.into();
        let (link, _silent) = link_to_listener(scheme, settings).await;
        assert_eq!(scope_of_a_send(&link).await, scope, "{scheme}");
    }
}

#[tokio::test]
async fn a_dropped_send_closes_its_connection_and_leaves_no_answer_for_the_next() {
    let (link, listener) = link_to_listener("http", json!({"kind": "webhook"})).await;
    let next_request = async || {
        let mut client = listener.accept().await.unwrap().0;
        assert!(read_request(&mut client).await);
        client
    };
    let mut abandoned = tokio::select! {
        scope = scope_of_a_send(&link) => panic!("the send ended as {scope}"),
        client = next_request() => client,
    };
    assert!(!read_request(&mut abandoned).await);

    let refuse = async { next_request().await.write_all(FAILED.as_bytes()).await.unwrap() };
    assert_eq!(tokio::join!(scope_of_a_send(&link), refuse).0, "retry");
}
