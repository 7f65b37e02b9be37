use bucketsieve_tests::{Server, events::stores};
use serde_json::{Value, json};

use crate::{
    input::source,
    sinks::{Sink, outside::RedisKey},
};

#[tokio::test]
async fn a_mirror_compares_sequencers_as_their_store_does() {
    type Body = fn(&str, &str) -> Value;
    // As text, each older one is the greater.
    for (kind, body, older, newer) in [
        ("ceph", stores::ceph as Body, "FFE8FA6900000000", "00E9FA6900000000"),
        ("aws", stores::aws, "69FAE8D90A1B2C3D", "0069FAE8D90A1B2C3E"),
    ] {
        let server = Server::start().await;
        let redis = RedisKey::new();
        let tenant = server.tenant().await;
        tenant.route(bucketsieve_tests::events::with(redis.target(), json!({"format": "mirror"})), json!([])).await;
        let store = source(&server, &tenant, json!({"kind": kind})).await;
        let removal = |key, at| body(key, at).to_string().replace("ObjectCreated:Put", "ObjectRemoved:Delete");
        let creation = |key, at| body(key, at).to_string();
        for late in [removal("gone", newer), creation("gone", older), creation("back", newer), removal("back", older)] {
            store.ingest(late).await.ok();
        }
        tenant.drained("out").await;
        assert_eq!(Vec::from_iter(redis.hash().await.into_keys()), ["photos/back"], "{kind}");
        assert_eq!(tenant.dead_letters().await.len(), 0);
    }
}
