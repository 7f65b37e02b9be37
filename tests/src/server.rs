//! A bucketsieve server on a scratch directory.

use std::{
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Answer, Api, Database, Process, SmallDisk, Tenant, events::with, free_ports};

pub const ADMIN_TOKEN: &str = "admin-token-of-the-tests";
const SECRET_KEY: &str = "dGhlIGtleSBvZiB0aGUgdGVzdHMnIGNsdXN0ZXJzISE=";

/// The binary, without the `BUCKETSIEVE_*` variables of whoever runs the tests.
pub fn bucketsieve() -> Command {
    without_variables(&std::env::var_os("CARGO_BIN_EXE_bucketsieve-under-test").expect("run this through cargo"))
}

fn without_variables(program: &std::ffi::OsStr) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("BUCKETSIEVE_")) {
        command.env_remove(name);
    }
    command
}

pub struct Server {
    pub process: Process,
    pub admin: Api,
    /// `None` on SQLite.
    pub database: Option<Database>,
    command: Command,
    dir: TempDir,
}

impl Server {
    /// On the store that `TEST_STORE` names.
    pub async fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self::start_as(bucketsieve(), &dir.path().join("data"), dir, Database::of_this_run().await).await
    }

    /// For a test of what only SQLite has.
    pub async fn on_sqlite() -> Self {
        Self::start_in(tempfile::tempdir().unwrap()).await
    }

    /// On SQLite.
    pub async fn start_in(dir: TempDir) -> Self {
        Self::start_as(bucketsieve(), &dir.path().join("data"), dir, None).await
    }

    /// With another binary than the one under test.
    pub async fn start_program(program: &Path, dir: TempDir, database: Option<Database>) -> Self {
        Self::start_as(without_variables(program.as_os_str()), &dir.path().join("data"), dir, database).await
    }

    pub async fn node_of(database: &Database) -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self::start_as(bucketsieve(), &dir.path().join("data"), dir, Some(database.clone())).await
    }

    /// Starts `N` nodes at the same time.
    pub async fn nodes_of<const N: usize>(database: &Database) -> [Self; N] {
        let nodes = futures_util::future::join_all((0..N).map(|_| Self::node_of(database))).await;
        nodes.try_into().ok().unwrap()
    }

    /// The same tenant, reached through this node.
    pub fn door_to(&self, tenant: &Tenant) -> Tenant {
        let path = &tenant.api.url[tenant.minio.url.len()..];
        let [native, minio] = [&tenant.native, &tenant.minio].map(|source| self.admin.with_token(&source.token));
        Tenant { api: self.admin.under(path).with_token(&tenant.api.token), native, minio }
    }

    /// The value of a series without labels.
    pub async fn metric(&self, name: &str) -> f64 {
        let text = self.admin.get("/-/metrics").await.text();
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("bucketsieve_{name} ")));
        value.unwrap_or_else(|| panic!("{name} is missing from: {text}")).parse().unwrap()
    }

    /// With its data on `disk`, of which it keeps `min_free_bytes` free.
    pub async fn start_on(disk: &SmallDisk, min_free_bytes: u64) -> Self {
        let mut command = disk.enter(&bucketsieve());
        command.env("BUCKETSIEVE_MIN_FREE_BYTES", min_free_bytes.to_string());
        Self::start_as(command, disk.path(), tempfile::tempdir().unwrap(), None).await
    }

    /// With `toml` as its config file, in `dir`. The file decides the admin token, which is put first.
    pub async fn start_with(dir: TempDir, toml: &str) -> Self {
        let mut command = bucketsieve();
        let config = dir.path().join("config.toml");
        std::fs::write(&config, format!("admin_token = '{ADMIN_TOKEN}'\n{toml}")).unwrap();
        command.env("BUCKETSIEVE_CONFIG", config);
        Self::start_as(command, &dir.path().join("data"), dir, Database::of_this_run().await).await
    }

    /// With a `memory_budget` of 512 MiB, and its data in `dir`.
    pub async fn start_budgeted(dir: TempDir, database: Option<Database>) -> Self {
        let mut command = bucketsieve();
        command.env("BUCKETSIEVE_MEMORY_BUDGET", "512MiB");
        Self::start_as(command, &dir.path().join("data"), dir, database).await
    }

    pub async fn start_with_variable(name: &str, value: &str) -> Self {
        let mut command = bucketsieve();
        command.env(name, value);
        let dir = tempfile::tempdir().unwrap();
        Self::start_as(command, &dir.path().join("data"), dir, Database::of_this_run().await).await
    }

    /// With this hard limit on open files.
    pub async fn start_with_descriptors(limit: usize) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", &format!(r#"ulimit -n {limit} && exec "$0" "$@""#)]).arg(bucketsieve().get_program());
        let dir = tempfile::tempdir().unwrap();
        Self::start_as(command, &dir.path().join("data"), dir, Database::of_this_run().await).await
    }

    /// With a hosts file of its own, which the test may rewrite in place. That takes a user namespace.
    pub async fn start_resolving_by(hosts: &Path) -> Self {
        let mut command = Command::new("unshare");
        let dir = tempfile::tempdir().unwrap();
        command
            .args(["-Urm", "sh", "-c", r#"mount --bind "$0" /etc/hosts && exec "$@""#])
            .arg(hosts)
            .arg(bucketsieve().get_program());
        Self::start_as(command, &dir.path().join("data"), dir, Database::of_this_run().await).await
    }

    /// Replaces the file of [`Self::start_with`], sends SIGHUP, and returns what the server logs in answer.
    pub async fn reload(&mut self, toml: &str) -> String {
        std::fs::write(self.file("config.toml"), toml).unwrap();
        let before = self.process.log().len();
        self.process.hang_up();
        self.process.wait_until("the server reloads", async |process| process.log()[before..].contains("reload")).await;
        self.process.log()[before..].to_owned()
    }

    /// A file beside the data directory.
    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn address(&self) -> &str {
        self.admin.url.trim_start_matches("http://")
    }

    /// Makes the shared source `name`, of native events, and returns a client with its token.
    pub async fn shared_source(&self, name: &str) -> Api {
        self.admin.with_token(&self.admin.put(&format!("/v1/sources/{name}"), json!({"kind": "native"})).await.token())
    }

    pub async fn claim(&self, source: &str, bucket: &str, tenant: &str) -> Answer {
        self.admin.put(&format!("/v1/sources/{source}/buckets/{bucket}"), json!({"tenant": tenant})).await
    }

    /// Replaces a tenant's settings, and lets it go on reaching loopback.
    pub async fn configure(&self, tenant: &str, settings: Value) -> Answer {
        self.admin.put(&format!("/v1/tenants/{tenant}"), with(json!({"allow_egress": ["127.0.0.0/8"]}), settings)).await
    }

    async fn start_as(mut command: Command, data_dir: &Path, dir: TempDir, database: Option<Database>) -> Self {
        let address = format!("127.0.0.1:{}", free_ports());
        command.args(["serve", "--log-level", "debug", "--listen", &address, "--data-dir"]).arg(data_dir);
        if command.get_envs().all(|(name, value)| name != "BUCKETSIEVE_CONFIG" || value.is_none()) {
            command.env("BUCKETSIEVE_ADMIN_TOKEN", ADMIN_TOKEN);
        }
        if let Some(database) = &database {
            command.env("BUCKETSIEVE_DATABASE", &database.url);
            // As a file, so that a config file wins over it.
            std::fs::create_dir_all(data_dir).unwrap();
            if !data_dir.join("secret-keys").exists() {
                std::fs::write(data_dir.join("secret-keys"), SECRET_KEY).unwrap();
            }
        }
        let process = Self::spawn(&mut command, &dir).await;
        Self { process, admin: Api::new(&format!("http://{address}"), ADMIN_TOKEN), database, command, dir }
    }

    async fn spawn(command: &mut Command, dir: &TempDir) -> Process {
        let mut process = Process::spawn(command, &dir.path().join("server.log"));
        process.wait_until("the server listens", async |process| process.log().contains(r#""listening""#)).await;
        process
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub async fn stop(&mut self) -> ExitStatus {
        self.process.terminate().await
    }

    /// `kill -9` if it still runs, and then a start on the same data and port.
    pub async fn restart(&mut self) {
        self.process.kill();
        self.process = Self::spawn(&mut self.command, &self.dir).await;
    }

    /// Like [`Self::restart`], but it does not wait for the server to listen.
    pub fn respawn(&mut self) {
        self.process.kill();
        self.process = Process::spawn(&mut self.command, &self.dir.path().join("server.log"));
    }

    /// Stops, and starts with the same data directory as a node of `database`.
    pub async fn restart_on(&mut self, database: &Database) {
        self.command.env("BUCKETSIEVE_DATABASE", &database.url);
        self.database = Some(database.clone());
        self.restart().await;
    }

    /// All that it has stored, as text.
    pub async fn stored(&self) -> String {
        let Some(Database { url }) = &self.database else {
            let read = |name| std::fs::read(self.data_dir().join(name)).unwrap_or_default();
            return String::from_utf8_lossy(&["bucketsieve.db", "bucketsieve.db-wal"].map(read).concat()).into_owned();
        };
        // Otherwise its bytes would be in hex.
        let url = url.replace("options=", "options=-cbytea_output%3Descape%20");
        let mut dump = Command::new(crate::outside::programs("servers").join("pg_dump"));
        let dump = dump.args(["--schema", url.rsplit_once("%3D").unwrap().1, &url]).output().unwrap();
        assert!(dump.status.success(), "{}", String::from_utf8_lossy(&dump.stderr));
        String::from_utf8(dump.stdout).unwrap()
    }

    /// The tenant `acme`.
    pub async fn tenant(&self) -> Tenant {
        self.tenant_with("acme", json!({})).await
    }

    /// A tenant that may reach loopback, with a write key and the sources `native` and `minio`.
    pub async fn tenant_with(&self, name: &str, limits: Value) -> Tenant {
        Tenant::create(&self.admin, name, limits).await
    }
}
