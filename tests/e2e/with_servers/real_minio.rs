//! A real MinIO with the bucket `photos`, and the notification targets that it is given.

use bucketsieve_tests::{
    Api, minio,
    outside::{Own, programs},
};

/// One of MinIO's targets.
pub struct Notify {
    /// As its ARN spells it.
    kind: &'static str,
    id: String,
    settings: Vec<(&'static str, String)>,
}

impl Notify {
    /// Each setting is named as in its variable.
    pub fn new(kind: &'static str, id: &str, settings: &[(&'static str, &str)]) -> Self {
        Self {
            kind,
            id: id.to_owned(),
            settings: settings.iter().map(|(key, value)| (*key, (*value).to_owned())).collect(),
        }
    }

    pub fn webhook(id: &str, url: &str, token: &str) -> Self {
        Self::new("webhook", id, &[("ENDPOINT", url), ("AUTH_TOKEN", token)])
    }

    /// The webhook that leads to one of bucketsieve's sources.
    pub fn ingest(source: &Api) -> Self {
        Self::webhook("sieve", &format!("{}/v1/ingest", source.url), &source.token)
    }

    fn variable(&self, key: &str) -> String {
        let kind = if self.kind == "postgresql" { "postgres" } else { self.kind };
        format!("MINIO_NOTIFY_{}_{key}_{}", kind.to_uppercase(), self.id)
    }
}

pub struct Minio {
    server: Own,
    dir: tempfile::TempDir,
}

impl Minio {
    /// What is created and removed in `photos` goes to every target: through a queue on disk, or else at once.
    pub async fn start(targets: &[Notify], queued: bool) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let queue = dir.path().join("queue").display().to_string();
        let mut variables = Vec::new();
        for target in targets {
            let own = target.settings.iter().map(|(key, value)| (*key, value.as_str()));
            let settings = own.chain([("ENABLE", "on")]).chain(queued.then_some(("QUEUE_DIR", &*queue)));
            variables.extend(settings.map(|(key, value)| (target.variable(key), value)));
        }
        let variables: Vec<_> = variables.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        let minio = Self { server: minio::start(&variables).await, dir };
        minio.mc(&["mb", "store/photos"]).await;
        for Notify { kind, id, .. } in targets {
            let arn = format!("arn:minio:sqs::{id}:{kind}");
            minio.mc(&["event", "add", "store/photos", &arn, "--event", "put,delete"]).await;
        }
        minio
    }

    /// The alias is `store`.
    pub async fn mc(&self, arguments: &[&str]) {
        let mut mc = tokio::process::Command::new(programs("servers").join("mc"));
        let alias = format!("http://tester:tester-secret@127.0.0.1:{}", self.server.address.port);
        mc.env("MC_HOST_store", alias).env("MC_CONFIG_DIR", self.dir.path().join("mc")).args(arguments);
        let output = mc.output().await.unwrap();
        assert!(output.status.success(), "mc {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// The path of a file with that many bytes.
    pub fn file(&self, size: usize) -> String {
        let file = self.dir.path().join("upload");
        std::fs::write(&file, vec![b'x'; size]).unwrap();
        file.display().to_string()
    }

    pub async fn upload(&self, key: &str, size: usize) {
        self.mc(&["cp", "--attr", "Color=red & <b>", &self.file(size), &format!("store/photos/{key}")]).await;
    }
}
