//! Runs `bucketsieve` commands in a scratch directory.

use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Server, Tenant, assert_mentions, bucketsieve};

pub struct Shell {
    pub cwd: PathBuf,
    pub variables: Vec<(String, String)>,
    _dir: TempDir,
}

impl Default for Shell {
    fn default() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { cwd: dir.path().to_owned(), variables: Vec::new(), _dir: dir }
    }
}

impl Shell {
    /// A shell that has the admin token.
    pub fn admin(server: &Server) -> Self {
        let mut shell = Self::default();
        shell.export("URL", &server.admin.url);
        shell.export("TOKEN", &server.admin.token);
        shell
    }

    /// A shell that has the key of the tenant `name`.
    pub fn signed_in(server: &Server, name: &str, tenant: &Tenant) -> Self {
        let mut shell = Self::default();
        shell.export("URL", &server.admin.url);
        shell.export("TOKEN", &tenant.token);
        shell.export("TENANT", name);
        shell
    }

    /// Sets `BUCKETSIEVE_<name>`.
    pub fn export(&mut self, name: &str, value: &str) {
        self.variables.push((format!("BUCKETSIEVE_{name}"), value.to_owned()));
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.cwd.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.cwd.join(path)).unwrap()
    }

    /// Whether it succeeded, and all that it printed. `line` is split at spaces.
    pub async fn try_run(&self, line: &str) -> (bool, String) {
        let mut command = bucketsieve();
        command.args(line.split(' ')).envs(self.variables.clone()).current_dir(&self.cwd);
        let output = tokio::process::Command::from(command).output().await.unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    pub async fn run(&self, line: &str) -> String {
        let (succeeded, printed) = self.try_run(line).await;
        assert!(succeeded, "{line}: {printed}");
        printed
    }

    pub async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).await).unwrap()
    }

    pub async fn fails(&self, line: &str, parts: &[&str]) {
        let (succeeded, printed) = self.try_run(line).await;
        assert!(!succeeded, "{line}: {printed}");
        assert_mentions(printed, parts);
    }
}
