//! The real servers of `scripts/server`: those that `scripts/test` shares between tests, and a test's own.

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::{Process, Server, Tenant, free_ports, repository};

#[derive(Clone)]
pub struct Address {
    pub port: u16,
    pub dir: PathBuf,
}

impl Address {
    /// A server that `scripts/with-servers` started.
    pub fn shared(kind: &str) -> Self {
        let variable = |what: &str| {
            let name = format!("TEST_{}_{what}", kind.to_uppercase());
            std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set; run this through scripts/test"))
        };
        Self { port: variable("PORT").parse().unwrap(), dir: variable("DIR").into() }
    }

    /// A target's `tls` that trusts this server and has a certificate that it accepts.
    pub fn tls(&self) -> Value {
        json!({"ca": self.pem("ca.pem"), "cert": self.pem("client.pem"), "key": self.pem("client.key")})
    }

    pub fn pem(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir.join(name)).unwrap()
    }
}

/// A server that one test may stop and start.
pub struct Own {
    pub process: Process,
    pub address: Address,
    command: Command,
    dir: TempDir,
}

impl Own {
    pub async fn start(kind: &str, variables: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let address = Address { port: free_ports(), dir: dir.path().join(kind) };
        let mut command = Command::new(repository().join("scripts/server"));
        command.arg(kind).arg(&address.dir).arg(address.port.to_string()).envs(variables.iter().copied());
        Self { process: Self::spawn(&mut command, &dir, address.port).await, address, command, dir }
    }

    async fn spawn(command: &mut Command, dir: &TempDir, port: u16) -> Process {
        let mut process = Process::spawn(command, &dir.path().join("log"));
        process.wait_until("the server listens", async |_| TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
        process
    }

    /// `kill -9` if it still runs, and then a start on the same data and port.
    pub async fn restart(&mut self) {
        self.process.kill();
        self.process = Self::spawn(&mut self.command, &self.dir, self.address.port).await;
    }
}

/// librdkafka's mock cluster. It makes a topic, with four partitions, when it is first asked about it.
pub struct MockKafka {
    /// Of the first broker.
    pub address: Address,
    /// Each as `host:port`.
    pub brokers: Vec<String>,
    pub process: Process,
    _dir: TempDir,
}

impl MockKafka {
    pub async fn start(brokers: usize) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path().join("kafka");
        let mut command = Command::new(repository().join("scripts/server"));
        let mut process =
            Process::spawn(command.arg("kafka").arg(&dir).arg(brokers.to_string()), &scratch.path().join("log"));
        let listed =
            |process: &Process| Some(process.log().split_once("replaced with ")?.1.split_once('\n')?.0.to_owned());
        process.wait_until("the mock names its brokers", async |process| listed(process).is_some()).await;
        let brokers: Vec<_> = listed(&process).unwrap().split(',').map(str::to_owned).collect();
        let port = brokers[0].rsplit_once(':').unwrap().1.parse().unwrap();
        Self { address: Address { port, dir }, brokers, process, _dir: scratch }
    }
}

/// The tenant `acme`, who may use every kind of target.
pub async fn trusted_tenant(server: &Server) -> Tenant {
    let tenant = server.tenant().await;
    server.admin.put("/v1/tenants/acme", json!({"trusted": true})).await.ok();
    tenant
}

/// The `bin` directory of one of the environments in `scripts/env`.
pub fn programs(environment: &str) -> PathBuf {
    let installed = Command::new(repository().join("scripts/install-env")).arg(environment).output().unwrap();
    assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
    PathBuf::from(str::from_utf8(&installed.stdout).unwrap().trim()).join("bin")
}

/// A client of the PostgreSQL that `scripts/postgres` runs. An older server cannot read what a newer `pg_dump` writes.
pub fn postgres_program(name: &str) -> PathBuf {
    std::env::var_os("POSTGRES_BIN").map_or_else(|| programs("servers"), PathBuf::from).join(name)
}
