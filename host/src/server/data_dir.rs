//! The data directory: its lock, and the secrets that are made at the first start.

use std::{
    fs::{self, File, TryLockError},
    io::{ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use crate::digest::Digest;

pub const DATABASE: &str = "bucketsieve.db";
/// A marker file that exists once the data has moved to PostgreSQL.
pub const MIGRATED: &str = "migrated";
/// A marker file that exists once the SQLite file holds data.
pub const INITIALIZED: &str = "initialized";
/// The directory of compiled modules.
pub const COMPILED: &str = "compiled";
pub const ADMIN_TOKEN: &str = "admin-token";
pub const SECRET_KEYS: &str = "secret-keys";

pub struct DataDir {
    dir: PathBuf,
    /// The kernel releases the lock when the process ends, however that happens.
    lock: File,
}

impl DataDir {
    pub fn lock(dir: &Path) -> Result<Self> {
        let unusable = || format!("cannot use the data directory {}", dir.display());
        fs::DirBuilder::new().recursive(true).mode(0o700).create(dir).with_context(unusable)?;
        let lock = File::options().create(true).append(true).open(dir.join("lock")).with_context(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { dir: dir.to_owned(), lock }),
            Err(TryLockError::WouldBlock) => {
                bail!("the data directory {} is in use by another bucketsieve server", dir.display())
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(unusable),
        }
    }

    /// Identifies the lock file during this boot. Only one process can hold the lock, so any earlier node with this
    /// identity has ended. A copy of the directory has another identity.
    pub fn identity(&self) -> Option<i64> {
        let boot = fs::read("/proc/sys/kernel/random/boot_id").ok()?;
        let file = self.lock.metadata().ok()?;
        Some(Digest::of_parts(&[&boot, &file.dev().to_le_bytes(), &file.ino().to_le_bytes()]).to_u64().cast_signed())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// The `configured` value; or else the one in the file `name`, which is made if it is missing.
    pub fn secret(&self, name: &str, configured: Option<String>, generate: impl FnOnce() -> String) -> Result<String> {
        if let Some(secret) = configured {
            return Ok(secret);
        }
        let path = self.path(name);
        let secret = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.write_secret(name, generate()),
            read => read.map(|text| text.trim().to_owned()),
        };
        let secret = secret.with_context(|| format!("cannot use {}", path.display()))?;
        ensure!(!secret.is_empty(), "{} is empty", path.display());
        Ok(secret)
    }

    /// Writes the file whole or not at all, and syncs it before anything is encrypted with the secret. It keeps the
    /// mode of a temporary file, which is 0600.
    pub fn write_secret(&self, name: &str, secret: String) -> std::io::Result<String> {
        let path = self.path(name);
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        writeln!(file, "{secret}")?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        File::open(&self.dir)?.sync_all()?;
        tracing::info!(file = %path.display(), "saved a secret");
        Ok(secret)
    }
}
