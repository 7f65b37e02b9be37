//! A real MinIO whose webhooks lead to one address, and whose buckets anyone may write to.

use std::{ops::Range, path::Path};

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Api, eventually,
    outside::{Own, programs},
};

pub struct OpenMinio {
    pub server: Own,
    /// Its S3 API, without a credential.
    pub s3: Api,
    queues: usize,
    dir: TempDir,
}

impl OpenMinio {
    /// The webhooks are `q0`, `q1` and so on. Each keeps its queue in `dir`.
    pub async fn start(dir: TempDir, queues: usize, url: &str, token: &str) -> Self {
        let settings =
            [("ENABLE", "on"), ("ENDPOINT", url), ("AUTH_TOKEN", token), ("QUEUE_DIR", dir.path().to_str().unwrap())];
        let of_queue = |queue| settings.map(|(key, value)| (format!("MINIO_NOTIFY_WEBHOOK_{key}_q{queue}"), value));
        let variables = Vec::from_iter((0..queues).flat_map(of_queue));
        let variables = Vec::from_iter(variables.iter().map(|(name, value)| (name.as_str(), *value)));
        let server = start(&variables).await;
        let s3 = Api::new(&format!("http://127.0.0.1:{}", server.address.port), "");
        Self { server, s3, queues, dir }
    }

    /// Its webhooks lead to one of bucketsieve's sources.
    pub async fn feeding(source: &Api, queues: usize) -> Self {
        Self::start(tempfile::tempdir().unwrap(), queues, &format!("{}/v1/ingest", source.url), &source.token).await
    }

    pub fn arn(queue: usize) -> String {
        format!("arn:minio:sqs::q{queue}:webhook")
    }

    /// A source's settings with which it can list this store.
    pub fn source(&self) -> Value {
        json!({"kind": "minio", "store": {"url": self.s3.url, "access_key": "tester", "secret_key": "tester-secret"}})
    }

    /// The same, and it keeps the buckets subscribed.
    pub fn subscribing_source(&self) -> Value {
        let mut source = self.source();
        source["store"]["notify"] = (0..self.queues).map(Self::arn).collect();
        source
    }

    pub fn data_dir(&self) -> std::path::PathBuf {
        self.server.address.dir.join("data")
    }

    /// Runs a script in which `mc` knows it as `store`, and returns the output.
    pub async fn sh(&self, script: &str) -> String {
        let output = shell(self.dir.path(), self.server.address.port).args(["-ec", script]).output().await.unwrap();
        let said = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.success(), "{script}: {said}{}", String::from_utf8_lossy(&output.stderr));
        said
    }

    pub async fn make_bucket(&self, name: &str) {
        self.sh(&format!("mc mb store/{name}; mc anonymous set public store/{name}")).await;
    }

    /// `path` is `bucket/key`, as a URL has it. The object's size tells one upload from another.
    pub async fn upload(&self, path: &str, size: usize) {
        assert_eq!(self.s3.call("PUT", &format!("/{path}"), vec![b'x'; size]).await.status, 200);
    }

    /// The keys are the numbers in five digits.
    pub async fn upload_many(&self, bucket: &str, numbers: Range<usize>) {
        stream::iter(numbers)
            .for_each_concurrent(8, async |number| self.upload(&format!("{bucket}/{number:05}"), 1).await)
            .await;
    }

    pub async fn remove(&self, path: &str) {
        assert_eq!(self.s3.delete(&format!("/{path}")).await.status, 204);
    }
}

/// Starts a MinIO with these environment variables, and waits until it is healthy.
pub async fn start(variables: &[(&str, &str)]) -> Own {
    let server = Own::start("minio", variables).await;
    let health = Api::new(&format!("http://127.0.0.1:{}", server.address.port), "");
    eventually("MinIO", async || (health.get("/minio/health/cluster").await.status == 200).then_some(())).await;
    server
}

/// A shell in which `mc` knows the MinIO on this port as `store`.
pub fn shell(dir: &Path, port: u16) -> tokio::process::Command {
    let mut sh = tokio::process::Command::new("sh");
    sh.current_dir(dir).env("PATH", format!("{}:/usr/bin:/bin", programs("servers").display()));
    sh.env("MC_HOST_store", format!("http://tester:tester-secret@127.0.0.1:{port}"))
        .env("MC_CONFIG_DIR", dir.join("mc"));
    sh
}
