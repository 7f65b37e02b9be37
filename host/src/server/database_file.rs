//! Tells a database file that has lost its data from a new installation.
//!
//! SQLite takes a missing or empty file for a new database, and deletes the write-ahead log beside it. So these checks
//! come before the file is opened.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::data_dir::{COMPILED, DATABASE, DataDir, INITIALIZED};

/// No SQLite database is smaller than its smallest page.
const MIN_BYTES: u64 = 512;
const MAGIC: &[u8] = b"SQLite format 3\0";

const RECOVERY_ADVICE: &str = "Put the file back, or run `bucketsieve restore` into an empty directory. To start again \
                           without the data, give an empty --data-dir";

/// The SQLite file in `dir`, for a command that must not make one.
pub fn existing(dir: &Path) -> Result<PathBuf> {
    let file = dir.join(DATABASE);
    let Some(bytes) = size_of_file(&file)? else {
        bail!("{} holds no bucketsieve data; give the server's --data-dir or --config", dir.display());
    };
    ensure!(bytes >= MIN_BYTES, "{} has been emptied: it has {bytes} bytes. {RECOVERY_ADVICE}", file.display());
    Ok(file)
}

/// Fails if the file is cut short, or if it is missing or empty in a directory that a server has used.
pub fn check_before_opening(dir: &DataDir) -> Result<()> {
    let file = dir.path(DATABASE);
    let log_bytes = size_of_file(&dir.path(&format!("{DATABASE}-wal")))?.unwrap_or(0);
    // Release 0.1.0 left no marker, but it made the directory of compiled modules at every start.
    let was_used = dir.path(INITIALIZED).exists() || dir.path(COMPILED).exists() || log_bytes > 0;
    let name = file.display();
    match size_of_file(&file)? {
        None => ensure!(
            !was_used,
            "{name} is missing, but a server has used this data directory before. {RECOVERY_ADVICE}. A node of a \
             cluster needs --database"
        ),
        Some(0) if !was_used => {}
        Some(bytes @ ..MIN_BYTES) => bail!("{name} has been emptied: it has {bytes} bytes. {RECOVERY_ADVICE}"),
        Some(bytes) => {
            let stated = stated_size(&file).with_context(|| format!("cannot read {name}"))?;
            let stated = stated.with_context(|| format!("{name} is no longer a SQLite database. {RECOVERY_ADVICE}"))?;
            // After a crash in a checkpoint, the last pages may be in the log alone.
            ensure!(
                bytes + log_bytes >= stated,
                "{name} is cut short: it has {bytes} of {stated} bytes. {RECOVERY_ADVICE}"
            );
        }
    }
    Ok(())
}

/// Fails if a server has used the directory, and yet its database has no tenant. The default one cannot be deleted.
pub fn check_contents(dir: &DataDir, has_tenants: bool) -> Result<()> {
    ensure!(
        has_tenants || !dir.path(INITIALIZED).exists(),
        "{} has been emptied: it holds no tenant, but a server has used this data directory before. {RECOVERY_ADVICE}",
        dir.path(DATABASE).display()
    );
    Ok(())
}

/// Records that the database holds data. A full disk must not keep the server from starting, so a failure only warns.
pub fn mark_initialized(dir: &DataDir) {
    let marker = dir.path(INITIALIZED);
    if !marker.exists()
        && let Err(error) = File::create(&marker)
    {
        tracing::warn!(file = %marker.display(), %error, "cannot mark the data directory as used");
    }
}

fn size_of_file(file: &Path) -> Result<Option<u64>> {
    match file.metadata() {
        Ok(metadata) => Ok(Some(metadata.len())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// The size that the file's header gives, or `None` if it has no SQLite header.
fn stated_size(file: &Path) -> std::io::Result<Option<u64>> {
    let mut header = [0; 32];
    File::open(file)?.read_exact(&mut header)?;
    let page_bytes = match u16::from_be_bytes([header[16], header[17]]) {
        1 => 1 << 16,
        bytes => u64::from(bytes),
    };
    let pages = u32::from_be_bytes([header[28], header[29], header[30], header[31]]);
    Ok(header.starts_with(MAGIC).then_some(page_bytes * u64::from(pages)))
}
