//! Compiled modules on disk, so that a restart compiles nothing. It is only a cache: the `.wasm` is the truth.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use crate::digest::Digest;

const MAX_BYTES: u64 = 4 << 30;

#[derive(Clone)]
pub struct Artifacts {
    dir: PathBuf,
    engine: String,
}

impl Artifacts {
    /// Removes what another engine or release compiled.
    pub fn open(dir: PathBuf, engine: &wasmtime::Engine) -> io::Result<Self> {
        let mut hasher = DefaultHasher::new();
        // The release is part of it because admission and instrumentation are ours, not the engine's.
        (engine.precompile_compatibility_hash(), env!("CARGO_PKG_VERSION")).hash(&mut hasher);
        let engine = format!("{:016x}", hasher.finish());
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        for entry in fs::read_dir(&dir)? {
            let entry = entry?;
            if !entry.file_name().to_string_lossy().starts_with(&engine) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(Self { dir, engine })
    }

    fn path(&self, module: Digest) -> PathBuf {
        self.dir.join(format!("{}-{module}.cwasm", self.engine))
    }

    /// Covers the module's hash too, so that a file under the wrong name is noticed.
    fn checksum(module: Digest, artifact: &[u8]) -> [u8; 32] {
        Digest::of_parts(&[&module.0, artifact]).0
    }

    pub fn has(&self, module: Digest) -> bool {
        self.path(module).exists()
    }

    /// `None` if it is missing or damaged.
    pub fn read(&self, module: Digest) -> Option<Vec<u8>> {
        let mut artifact = fs::read(self.path(module)).ok()?;
        let checksum = artifact.split_off(artifact.len().saturating_sub(32));
        if checksum != Self::checksum(module, &artifact) {
            tracing::warn!(%module, "a compiled module is damaged and will be compiled again");
            return None;
        }
        Some(artifact)
    }

    pub fn write(&self, module: Digest, artifact: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(artifact)?;
        file.write_all(&Self::checksum(module, artifact))?;
        file.persist(self.path(module))?;
        self.trim()
    }

    /// Removes the oldest files beyond [`MAX_BYTES`].
    fn trim(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.dir)?.flatten().filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > MAX_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}
