//! A tenant whose own store answers with all that it may.

use std::sync::LazyLock;

use serde_json::json;

use super::{Greedy, patiently};
use crate::{Reply, eventually};

/// Two pages that lead to each other, each with 1,000 objects whose keys are as long as they can be.
static PAGES: LazyLock<[String; 2]> = LazyLock::new(|| {
    let object = |number| {
        format!("<Contents><Key>{number:01024}</Key><LastModified>2026-05-06T07:08:09Z</LastModified></Contents>")
    };
    let objects: String = (0..1000).map(object).collect();
    ["a", "b"].map(|next| {
        format!("<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>{next}</NextContinuationToken>{objects}</ListBucketResult>")
    })
});

pub async fn endless_listings(greedy: &Greedy) {
    greedy.lower(json!({"backlog_bytes": "1 MiB"})).await;
    greedy.store.reply(|request| Reply::Body(&PAGES[usize::from(request.path.contains("continuation-token=a"))]));
    let store = json!({"url": format!("http://127.0.0.1:{}", greedy.store.port), "access_key": "a", "secret_key": "b"});
    greedy.put("/sources/store", json!({"kind": "minio", "store": store})).await.ok();
    let lanes = greedy.pick(3, 10);
    greedy.fan_out(lanes, greedy.hanging.target(), lanes, |_| json!({})).await.ok();
    let path = |lane: usize| format!("/targets/t{lane}/sync");
    for lane in 0..lanes {
        patiently(async || greedy.post(&path(lane), json!({"source": "store", "bucket": "photos"})).await).await.ok();
    }
    let limit = greedy.limit("backlog_bytes").await as u64;
    for lane in 0..lanes {
        let waits = async || (greedy.get(&path(lane)).await.ok()["waiting"] == "room in the backlog").then_some(());
        eventually("a sync that waits for room", waits).await;
        let bytes = greedy.status(&format!("t{lane}")).await["backlog_bytes"].as_u64().unwrap();
        assert!((1..limit).contains(&bytes), "{bytes}");
    }
}
