//! How many values share one column: postcard values, one after the other, compressed as one LZ4 block.
//!
//! The order and the types of a stored struct's fields are part of the data format.

use serde::{Deserialize, Serialize, Serializer};

use super::{Result, damaged};

pub fn push(buffer: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_io(value, buffer).expect("plain values always serialise");
}

pub fn read<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(damaged)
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

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    lz4_flex::compress_prepend_size(bytes)
}

pub fn expand(packed: &[u8]) -> Result<Vec<u8>> {
    const BEST_RATIO: usize = 255;
    let (size, block) = lz4_flex::block::uncompressed_size(packed).map_err(damaged)?;
    if size > BEST_RATIO * packed.len() {
        return Err(damaged("its size cannot be"));
    }
    lz4_flex::decompress(block, size).map_err(damaged)
}

/// serde would write a slice a byte at a time.
pub fn at_once<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_is_an_error_and_never_a_panic() {
        let mut plain = Vec::new();
        (0..50_u64).for_each(|number| push(&mut plain, &(number << 20, "text")));
        let count = |packed: &[u8]| values::<(u64, &str)>(&expand(packed)?).try_fold(0, |n, one| one.map(|_| n + 1));
        let (whole, mut rng) = (compress(&plain), fastrand::Rng::with_seed(1));
        assert_eq!(count(&whole).unwrap(), 50);
        assert!(count(&whole[..whole.len() - 3]).is_err() && count(&[0xff; 8]).is_err());
        let noticed = (0..1000).filter(|_| {
            let mut bytes = whole.clone();
            bytes[rng.usize(..whole.len())] = rng.u8(..);
            count(&bytes).is_err()
        });
        assert!(noticed.count() > 100);
        assert_eq!(expand(&compress(&vec![0; 1 << 20])).unwrap().len(), 1 << 20);
    }
}
