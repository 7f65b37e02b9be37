//! Reads and writes the files that a command line names. Every error names its file.

use std::{fs, io::Read, path::Path};

use anyhow::{Context, Result};

use crate::input::text;

/// The bytes of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

pub fn read_text(path: &Path) -> Result<String> {
    text::decode_file(&read(path)?).with_context(|| format!("cannot use {}", path.display()))
}

/// Makes the file's directory too.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}
