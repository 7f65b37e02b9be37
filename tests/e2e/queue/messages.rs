//! What becomes of a message: order, timeouts, receipts and dead letters.

use std::collections::BTreeSet;

use bucketsieve_tests::{
    Server, assert_mentions,
    events::{self, delete, put},
    eventually, guests,
    sqs::{Sqs, key, record},
};
use serde_json::{Value, json};

use super::{NONE, making_messages, queue, queue_with, receive_count};

#[tokio::test]
async fn an_objects_next_event_waits_for_the_deletion_while_other_objects_go_on() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    tenant.send([put("a"), delete("a"), put("b")]).await;
    let [a, b] = sqs.receive(2).await.try_into().unwrap();
    assert_eq!([key(&a), key(&b)], ["a", "b"]);
    assert_eq!([&record(&a)["eventName"], &record(&a)["eventSource"]], ["ObjectCreated:Put", "aws:s3"]);
    assert_eq!(sqs.poll(json!({})).await, NONE);
    assert_eq!(sqs.counts().await, [1, 2]);

    tenant.send([put("c")]).await;
    let c = sqs.receive_one().await;
    assert_eq!(key(&c), "c");
    sqs.delete_all(&[b, c]).await;
    assert_eq!(sqs.poll(json!({})).await, NONE);
    sqs.delete(&a).await.ok();
    let removal = sqs.receive_one().await;
    assert_eq!(record(&removal)["eventName"], "ObjectRemoved:Delete");
    sqs.delete(&removal).await.ok();
    // A deletion is answered only after its commit.
    assert_eq!(tenant.status("out").await["backlog"], 0);
}

#[tokio::test]
async fn a_message_comes_back_under_its_id_and_is_given_up_after_max_attempts_receipts() {
    let server = Server::start().await;
    let (tenant, sqs) =
        queue_with(&server, json!({"visibility_timeout_seconds": 1, "max_attempts": 3}), json!([])).await;
    tenant.send([put("a"), delete("a")]).await;
    let mut receipts = Vec::new();
    for count in ["1", "2", "3"] {
        let message = eventually("a message", async || sqs.poll(json!({"WaitTimeSeconds": 20})).await.pop()).await;
        assert_eq!(receive_count(&message), count);
        receipts.push(message);
    }
    let distinct =
        |pointer: &str| BTreeSet::from_iter(receipts.iter().map(|it| it.pointer(pointer).unwrap().to_string())).len();
    let same = ["/MessageId", "/Body", "/Attributes/SentTimestamp", "/Attributes/ApproximateFirstReceiveTimestamp"];
    assert_eq!((same.map(distinct), distinct("/ReceiptHandle")), ([1; 4], 3));

    // It needs no further poll to be given up.
    let letter = eventually("a dead letter", async || tenant.dead_letters().await.pop()).await;
    assert_eq!([&letter["reason_code"], &letter["delivery_id"]], [&json!("max_attempts"), &receipts[0]["MessageId"]]);
    assert_mentions(&letter["reason"], &["received 3 times"]);
    let removal = sqs.receive_one().await;
    assert_eq!(record(&removal)["eventName"], "ObjectRemoved:Delete");
    sqs.delete(&removal).await.ok();

    tenant.post("/dead-letters/replay", json!({})).await.ok();
    assert_eq!(receive_count(&sqs.receive_one().await), "1");
}

#[tokio::test]
async fn only_the_latest_receipt_of_this_queue_deletes_a_message() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    tenant.put("/targets/other", json!({"kind": "queue"})).await.ok();
    tenant.rule("other", json!({"target": "other"})).await.ok();
    let stranger = server.tenant_with("stranger", json!({})).await;
    stranger.route(json!({"kind": "queue"}), json!([])).await;
    let strangers = Sqs::of(&stranger).await;
    tenant.send([put("a")]).await;
    stranger.send([put("a")]).await;

    let stale = sqs.receive_one().await;
    sqs.hide(&stale, 0).await.ok();
    let latest = sqs.receive_one().await;
    // SQS takes an old handle too, and need not delete anything.
    sqs.delete(&stale).await.ok();
    sqs.hide(&stale, 0).await.sqs_error("MessageNotInflight", &["received again"]);
    for foreign in [sqs.on("other").receive_one().await, strangers.receive_one().await, json!({"ReceiptHandle": "é"})]
    {
        sqs.delete(&foreign).await.sqs_error("ReceiptHandleIsInvalid", &["this queue"]);
    }
    let handle = latest["ReceiptHandle"].as_str().unwrap();
    for (kept, rest) in [(32, "0"), (16, "f"), (16, "0")] {
        let guess = format!("{}{}", &handle[..kept], rest.repeat(handle.len() - kept));
        sqs.delete(&json!({"ReceiptHandle": guess})).await.ok();
    }
    assert_eq!([sqs.counts().await, sqs.on("other").counts().await, strangers.counts().await], [[0, 1]; 3]);

    // Its timeout is over, but nobody else has received it.
    sqs.hide(&latest, 0).await.ok();
    sqs.hide(&latest, 60).await.sqs_error("MessageNotInflight", &[]);
    for _ in 0..2 {
        sqs.delete(&latest).await.ok();
        assert_eq!((sqs.counts().await, sqs.poll(json!({})).await), ([0, 0], NONE.into()));
    }
}

#[tokio::test]
async fn receipts_outlast_a_stop_and_a_crash() {
    let mut server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    tenant.send([put("a"), put("b"), delete("a"), delete("b")]).await;
    let a = sqs.receive_one().await;
    let waiting = sqs.on("empty");
    tenant.put("/targets/empty", json!({"kind": "queue"})).await.ok();
    let poll = tokio::spawn(async move { waiting.try_call("ReceiveMessage", json!({"WaitTimeSeconds": 20})).await });
    // The poll starts the lane of its queue, and the message in flight keeps the other lane running.
    eventually("the poll to be open", async || (server.metric("lanes_running").await == 2.0).then_some(())).await;
    assert!(server.stop().await.success());
    assert!(poll.await.unwrap().is_none_or(|answer| answer.ok() == json!({})));
    server.restart().await;

    let b = sqs.receive_one().await;
    assert_eq!(key(&b), "b");
    // This is answered once the receipt is stored.
    sqs.hide(&b, 3600).await.ok();
    server.restart().await;
    assert_eq!((sqs.poll(json!({})).await, sqs.counts().await), (NONE.into(), [2, 2]));

    server.restart().await;
    sqs.delete(&a).await.ok();
    sqs.hide(&b, 0).await.ok();
    server.restart().await;
    let mut rest = sqs.receive(2).await;
    rest.sort_by_key(key);
    assert_eq!(record(&rest[0])["eventName"], "ObjectRemoved:Delete");
    assert_eq!([&rest[1]["MessageId"], receive_count(&rest[1])], [&b["MessageId"], &json!("2")]);
}

#[tokio::test]
async fn a_poll_whose_client_has_gone_takes_no_message() {
    let server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    server.configure("acme", json!({"limits": {"polls": 1}})).await.ok();
    let poll = super::access::open_only_poll(&sqs).await;
    poll.abort();
    eventually("the poll to end", async || (sqs.call("ReceiveMessage", json!({})).await.status == 200).then_some(()))
        .await;
    tenant.send([put("a")]).await;
    assert_eq!(receive_count(&sqs.receive_one().await), "1");
}

/// It is more than a lane keeps in memory, and one object has more events than that.
#[tokio::test]
async fn thousands_can_be_in_flight_behind_an_object_with_thousands_of_events() {
    let mut server = Server::start().await;
    let (tenant, sqs) = queue(&server).await;
    for first in (0..5000).step_by(500) {
        tenant.send((first..first + 500).map(|number| events::numbered(put("hot"), number))).await;
    }
    for first in (0..5000).step_by(500) {
        tenant.send((first..first + 500).map(|number| put(&number.to_string()))).await;
    }
    let in_flight = sqs.receive(5001).await;
    assert_eq!(BTreeSet::from_iter(in_flight.iter().map(key)).len(), 5001);
    sqs.hide(&in_flight[5000], 3600).await.ok();
    assert!(server.stop().await.success());
    server.restart().await;
    sqs.delete_all(&in_flight).await;
    assert_eq!(tenant.status("out").await["backlog"], 4999);
    assert_eq!(events::number_of(&record(&sqs.receive_one().await)), 1);
}

#[tokio::test]
async fn a_queue_says_when_its_share_of_the_memory_allows_no_more_in_flight() {
    let server = Server::start_with_variable("BUCKETSIEVE_MEMORY_BUDGET", "64MiB").await;
    let (tenant, sqs) = queue(&server).await;
    for first in (0..9000).step_by(500) {
        tenant.send((first..first + 500).map(|number| put(&number.to_string()))).await;
    }
    let poll = json!({"MaxNumberOfMessages": 10, "VisibilityTimeout": 3600});
    let mut in_flight = Vec::new();
    let refusal = loop {
        let answer = sqs.call("ReceiveMessage", poll.clone()).await;
        if answer.status != 200 {
            break answer;
        }
        in_flight.extend(bucketsieve_tests::sqs::messages(&answer));
        assert!(in_flight.len() < 9000);
    };
    refusal.sqs_error("OverLimit", &["in flight"]);
    assert_eq!(in_flight.len(), 8192);
    sqs.delete_all(&in_flight[..5]).await;
    sqs.receive(5).await;
}

#[tokio::test]
async fn a_route_and_headers_become_attributes_and_what_sqs_cannot_carry_is_a_dead_letter() {
    let program = r#"{
        good: {body: "text", route: "images", headers: {"X-Size": "5", "x-kind": "a b"}},
        empty: {body: ""},
        control: {body: "a\u0001"},
        noncharacter: {body: "\uffff"},
        blank: {body: "a", headers: {"x-none": ""}},
        twice: {body: "a", route: "r", headers: {route: "r"}},
        crowded: {body: "a", route: "r", headers: ([range(10) | {"h\(.)": "v"}] | add)},
        dropped: null
    }[.Records[0].s3.object.key]"#;
    let server = Server::start().await;
    let (tenant, sqs) = queue_with(&server, json!({}), making_messages(program)).await;
    server.configure("acme", json!({"limits": {"output_bytes": "2MiB"}})).await.ok();
    let emit = |byte: u8, bytes: usize| {
        guests::filter(&format!(
            "(drop (memory.grow (i32.const 20))) (memory.fill (i32.const 0) (i32.const {byte}) (i32.const {bytes}))
             (call $emit (i32.const 0) (i32.const {bytes}))"
        ))
    };
    for (name, module) in
        [("binary", emit(0xff, 3)), ("largest", emit(b'a', 1 << 20)), ("huge", emit(b'a', (1 << 20) + 1))]
    {
        tenant.upload(name, module).await.ok();
        tenant.rule(name, json!({"bucket": name, "filters": [{"module": name}]})).await.ok();
        tenant.send([events::in_bucket(name, put(name))]).await;
    }
    let causes = [
        ("binary", "only UTF-8"),
        ("huge", "1048577 bytes"),
        ("empty", "the body is empty"),
        ("control", "U+0001"),
        ("noncharacter", "U+FFFF"),
        ("blank", "`x-none` is empty"),
        ("twice", "the same message attribute"),
        ("crowded", "11 message attributes"),
    ];
    tenant.send(causes[2..].iter().map(|(key, _)| *key).chain(["dropped", "good"]).map(put)).await;

    let mut received = sqs.receive(2).await;
    received.sort_by_key(|message| message["Body"].as_str().unwrap().len());
    assert_eq!(received[1]["Body"].as_str().unwrap().len(), 1 << 20);
    let text = |value: &str| json!({"StringValue": value, "DataType": "String"});
    assert_eq!(
        received[0]["MessageAttributes"],
        json!({"route": text("images"), "x-size": text("5"), "x-kind": text("a b")})
    );
    sqs.delete_all(&received).await;
    tenant.drained("out").await;
    let letters = tenant.dead_letters().await;
    assert_eq!(letters.len(), causes.len());
    for (key, cause) in causes {
        let has_cause = |letter: &&Value| letter["reason"].as_str().unwrap().contains(cause);
        let letter = letters.iter().find(has_cause).unwrap_or_else(|| panic!("{cause} is not in {letters:?}"));
        assert_eq!(letter["reason_code"], "encode");
        assert_mentions(letter, &[&format!(r#""key":"{key}""#)]);
    }
    assert_mentions(&tenant.dry_run(put("control")).await["reason"], &["U+0001"]);
    assert_eq!(tenant.dry_run(put("good")).await["message"]["headers"]["route"], "images");
}
