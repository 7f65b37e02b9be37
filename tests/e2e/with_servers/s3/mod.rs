//! The S3 API, with the real clients: mc, aws-cli, boto3 and minio-py.

mod bad_input;
mod clients;
mod front;

use std::process::Command;

use bucketsieve_tests::{Process, Receiver, Server, Tenant, eventually, outside::programs, repository, unique};
use serde_json::{Value, json};
use tempfile::TempDir;

const ARN: &str = "arn:minio:sqs::out:webhook";
/// What a tenant might have at its store.
const CREDENTIAL: [&str; 2] = ["tester", "tester-secret"];

/// The tenant `acme` with [`CREDENTIAL`], and the target [`ARN`].
async fn acme(server: &Server) -> (Tenant, Receiver) {
    let tenant = server.tenant().await;
    let hook = Receiver::start().await;
    tenant.post("/keys", json!({"role": "write", "access_key": CREDENTIAL[0], "secret_key": CREDENTIAL[1]})).await.ok();
    tenant.put("/targets/out", hook.target()).await.ok();
    (tenant, hook)
}

/// Waits until the server has this many listeners.
async fn listeners(server: &Server, count: usize) {
    let series = format!("bucketsieve_listeners {count}\n");
    eventually("listeners", async || {
        server.admin.get("/-/metrics").await.text().replace("{}", "").contains(&series).then_some(())
    })
    .await;
}

/// The clients, with nothing of the environment but one endpoint and [`CREDENTIAL`]. To mc it is the alias `s`.
struct Clients {
    url: String,
    /// Set for the virtual-host style.
    proxy: Option<String>,
    home: TempDir,
}

impl Clients {
    async fn path_style(url: &str) -> Self {
        Self::new(url, None).await
    }

    /// The server is their proxy too, so that no name has to resolve.
    async fn virtual_style(server: &Server) -> Self {
        Self::new("http://s3.test", Some(server.admin.url.clone())).await
    }

    async fn new(url: &str, proxy: Option<String>) -> Self {
        let clients = Self { url: url.to_owned(), proxy, home: tempfile::tempdir().unwrap() };
        let (style, path) = if clients.proxy.is_some() { ("virtual", "off") } else { ("path", "on") };
        std::fs::write(clients.home.path().join("aws"), format!("[default]\ns3 =\n  addressing_style = {style}\n"))
            .unwrap();
        clients.mc(&["alias", "set", "s", url, CREDENTIAL[0], CREDENTIAL[1], "--path", path]).await.unwrap();
        clients
    }

    fn command(&self, environment: &str, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(programs(environment).join(program));
        command.env_clear().args(arguments).env("HOME", self.home.path()).env("LANG", "C.UTF-8");
        command
            .env("AWS_CONFIG_FILE", self.home.path().join("aws"))
            .envs(self.proxy.iter().map(|proxy| ("HTTP_PROXY", proxy)))
            .envs([
                ("AWS_ENDPOINT_URL", &*self.url),
                ("AWS_ACCESS_KEY_ID", CREDENTIAL[0]),
                ("AWS_SECRET_ACCESS_KEY", CREDENTIAL[1]),
                ("AWS_DEFAULT_REGION", "us-east-1"),
                ("AWS_EC2_METADATA_DISABLED", "true"),
                ("PATH", "/usr/bin:/bin"),
            ]);
        command
    }

    fn python_command(&self, action: &str, argument: &Value) -> Command {
        let script = repository().join("tests/clients/s3.py");
        let file = self.home.path().join(unique("argument"));
        std::fs::write(&file, argument.to_string()).unwrap();
        self.command("clients", "python", &[script.to_str().unwrap(), action, file.to_str().unwrap()])
    }

    /// What it printed, as an error if it failed.
    async fn run(command: Command) -> Result<String, String> {
        let output = tokio::process::Command::from(command).output().await.unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }

    fn spawn(&self, mut command: Command) -> Process {
        Process::spawn(&mut command, &self.home.path().join(unique("log")))
    }

    async fn mc(&self, arguments: &[&str]) -> Result<String, String> {
        Self::run(self.command("servers", "mc", arguments)).await
    }

    async fn aws(&self, arguments: &[&str]) -> Result<String, String> {
        Self::run(self.command("clients", "aws", arguments)).await
    }

    async fn python(&self, action: &str, argument: Value) -> Vec<Value> {
        let printed = Self::run(self.python_command(action, &argument)).await.unwrap();
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
