//! The format of a column that holds many values: postcard values, one after the other, compressed as one LZ4 block, and a CRC-32.
//!
//! The order and the types of a stored struct's fields are part of the data format.

use serde::{Deserialize, Serialize, Serializer};

use super::{Result, damaged};
use crate::id::TenantId;

/// The owner of a column that is not tied to one tenant.
pub const ANYONE: TenantId = TenantId::OPERATOR;

pub fn push(buffer: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_io(value, buffer).expect("plain values always serialise");
}

pub fn read<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(damaged)
}

/// The first value in `bytes`, and the bytes that follow it.
pub fn read_first<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8])> {
    postcard::take_from_bytes(bytes).map_err(damaged)
}

/// Each value in `bytes`, with its own bytes.
pub fn values<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<(T, &'a [u8])>> {
    std::iter::from_fn(move || {
        let all = Some(std::mem::take(&mut bytes)).filter(|all| !all.is_empty())?;
        Some(postcard::take_from_bytes(all).map_err(damaged).map(|(value, rest)| {
            bytes = rest;
            (value, &all[..all.len() - rest.len()])
        }))
    })
}

/// Each part's length is included, so that bytes cannot move from one part to the next unnoticed.
pub fn checksum(parts: &[&[u8]]) -> u32 {
    let mut crc = flate2::Crc::new();
    for part in parts {
        crc.update(&(part.len() as u64).to_le_bytes());
        crc.update(part);
    }
    crc.sum()
}

/// What follows an LZ4 block. It covers the owner, so that a damaged reference cannot lead to another tenant's events.
pub fn trailer(owner: TenantId, block: &[u8]) -> [u8; 4] {
    checksum(&[&owner.0.to_le_bytes(), block]).to_le_bytes()
}

/// The bytes before the last four, if those are what `trailer` makes of them.
pub fn verified(column: &[u8], trailer: impl FnOnce(&[u8]) -> [u8; 4]) -> Result<&[u8]> {
    match column.split_last_chunk() {
        Some((bytes, stated)) if *stated == trailer(bytes) => Ok(bytes),
        _ => Err(damaged("its checksum does not match")),
    }
}

pub fn compress(owner: TenantId, bytes: &[u8]) -> Vec<u8> {
    let mut block = lz4_flex::compress_prepend_size(bytes);
    block.extend(trailer(owner, &block));
    block
}

pub fn expand(owner: TenantId, column: &[u8]) -> Result<Vec<u8>> {
    const BEST_RATIO: usize = 255;
    let packed = verified(column, |block| trailer(owner, block))?;
    let (size, block) = lz4_flex::block::uncompressed_size(packed).map_err(damaged)?;
    if size > BEST_RATIO * packed.len() {
        return Err(damaged("its size cannot be"));
    }
    lz4_flex::decompress(block, size).map_err(damaged)
}

/// Serializes a slice with one copy. By default serde would write it a byte at a time.
pub fn as_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flipped_bit_and_every_cut_is_noticed() {
        let mut plain = Vec::new();
        (0..50_u64).for_each(|number| push(&mut plain, &(number << 20, "text")));
        let owner = TenantId(1);
        let whole = compress(owner, &plain);
        assert_eq!(expand(owner, &whole).unwrap(), plain);
        assert!(expand(TenantId(2), &whole).is_err());
        for bit in 0..8 * whole.len() {
            let mut bytes = whole.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert!(expand(owner, &bytes).is_err(), "bit {bit}");
            assert!(expand(owner, &whole[..bit / 8]).is_err() && expand(ANYONE, &vec![0; bit / 8]).is_err());
        }
        assert_eq!(expand(owner, &compress(owner, &vec![0; 1 << 20])).unwrap().len(), 1 << 20);
    }
}
