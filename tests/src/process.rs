//! Child processes that end with their test.

use std::{
    fs::File,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::{PATIENCE, eventually, within};

/// The first of four free ports in a row. They lie below those that the kernel hands out, so they are still free
/// when a server comes back after a restart.
pub fn free_ports() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(fastrand::u32(..2000)));
    let candidates = std::iter::repeat_with(|| 12_000 + 4 * (NEXT.fetch_add(1, Relaxed) % 2000) as u16);
    let is_free = |first: &u16| (*first..first + 4).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok());
    candidates.take(2000).find(is_free).expect("no free ports")
}

/// A process in a group of its own, with its output in a file. The output is shown if the test fails.
pub struct Process {
    child: Child,
    log: PathBuf,
    reaped: bool,
}

impl Process {
    /// `log` starts empty.
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let file = File::create(log).unwrap();
        let child = command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn()
            .unwrap();
        Self { child, log: log.to_owned(), reaped: false }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The most memory that it has had resident, from Linux's `/proc`.
    pub fn peak_mib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
    }

    /// The user and system time that it has used, from Linux's `/proc`, which counts in hundredths of a second.
    pub fn cpu_time(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid())).unwrap();
        let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        Duration::from_millis(10 * times.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
    }

    /// False after [`Self::kill`], when the system may give the process id to another process.
    pub fn is_running(&self) -> bool {
        !self.reaped
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Waits until `ready`, and fails at once if the process ends before that.
    pub async fn wait_until(&mut self, what: &str, mut ready: impl AsyncFnMut(&Self) -> bool) {
        eventually(what, async || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the process ended before {what}");
            ready(self).await.then_some(())
        })
        .await;
    }

    /// SIGTERM, and then its exit status.
    pub async fn terminate(&mut self) -> ExitStatus {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        let status = eventually("the process to stop", async || self.child.try_wait().unwrap()).await;
        self.kill();
        status
    }

    /// Waits for a process that ends by itself, long enough for a build. Its children run until this is dropped.
    pub async fn wait(&mut self) -> ExitStatus {
        within(8 * PATIENCE, "the process to end", async || self.child.try_wait().unwrap()).await
    }

    pub fn hang_up(&self) {
        kill_process(Pid::from_child(&self.child), Signal::HUP).unwrap();
    }

    /// Stops the whole group in its tracks, or lets it go on.
    pub fn freeze(&self, frozen: bool) {
        kill_process_group(Pid::from_child(&self.child), if frozen { Signal::STOP } else { Signal::CONT }).unwrap();
    }

    /// `kill -9` for the whole group.
    pub fn kill(&mut self) {
        if !std::mem::replace(&mut self.reaped, true) {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            self.child.wait().unwrap();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- {}\n{}", self.log.display(), lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
