//! Tenants that send the routes with small bodies the worst that these take.

use bytes::Bytes;
use futures_util::future::join_all;

use super::{Greedy, patiently, zeros};

const MAX_JSON_BYTES: usize = 1 << 20;

/// On many connections, a body that swells most when it is parsed, and one that is too large.
pub async fn swelling_bodies(greedy: &Greedy) {
    let json = Bytes::from(format!(r#"{{"kind":{}}}"#, zeros(greedy.pick(64 << 10, MAX_JSON_BYTES - 20))));
    let xml = Bytes::from(format!("<NotificationConfiguration>{}", "<a/>".repeat(greedy.pick(10_000, 200_000))));
    greedy.put("/targets/t", greedy.hanging.target()).await.ok();
    let too_large = Bytes::from(vec![b' '; 5 * MAX_JSON_BYTES]);
    for (method, path, body) in [
        ("PUT", "/sources/s", &json),
        ("POST", "/sources/native/tokens", &json),
        ("PUT", "/targets/t", &json),
        ("PATCH", "/targets/t", &json),
        ("PUT", "/alerts/a", &json),
        ("POST", "/keys", &json),
        ("PUT", "/notifications/photos", &xml),
    ] {
        let send = async |_| patiently(async || greedy.call(method, path, body.clone()).await).await;
        for answer in join_all((0..greedy.pick(2, 16)).map(send)).await {
            answer.refused(422, &[]);
        }
        greedy.call(method, path, too_large.clone()).await.refused(413, &["too large"]);
    }
}

/// These are refused before their bodies are read.
pub async fn operators_routes(greedy: &Greedy) {
    let outsider = greedy.admin.with_token(&greedy.token);
    let json = Bytes::from(format!(r#"{{"kind":{}}}"#, zeros(16 << 10)));
    for (method, path) in [
        ("PUT", &*format!("/v1/tenants/{}", greedy.name)),
        ("PUT", "/v1/sources/s"),
        ("POST", "/v1/sources/s/tokens"),
        ("PUT", "/v1/sources/s/buckets/photos"),
        ("PUT", "/v1/targets/t"),
        ("PUT", "/v1/modules/m"),
        ("PATCH", &*format!("/v1/tenants/{}", greedy.name)),
        ("PATCH", "/v1/targets/t"),
        ("PUT", "/v1/alerts/a"),
        ("POST", "/v1/keys"),
    ] {
        for answer in join_all((0..greedy.pick(2, 32)).map(|_| outsider.call(method, path, json.clone()))).await {
            answer.refused(403, &["admin"]);
        }
    }
}
