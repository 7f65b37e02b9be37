//! The notes on what happened to each delivery: any number of attempts, and one ending.

use super::{
    Result,
    packed::{self, ANYONE},
};
use crate::storage::Trail;

/// Beyond this, the attempts of a delivery are only counted.
pub const MAX_ATTEMPT_BYTES: i64 = 64 << 10;
const ROW_ENDINGS: usize = 128;

/// One row of endings.
pub struct Endings {
    /// The lowest and the highest position in it.
    pub first: i64,
    pub last: i64,
    /// What the journal is charged.
    pub charge: i64,
    pub bytes: Vec<u8>,
}

/// Takes positions and notes of one run.
pub fn pack(mut endings: Vec<(i64, &str)>) -> Vec<Endings> {
    endings.sort_unstable();
    let row = |some: &[(i64, &str)]| {
        let mut plain = Vec::with_capacity(some.iter().map(|(_, note)| note.len() + 16).sum());
        some.iter().for_each(|ending| packed::push(&mut plain, ending));
        let (first, last, charge) = (some[0].0, some[some.len() - 1].0, plain.len() as i64);
        Endings { first, last, charge, bytes: packed::compress(ANYONE, &plain) }
    };
    endings.chunks(ROW_ENDINGS).map(row).collect()
}

/// Adds a row of endings to `trails`, the first of which is that of the position `first`.
pub fn add_endings(trails: &mut [Trail], first: i64, packed: &[u8]) -> Result<()> {
    for ending in packed::values::<(i64, &str)>(&packed::expand(ANYONE, packed)?) {
        let ((position, note), _) = ending?;
        if let Some(trail) = trails.get_mut((position - first) as usize) {
            trail.count += 1;
            trail.notes.extend([note, "\n"]);
        }
    }
    Ok(())
}

/// The positions that a row of endings has notes on.
pub fn ended(packed: &[u8]) -> Result<Vec<i64>> {
    packed::values::<(i64, &str)>(&packed::expand(ANYONE, packed)?).map(|ending| Ok(ending?.0.0)).collect()
}
