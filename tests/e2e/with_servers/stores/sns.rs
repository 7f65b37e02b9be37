//! Messages signed by openssl with a key made here. A server on loopback stands in for SNS's host.

use std::sync::{Arc, Mutex};

use base64::{Engine, engine::general_purpose::STANDARD};
use bucketsieve::ingest_test_support::Verifier;
use bucketsieve_tests::{
    Shell, assert_mentions,
    events::{
        stores::{self, TOPIC},
        with,
    },
    outside::programs,
};
use http_body_util::Full;
use hyper::{Response, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, process::Command};

use super::output;

const HOST: &str = "sns.eu-north-1.amazonaws.com";

async fn openssl(shell: &Shell, line: &str) -> Vec<u8> {
    output(Command::new(programs("servers").join("openssl")).args(line.split(' ')).current_dir(&shell.cwd)).await
}

async fn signed(shell: &Shell, message: Value, version: &str) -> Value {
    let fields: &[_] = match message["Type"].as_str().unwrap() {
        "Notification" => &["Message", "MessageId", "Subject", "Timestamp", "TopicArn", "Type"],
        _ => &["Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type"],
    };
    let lines = fields.iter().filter_map(|field| Some(format!("{field}\n{}\n", message[field].as_str()?)));
    shell.write("text", String::from_iter(lines));
    let hash = if version == "1" { "sha1" } else { "sha256" };
    let signature = STANDARD.encode(openssl(shell, &format!("dgst -{hash} -sign key text")).await);
    with(
        message,
        json!({"SignatureVersion": version, "Signature": signature, "SigningCertURL": format!("https://{HOST}/now.pem")}),
    )
}

/// Serves the files in the shell's directory by their names, and anything at `/`. Returns its URL and what it was asked.
async fn stand_in(shell: &Shell) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let asked = Arc::<Mutex<Vec<String>>>::default();
    let dir = shell.cwd.clone();
    let log = Arc::clone(&asked);
    tokio::spawn(async move {
        let answer = |request: hyper::Request<_>| {
            log.lock().unwrap().push(request.uri().to_string());
            let file = dir.join(request.uri().path().rsplit('/').next().unwrap());
            let body = Full::new(bytes::Bytes::from(std::fs::read(&file).unwrap_or_default()));
            std::future::ready(Response::builder().status(if file.exists() { 200 } else { 404 }).body(body))
        };
        while let Ok((stream, _)) = listener.accept().await {
            let _ = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), service_fn(answer))
                .await;
        }
    });
    (url, asked)
}

#[tokio::test]
async fn signatures_of_both_versions_are_checked_and_subscriptions_confirmed() {
    let shell = Shell::default();
    openssl(&shell, "req -x509 -subj /CN=signer -newkey rsa:2048 -noenc -keyout key -out now.pem").await;
    openssl(
        &shell,
        "req -x509 -subj /CN=signer -key key -not_before 20200101000000Z -not_after 20210101000000Z -out old.pem",
    )
    .await;
    let (url, asked) = stand_in(&shell).await;
    let verifier = Verifier::new(&url, &["127.0.0.0/8"]);
    let check = async |verifier: &Verifier, message: &Value| {
        verifier.verify(message.to_string().into(), &[TOPIC.to_owned()]).await.map_err(|error| error.to_string())
    };
    let refusal = async |message: Value| check(&verifier, &message).await.unwrap_err();
    let notification = stores::sns(&stores::aws("é", "01"));
    let link = format!("{HOST}/?Action=ConfirmSubscription&Token=t");
    let confirmation = with(
        notification.clone(),
        json!({"Type": "SubscriptionConfirmation", "Token": "t", "SubscribeURL": format!("https://{link}")}),
    );

    for (version, other) in [("1", "2"), ("2", "1")] {
        let good = signed(&shell, notification.clone(), version).await;
        assert_eq!(check(&verifier, &good).await, Ok(()));
        let bare = signed(&shell, with(notification.clone(), json!({"Subject": null})), version).await;
        assert_eq!(check(&verifier, &bare).await, Ok(()));
        for (field, value) in [("Message", "{}"), ("Subject", "x"), ("MessageId", "x"), ("SignatureVersion", other)] {
            assert_mentions(refusal(with(good.clone(), json!({field: value}))).await, &["signature does not fit"]);
        }
        let forged = with(signed(&shell, confirmation.clone(), version).await, json!({"Token": "u"}));
        assert_mentions(refusal(forged).await, &["signature does not fit"]);
    }
    let foreign = with(notification.clone(), json!({"TopicArn": format!("{TOPIC}2")}));
    assert_mentions(refusal(signed(&shell, foreign, "2").await).await, &["topic_arn"]);
    let astray = with(confirmation.clone(), json!({"SubscribeURL": format!("{url}/")}));
    assert_mentions(refusal(signed(&shell, astray, "2").await).await, &["SubscribeURL"]);
    assert_eq!(check(&verifier, &signed(&shell, confirmation, "2").await).await, Ok(()));
    assert_eq!(*asked.lock().unwrap(), [format!("/{HOST}/now.pem"), format!("/{link}")]);

    let good = signed(&shell, notification, "2").await;
    for (file, cause) in [("old.pem", "has expired"), ("none.pem", "404")] {
        assert_mentions(
            refusal(with(good.clone(), json!({"SigningCertURL": format!("https://{HOST}/{file}")}))).await,
            &[cause],
        );
    }
    assert_mentions(check(&Verifier::new(&url, &[]), &good).await.unwrap_err(), &["a loopback address"]);
}
