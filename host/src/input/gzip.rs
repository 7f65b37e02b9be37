//! Bounded decompression.

use std::io::Read;

use flate2::bufread::GzDecoder;

/// Files that were joined have several gzip members. Each member costs time even if it is empty.
const MAX_MEMBERS: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum GzipError {
    #[error("it is too large once decompressed: the limit is {0} bytes")]
    TooLarge(usize),
    #[error("it starts as gzip but cannot be decompressed: {0}")]
    Broken(String),
}

/// Stops as soon as the output is longer than `limit`.
pub fn inflate(mut bytes: &[u8], limit: usize) -> Result<Vec<u8>, GzipError> {
    let mut plain = Vec::new();
    for _ in 0..MAX_MEMBERS {
        let mut member = GzDecoder::new(&mut bytes).take((limit + 1 - plain.len()) as u64);
        member.read_to_end(&mut plain).map_err(|error| GzipError::Broken(error.to_string()))?;
        if plain.len() > limit {
            return Err(GzipError::TooLarge(limit));
        }
        if bytes.is_empty() {
            return Ok(plain);
        }
    }
    Err(GzipError::Broken(format!("it has more than {MAX_MEMBERS} parts")))
}
