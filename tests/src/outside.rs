//! The real servers of `scripts/server`: those that `scripts/test` shares between tests, and a test's own.

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::{Process, free_ports, repository};

#[derive(Clone)]
pub struct Address {
    pub port: u16,
    dir: PathBuf,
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
        let pem = |name: &str| std::fs::read_to_string(self.dir.join(name)).unwrap();
        json!({"ca": pem("ca.pem"), "cert": pem("client.pem"), "key": pem("client.key")})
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

/// The `bin` directory of one of the environments in `scripts/env`.
pub fn programs(environment: &str) -> PathBuf {
    let installed = Command::new(repository().join("scripts/install-env")).arg(environment).output().unwrap();
    assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
    PathBuf::from(str::from_utf8(&installed.stdout).unwrap().trim()).join("bin")
}
