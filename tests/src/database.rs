//! The PostgreSQL behind a cluster: a schema on the shared server, or servers that one test may kill.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio_postgres::{Client, Config, NoTls};

use crate::{Process, eventually, free_ports, outside::Address, repository};

/// Where nodes keep their data.
#[derive(Clone)]
pub struct Database {
    pub url: String,
}

impl Database {
    /// An empty schema on the server that `scripts/with-servers` started.
    pub async fn fresh() -> Self {
        let url = format!("postgres://tester:p%40ss@127.0.0.1:{}/postgres", Address::shared("postgresql").port);
        let name = format!("cluster_{:x}", fastrand::u64(..));
        Self { url: url.clone() }.execute(&format!("CREATE SCHEMA {name}")).await;
        Self { url: format!("{url}?options=-csearch_path%3D{name}") }
    }

    /// A fresh schema if `TEST_STORE` is `postgres`, which runs the whole suite on PostgreSQL. `None` means SQLite.
    pub async fn of_this_run() -> Option<Self> {
        match std::env::var("TEST_STORE").as_deref() {
            Ok("postgres") => Some(Self::fresh().await),
            Ok("sqlite") | Err(_) => None,
            Ok(other) => panic!("TEST_STORE is sqlite or postgres, not {other}"),
        }
    }

    pub fn on(servers: &[&Postgres]) -> Self {
        let hosts = Vec::from_iter(servers.iter().map(|server| format!("127.0.0.1:{}", server.port)));
        Self { url: format!("postgres://tester@{}/postgres", hosts.join(",")) }
    }

    async fn try_connect(&self) -> Option<Client> {
        let config: Config = self.url.parse().unwrap();
        let stream = tokio::net::TcpStream::connect(("127.0.0.1", config.get_ports()[0])).await.ok()?;
        let (client, driver) = config.connect_raw(stream, NoTls).await.ok()?;
        tokio::spawn(driver);
        Some(client)
    }

    pub async fn connect(&self) -> Client {
        eventually("the database", async || self.try_connect().await).await
    }

    pub async fn execute(&self, sql: &str) {
        self.connect().await.batch_execute(sql).await.unwrap();
    }

    pub async fn number(&self, sql: &str) -> f64 {
        self.connect().await.query_one(&format!("SELECT coalesce(({sql}), 0)::float8"), &[]).await.unwrap().get(0)
    }
}

/// One server of `scripts/postgres`.
pub struct Postgres {
    pub port: u16,
    pub process: Process,
    /// The processes that the latest [`Self::kill`] has signalled.
    killed: Vec<u32>,
    command: Command,
    dir: TempDir,
}

impl Postgres {
    pub async fn alone(dir: TempDir, settings: &[&str]) -> Self {
        Self::start(dir, free_ports(), "", settings).await
    }

    /// A primary and its synchronous standby.
    pub async fn pair() -> [Self; 2] {
        Self::pair_in(tempfile::tempdir().unwrap()).await
    }

    pub async fn pair_in(dir: TempDir) -> [Self; 2] {
        let primary = Self::start(dir, free_ports(), "primary", &[]).await;
        let standby = primary.add_standby(free_ports()).await;
        [primary, standby]
    }

    /// Starts a synchronous standby of this server, in a directory beside this server's.
    pub async fn add_standby(&self, port: u16) -> Self {
        let dir = tempfile::tempdir_in(self.dir.path().parent().unwrap()).unwrap();
        let standby = Self::start(dir, port, &self.port.to_string(), &[]).await;
        let in_step = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'";
        eventually("the standby", async || (Database::on(&[self]).number(in_step).await == 1.0).then_some(())).await;
        standby
    }

    async fn start(dir: TempDir, port: u16, role: &str, settings: &[&str]) -> Self {
        let mut command = Command::new(repository().join("scripts/postgres"));
        command.arg(dir.path().join("postgres")).args([&port.to_string(), role]);
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        Self { port, process: Self::spawn(&mut command, &dir).await, killed: Vec::new(), command, dir }
    }

    async fn spawn(command: &mut Command, dir: &TempDir) -> Process {
        let mut process = Process::spawn(command, &dir.path().join("log"));
        process.wait_until("PostgreSQL is up", async |it| it.log().contains("database system is ready")).await;
        process
    }

    /// Restarts it after a `pg_upgrade`, which leaves it without a standby.
    pub async fn upgrade(&mut self) {
        std::fs::write(self.dir.path().join("postgres/upgrade"), "").unwrap();
        self.restart().await;
    }

    pub async fn promote(&self) {
        Database::on(&[self]).execute("SELECT pg_promote()").await;
    }

    /// The first is the parent of the others, each of which is in a process group of its own.
    pub fn pids(&self) -> Vec<u32> {
        let parent = self.process.pid();
        let children = std::fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap_or_default();
        std::iter::once(parent).chain(children.split_whitespace().map(|pid| pid.parse().unwrap())).collect()
    }

    fn signal(pids: impl IntoIterator<Item = u32>, signal: Signal) {
        pids.into_iter().filter_map(|pid| Pid::from_raw(pid as i32)).for_each(|pid| _ = kill_process(pid, signal));
    }

    /// Its connections stay open and silent, as they do when a machine is cut off.
    pub fn freeze(&self) {
        // The parent first, so that it starts no more.
        Self::signal([self.process.pid()], Signal::STOP);
        Self::signal(self.pids(), Signal::STOP);
    }

    /// `kill -9` for every process.
    pub fn kill(&mut self) {
        if self.process.is_running() {
            self.freeze();
            self.killed = self.pids();
            Self::signal(self.killed.iter().copied(), Signal::KILL);
            self.process.kill();
        }
    }

    pub async fn restart(&mut self) {
        self.kill();
        // Its shared memory is in use until the last of the killed sessions has gone.
        eventually("the killed sessions to end", async || self.killed.iter().all(|pid| has_ended(*pid)).then_some(()))
            .await;
        self.process = Self::spawn(&mut self.command, &self.dir).await;
    }
}

/// A zombie counts, because it has released its memory and nobody may ever reap it.
fn has_ended(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
    }
}
