//! Events from real stores, each set up by the script that `source setup` prints. moto stands in for AWS.

mod envelope;
mod gate;
mod keys;
mod order;
mod seaweedfs;
mod setup;
mod sns;
mod sqs;
mod subscriptions;
mod sync;

use bucketsieve_tests::{
    Receiver, Server, Shell, free_ports,
    outside::{Own, programs},
    repository,
};
use serde_json::{Value, json};
use tokio::process::Command;

/// A server whose tenant `default` sends what happens in `photos` to a webhook, and a shell to set it up from.
struct Sieve {
    server: Server,
    hook: Receiver,
    shell: Shell,
}

impl Sieve {
    async fn start() -> Self {
        Self::on(Server::start()).await
    }

    async fn on(server: impl Future<Output = Server>) -> Self {
        let server = server.await;
        let hook = Receiver::start().await;
        let shell = Shell::admin(&server);
        shell.run(&format!("target put out kind=webhook url={}", hook.url())).await;
        shell.run("rule put all bucket=photos target=out").await;
        Self { server, hook, shell }
    }

    async fn seaweedfs(&self) -> Store {
        let script = self.shell.run("source setup weed --kind seaweedfs").await;
        output(Command::new("sh").args(["-ec", &script]).current_dir(&self.shell.cwd)).await;
        let file = self.shell.cwd.join("notification.toml");
        let more = free_ports().to_string();
        Store::start("seaweedfs", &[("NOTIFICATION_TOML", file.to_str().unwrap()), ("MORE_PORTS", &more)]).await
    }

    /// The source `name`, which polls the queue of that name.
    async fn add_queue(&self, moto: &Store, name: &str) {
        let settings =
            format!("queue_url={} region=us-east-1 access_key=tester secret_key=tester-secret", moto.queue_url(name));
        self.shell.run(&format!("source put {name} kind=sqs {settings}")).await;
    }
}

/// One with the bucket `photos`.
struct Store {
    server: Own,
}

async fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

impl Store {
    async fn start(kind: &str, variables: &[(&str, &str)]) -> Self {
        let store = Self { server: Own::start(kind, variables).await };
        store.call([json!(["s3", "create_bucket", {"Bucket": "photos"}])]).await;
        store
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.address.port)
    }

    fn queue_url(&self, name: &str) -> String {
        format!("{}/123456789012/{name}", self.url())
    }

    /// It knows of no other endpoint or credential.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", format!("{}:/usr/bin:/bin", programs("clients").display()));
        command.env("AWS_ENDPOINT_URL", self.url()).envs([
            ("AWS_ACCESS_KEY_ID", "tester"),
            ("AWS_SECRET_ACCESS_KEY", "tester-secret"),
            ("AWS_DEFAULT_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required"),
            ("AWS_MAX_ATTEMPTS", "10"),
            ("LC_ALL", "C.UTF-8"),
        ]);
        command
    }

    async fn sh(&self, script: &str) {
        output(self.command("sh").args(["-ec", script])).await;
    }

    /// Each call is a service, a method of boto3 and its arguments.
    async fn call(&self, calls: impl IntoIterator<Item = Value>) -> Value {
        let driver = repository().join("tests/clients/stores.py");
        let calls = Value::from_iter(calls).to_string();
        serde_json::from_slice(&output(self.command("python").arg(driver).arg(calls)).await).unwrap()
    }
}

/// A call about one object in `photos`.
fn s3(method: &str, key: &str, more: Value) -> Value {
    json!(["s3", method, bucketsieve_tests::events::with(json!({"Bucket": "photos", "Key": key}), more)])
}

fn upload(key: &str) -> Value {
    s3("put_object", key, json!({"Body": "hello", "Metadata": {"color": "red"}}))
}
