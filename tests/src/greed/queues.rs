//! Greedy consumers of queues.

use futures_util::future::join_all;
use serde_json::json;

use super::{Greedy, zeros};
use crate::{
    events::put,
    eventually, guests,
    sqs::{ACTIONS, Sqs, entries},
};

/// Takes the largest messages from many queues and deletes few, floods every action, and keeps all its polls open.
pub async fn hoarding_consumers(greedy: &Greedy) {
    greedy.lower(json!({"polls": 8})).await;
    let most = greedy.limit("output_bytes").await;
    let fill = format!("(memory.fill (i32.const 0) (i32.const 34) (i32.const {most}))");
    let emitter = format!("(drop (memory.grow (i32.const 8))) {fill} (call $emit (i32.const 0) (i32.const {most}))");
    greedy.upload("most", guests::filter(&emitter)).await.ok();
    let (queues, taken) = greedy.pick((6, 3), (99, 10));
    greedy.fan_out(queues, json!({"kind": "queue"}), queues, |_| json!({"filters": [{"module": "most"}]})).await.ok();
    greedy.send((0..200).map(|number| put(&number.to_string()))).await;
    let sqs = Sqs::of(greedy).await;

    let hoard = async |number: usize| {
        let queue = sqs.on(&format!("t{number}"));
        let mut messages = Vec::new();
        for _ in 0..taken {
            let message = queue.receive_one().await;
            assert_eq!(message["Body"].as_str().unwrap().len(), most);
            messages.push(json!({"ReceiptHandle": message["ReceiptHandle"]}));
        }
        (queue, messages)
    };
    let hoards = join_all((0..queues).map(hoard)).await;

    let (queue, messages) = &hoards[0];
    let mut arguments = entries(messages);
    arguments["Entries"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|entry| entry["VisibilityTimeout"] = json!(40_000));
    let more = json!({"QueueName": "t0", "ReceiptHandle": messages[0]["ReceiptHandle"], "VisibilityTimeout": 40_000, "AttributeNames": ["All"]});
    let arguments = crate::events::with(arguments, more);
    for action in ACTIONS.into_iter().filter(|action| *action != "ReceiveMessage") {
        for answer in join_all((0..greedy.pick(4, 200)).map(|_| queue.call(action, arguments.clone()))).await {
            let is_too_late =
                ["MessageNotInflight", "PurgeQueueInProgress"].iter().any(|code| answer.text().contains(code));
            assert!(answer.status == 200 || is_too_late, "{action}: {}", answer.text());
        }
    }
    for action in ACTIONS {
        queue.send(action, zeros(1 << 20)).await.unwrap().sqs_error("InvalidParameterValue", &["too large"]);
    }
    assert_eq!(greedy.status("t0").await["backlog"], 0);
    assert_eq!(greedy.status("t1").await["backlog"], 200);

    let keep_polling = async || loop {
        queue.call("ReceiveMessage", json!({"WaitTimeSeconds": 20})).await;
    };
    let refusal = async || Some(queue.call("ReceiveMessage", json!({})).await).filter(|answer| answer.status != 200);
    let polls = greedy.limit("polls").await;
    tokio::select! {
        _ = join_all((0..polls).map(|_| keep_polling())) => {}
        answer = eventually("a refused poll", refusal) => answer.sqs_error("RequestThrottled", &["`polls`"]),
    }
}
