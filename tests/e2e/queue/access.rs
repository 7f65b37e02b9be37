//! Every action with every kind of caller, and what ends a poll.

use bucketsieve_tests::{
    Answer, Server,
    events::put,
    eventually,
    sqs::{ACTIONS, Sqs},
};
use serde_json::json;
use tokio::task::JoinHandle;

use super::queue;

#[tokio::test]
async fn every_action_admits_exactly_its_callers() {
    let server = Server::start().await;
    let (tenant, consume) = queue(&server).await;
    // So a new action cannot be left out of the table.
    let refusal = consume.call("SendMessage", json!({})).await.json();
    assert!(refusal["message"].as_str().unwrap().ends_with(&format!("are {}", ACTIONS.join(", "))), "{refusal}");

    let with_role = async |role: &str| Sqs::with_key(&tenant, json!({"role": role})).await;
    let revoked = with_role("consume").await;
    tenant.delete(&format!("/keys/{}", revoked.key_id)).await.ok();
    let stranger = Sqs::of(&server.tenant_with("other", json!({})).await).await;
    let suspended = Sqs::of(&server.tenant_with("late", json!({})).await).await;
    server.configure("late", json!({"suspended": true})).await.ok();
    let callers = [
        ("wrong secret", Sqs { secret_key: "wrong".to_owned(), ..consume.clone() }),
        ("revoked", revoked),
        ("suspended", suspended),
        ("stranger", Sqs { queue_url: consume.queue_url.clone(), ..stranger }),
        ("test", with_role("test").await),
        ("read", with_role("read").await),
        ("write", with_role("write").await),
        ("consume", consume),
    ];
    for action in ACTIONS {
        let only_reads = ["GetQueueUrl", "GetQueueAttributes", "ListQueues"].contains(&action);
        let arguments = json!({"QueueName": "out", "QueueOwnerAWSAccountId": "acme"});
        let target = format!("AmazonSQS.{action}");
        for token in ["", &tenant.token, &server.admin.token] {
            let unsigned =
                server.admin.with_token(token).try_call("POST", "/", &[("x-amz-target", &target)], "{}").await;
            unsigned
                .unwrap()
                .sqs_error(if token.is_empty() { "MissingAuthenticationToken" } else { "IncompleteSignature" }, &[]);
        }
        for (caller, sqs) in &callers {
            let answer = sqs.call(action, arguments.clone()).await;
            match *caller {
                "wrong secret" => answer.sqs_error("SignatureDoesNotMatch", &[]),
                "revoked" => answer.sqs_error("InvalidClientTokenId", &[]),
                "suspended" => answer.sqs_error("AccessDenied", &["suspended"]),
                "stranger" if action == "ListQueues" => assert_eq!(answer.ok(), json!({})),
                "stranger" => answer.sqs_error("QueueDoesNotExist", &["/other/"]),
                "test" => answer.sqs_error("AccessDenied", &["consume"]),
                "read" if !only_reads => answer.sqs_error("AccessDenied", &["consume"]),
                _ => {
                    let of_arguments = ["MissingParameter", "EmptyBatchRequest", "PurgeQueueInProgress"];
                    let is_admitted =
                        answer.status == 200 || of_arguments.iter().any(|code| answer.text().contains(code));
                    assert!(is_admitted, "{caller}: {action}: {}", answer.text());
                }
            }
        }
    }
    server.admin.post("/v1/keys", json!({"name": "a", "role": "consume"})).await.refused(422, &["`read` or `write`"]);
}

/// Starts a long poll of a tenant that may have one, and returns once it is open.
pub async fn open_only_poll(sqs: &Sqs) -> JoinHandle<Answer> {
    let poller = sqs.clone();
    let poll = tokio::spawn(async move {
        loop {
            let answer = poller.call("ReceiveMessage", json!({"WaitTimeSeconds": 20})).await;
            // A short poll below may have had the one place.
            if answer.text() != "{}" && !answer.text().contains("RequestThrottled") {
                return answer;
            }
        }
    });
    let refusal = async || Some(sqs.call("ReceiveMessage", json!({})).await).filter(|answer| answer.status != 200);
    eventually("the poll to be open", refusal).await.sqs_error("RequestThrottled", &["`polls` is 1"]);
    poll
}

#[tokio::test]
async fn polls_are_limited_for_each_tenant_and_end_with_their_key() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    let limits = json!({"polls": 1});
    server.configure("acme", json!({"limits": limits})).await.ok();
    let poll = open_only_poll(&sqs).await;
    let other = server.tenant_with("other", limits.clone()).await;
    other.route(json!({"kind": "queue"}), json!([])).await;
    Sqs::of(&other).await.poll(json!({})).await;
    assert_eq!(sqs.counts().await, [0, 0]);
    tenant.delete(&format!("/keys/{}", sqs.key_id)).await.ok();
    poll.await.unwrap().sqs_error("AccessDenied", &["revoked"]);
    tenant.send([put("a")]).await;

    let sqs = Sqs::of(&tenant).await;
    let message = sqs.receive_one().await;
    assert_eq!(super::receive_count(&message), "1");
    let poll = open_only_poll(&sqs).await;
    server.configure("acme", json!({"limits": limits, "suspended": true})).await.ok();
    poll.await.unwrap().sqs_error("AccessDenied", &["suspended"]);
    server.configure("acme", json!({"limits": limits})).await.ok();

    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3);
    let expiring = Sqs::with_key(&tenant, json!({"role": "consume", "expires_at": soon})).await;
    expiring.call("ReceiveMessage", json!({"WaitTimeSeconds": 20})).await.sqs_error("AccessDenied", &["expired"]);

    let poll = open_only_poll(&sqs).await;
    server.admin.delete("/v1/tenants/acme").await.ok();
    assert!([400, 403].contains(&poll.await.unwrap().status));
}
