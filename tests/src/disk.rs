//! A small file system that a test can fill. It is a tmpfs in a user namespace, so it takes no root.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::Process;

pub struct SmallDisk {
    /// Keeps the namespace alive while servers come and go.
    holder: Process,
    mount: PathBuf,
    _dir: TempDir,
}

impl SmallDisk {
    pub async fn new(bytes: u64) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mount = dir.path().join("disk");
        std::fs::create_dir(&mount).unwrap();
        let script = format!(r#"mount -t tmpfs -o size={bytes} tmpfs "$0" && echo mounted && exec sleep 86400"#);
        let mut holder = Process::spawn(
            Command::new("unshare").args(["-Urm", "sh", "-c", &script]).arg(&mount),
            &dir.path().join("log"),
        );
        holder
            .wait_until("a tmpfs is mounted, which needs user namespaces", async |holder| {
                holder.log().contains("mounted")
            })
            .await;
        Self { holder, mount, _dir: dir }
    }

    /// Where it is mounted, for a command from [`Self::enter`].
    pub fn path(&self) -> &Path {
        &self.mount
    }

    /// The program of `command`, run where it can see the disk.
    pub fn enter(&self, command: &Command) -> Command {
        let mut entered = Command::new("nsenter");
        entered
            .args(["-U", "-m", "--preserve-credentials", "-t", &self.holder.pid().to_string()])
            .arg(command.get_program());
        command.get_envs().for_each(|(name, _)| _ = entered.env_remove(name));
        entered
    }

    fn ballast(&self) -> PathBuf {
        format!("/proc/{}/root{}/ballast", self.holder.pid(), self.mount.display()).into()
    }

    /// Takes all of the free space but `spare` bytes.
    pub fn fill(&self, spare: u64) {
        let mut ballast = File::create(self.ballast()).unwrap();
        let disk = rustix::fs::fstatvfs(&ballast).unwrap();
        // The server may take some of it first.
        let _ = ballast.write_all(&vec![0; (disk.f_bavail * disk.f_frsize).saturating_sub(spare) as usize]);
    }

    pub fn empty(&self) {
        std::fs::remove_file(self.ballast()).unwrap();
    }
}
