//! The main job: uploads to a real MinIO go through a tenant's module to all four kinds of target.

use bucketsieve_tests::{
    Api, Receiver, Server,
    events::with,
    eventually, guests,
    outside::{Own, programs},
};
use serde_json::{Value, json};

use crate::sinks::{
    Sink,
    outside::{Index, Queue, RedisKey},
};

/// MinIO with the bucket `photos`, whose events go to each of its webhooks.
struct Minio {
    server: Own,
    dir: tempfile::TempDir,
}

impl Minio {
    /// Each webhook is a name, a URL and a token.
    async fn start(webhooks: &[(&str, String, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let queue = dir.path().join("queue").display().to_string();
        let mut variables = Vec::new();
        for (name, url, token) in webhooks {
            let settings = [("ENABLE", "on"), ("ENDPOINT", url), ("AUTH_TOKEN", token), ("QUEUE_DIR", &queue)];
            variables
                .extend(settings.map(|(key, value)| (format!("MINIO_NOTIFY_WEBHOOK_{key}_{name}"), value.to_owned())));
        }
        let variables: Vec<_> = variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let minio = Self { server: Own::start("minio", &variables).await, dir };
        let health = Api::new(&format!("http://127.0.0.1:{}", minio.server.address.port), "");
        eventually("MinIO", async || (health.get("/minio/health/cluster").await.status == 200).then_some(())).await;
        minio.mc(&["mb", "store/photos"]).await;
        for (name, ..) in webhooks {
            minio
                .mc(&[
                    "event",
                    "add",
                    "store/photos",
                    &format!("arn:minio:sqs::{name}:webhook"),
                    "--event",
                    "put,delete",
                ])
                .await;
        }
        minio
    }

    async fn mc(&self, arguments: &[&str]) {
        let mut mc = tokio::process::Command::new(programs("servers").join("mc"));
        let alias = format!("http://tester:tester-secret@127.0.0.1:{}", self.server.address.port);
        mc.env("MC_HOST_store", alias).env("MC_CONFIG_DIR", self.dir.path().join("mc")).args(arguments);
        let output = mc.output().await.unwrap();
        assert!(output.status.success(), "mc {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    }

    async fn upload(&self, key: &str, size: usize) {
        let file = self.dir.path().join("upload");
        std::fs::write(&file, vec![b'x'; size]).unwrap();
        self.mc(&["cp", "--attr", "Color=red & <b>", file.to_str().unwrap(), &format!("store/photos/{key}")]).await;
    }
}

async fn accepted(tenant: &Api, count: u64) {
    eventually("MinIO's events", async || {
        (tenant.get("/sources/minio/status").await.ok()["accepted"] == count).then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_upload_arrives_reshaped_everywhere_and_a_dropped_one_nowhere() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let (mut queue, mut list, mut index, mut hook) =
        (Queue::bound().await, RedisKey::new(), Index::new().await, Receiver::start().await);
    let targets =
        [("amqp", queue.target()), ("redis", list.target()), ("search", index.target()), ("hook", hook.target())];
    tenant.upload("pick", guests::example("pick")).await.ok();
    for (name, target) in &targets {
        tenant.put(&format!("/targets/{name}"), target.clone()).await.ok();
        let filters = json!([{"module": "pick", "params": {"min_size": 1000}}]);
        tenant.rule(name, json!({"events": "put", "filters": filters, "target": name})).await.ok();
    }

    let minio = Minio::start(&[("sieve", format!("{}/v1/ingest", server.admin.url), &tenant.minio.token)]).await;
    minio.upload("too small.jpg", 999).await;
    minio.upload("2026/red flower+é.jpg", 4096).await;
    accepted(&tenant, 2).await;
    for (name, _) in &targets {
        tenant.drained(name).await;
    }

    let reshaped = [r#"{"bucket":"photos","key":"2026/red flower+é.jpg","size":4096}"#.as_bytes()];
    assert_eq!(queue.bodies().await, reshaped);
    assert_eq!(list.bodies().await, reshaped);
    assert_eq!(index.bodies().await, reshaped);
    assert_eq!(hook.bodies().await, reshaped);
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

#[tokio::test]
async fn without_a_filter_a_webhook_gets_what_minio_itself_sends() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let (direct, through) = (Receiver::start().await, Receiver::start().await);
    tenant.route(with(through.target(), json!({"auth_token": "t0ken"})), json!([])).await;

    let ingest = format!("{}/v1/ingest", server.admin.url);
    let minio = Minio::start(&[("sieve", ingest, &tenant.minio.token), ("direct", direct.url(), "t0ken")]).await;
    minio.upload("a b+c&<d>/日本%2F.txt", 3).await;
    minio.upload("empty", 0).await;
    minio.mc(&["rm", "store/photos/empty"]).await;

    let seen = async |receiver: &Receiver| {
        let taken = receiver.wait_for(3).await;
        let mut seen: Vec<_> = taken
            .iter()
            .map(|got| (got.body.clone(), ["content-type", "authorization"].map(|name| got.header(name).to_owned())))
            .collect();
        seen.sort();
        seen
    };
    assert_eq!(seen(&through).await, seen(&direct).await);
}
