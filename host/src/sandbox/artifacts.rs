//! Compiled modules on disk, so that a restart compiles nothing. It is only a cache: the `.wasm` is the truth.
//!
//! A file is the compiler's output followed by a checksum. Its name has the engine, the module's hash, and the tenant
//! that it counts against.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read, Seek, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use parking_lot::Mutex;

use super::{Owner, admit, cache::Cache};
use crate::{digest::Digest, id::TenantId};

const MAX_BYTES: usize = 4 << 30;
const MAX_FILES: usize = 100_000;

#[derive(Clone)]
pub struct ArtifactsConfig {
    /// Nobody else may write there.
    pub dir: PathBuf,
    /// Nothing is written that would leave its disk with less.
    pub min_free_bytes: u64,
}

pub struct Artifacts {
    config: ArtifactsConfig,
    engine: String,
    files: Mutex<Cache<PathBuf>>,
}

impl Artifacts {
    /// Removes what another engine or release compiled.
    pub fn open(config: ArtifactsConfig, engine: &wasmtime::Engine) -> io::Result<Self> {
        let mut hasher = DefaultHasher::new();
        // The release is part of it because admission and instrumentation are ours, not the engine's.
        (engine.precompile_compatibility_hash(), env!("CARGO_PKG_VERSION"), admit::INSTRUMENTATION).hash(&mut hasher);
        let engine = format!("{:016x}", hasher.finish());
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&config.dir)?;
        let artifacts = Self { config, engine, files: Mutex::new(Cache::new(MAX_FILES, MAX_BYTES)) };

        let mut found = Vec::new();
        for entry in fs::read_dir(&artifacts.config.dir)? {
            let entry = entry?;
            found.push((entry.metadata()?.modified()?, entry));
        }
        found.sort_by_key(|(modified, _)| *modified);
        for (_, entry) in found {
            match artifacts.parse_name(&entry.file_name().to_string_lossy()) {
                Some((module, owner)) => artifacts.add(module, owner, entry.metadata()?.len() as usize),
                None => fs::remove_file(entry.path())?,
            }
        }
        Ok(artifacts)
    }

    fn path(&self, module: Digest, owner: TenantId) -> PathBuf {
        self.config.dir.join(format!("{}-{module}-{}.cwasm", self.engine, owner.0))
    }

    fn parse_name(&self, name: &str) -> Option<(Digest, TenantId)> {
        let (module, owner) =
            name.strip_prefix(&self.engine)?.strip_prefix('-')?.strip_suffix(".cwasm")?.split_once('-')?;
        Some((Digest(hex::FromHex::from_hex(module).ok()?), TenantId(owner.parse().ok()?)))
    }

    /// Covers the module's hash too, so that a file under the wrong name is noticed.
    fn checksum(module: Digest, artifact: Digest) -> [u8; 32] {
        Digest::of_parts(&[&module.0, &artifact.0]).0
    }

    pub fn has(&self, module: Digest) -> bool {
        self.files.lock().get(&module).is_some()
    }

    /// `None` if it is missing or damaged.
    pub fn open_verified(&self, module: Digest) -> Option<File> {
        let path = self.files.lock().get(&module)?.clone();
        let verify = || {
            let mut file = File::open(&path)?;
            let length = file.metadata()?.len().saturating_sub(size_of::<Digest>() as u64);
            let found = Digest::of_reader((&file).take(length))?;
            let mut stated = Vec::new();
            file.read_to_end(&mut stated)?;
            file.rewind()?;
            io::Result::Ok((stated == Self::checksum(module, found)).then_some(file))
        };
        let file = verify().ok().flatten();
        if file.is_none() {
            tracing::warn!(%module, "a compiled module is damaged and will be compiled again");
            remove(self.files.lock().take(&module));
        }
        file
    }

    pub fn write(&self, module: Digest, owner: Owner, artifact: &[u8]) -> io::Result<()> {
        let disk = rustix::fs::statvfs(&self.config.dir)?;
        if disk.f_bavail.saturating_mul(disk.f_frsize) < self.config.min_free_bytes + artifact.len() as u64 {
            return Err(io::Error::other("the disk would have less free space than `min_free_bytes`"));
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.config.dir)?;
        file.write_all(artifact)?;
        file.write_all(&Self::checksum(module, Digest::of(artifact)))?;
        remove(self.files.lock().take(&module));
        file.persist(self.path(module, owner.tenant))?;
        self.add(module, owner.tenant, artifact.len());
        let surplus = self.files.lock().trim(owner.tenant, owner.artifact_bytes, owner.modules_at_once);
        remove(surplus);
        Ok(())
    }

    fn add(&self, module: Digest, owner: TenantId, bytes: usize) {
        let evicted = self.files.lock().put(module, owner, self.path(module, owner), bytes);
        remove(evicted);
    }
}

/// A file that stays by mistake is counted again at the next start.
fn remove(paths: impl IntoIterator<Item = PathBuf>) {
    paths.into_iter().for_each(|path| drop(fs::remove_file(path)));
}
