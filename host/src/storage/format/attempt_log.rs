//! The attempt log of each delivery: any number of attempts, and one outcome.

use std::collections::BTreeSet;

use super::{
    Result,
    packed::{self, ANYONE},
    record::event_at,
};
use crate::{id::EventId, storage::AttemptLog};

/// Beyond this, the attempts of a delivery are only counted.
pub const MAX_ATTEMPT_BYTES: i64 = 64 << 10;
const ROW_OUTCOMES: usize = 128;

/// One row of outcomes.
pub struct Outcomes {
    /// The lowest and the highest position in it.
    pub first: i64,
    pub last: i64,
    /// What the journal is charged.
    pub charge: i64,
    pub bytes: Vec<u8>,
}

/// Takes positions and notes of one segment.
pub fn pack(mut outcomes: Vec<(i64, &str)>) -> Vec<Outcomes> {
    outcomes.sort_unstable();
    let row = |some: &[(i64, &str)]| {
        let mut plain = Vec::with_capacity(some.iter().map(|(_, note)| note.len() + 16).sum());
        some.iter().for_each(|outcome| packed::push(&mut plain, outcome));
        let first = some[0].0;
        let last = some[some.len() - 1].0;
        let charge = plain.len() as i64;
        Outcomes { first, last, charge, bytes: packed::compress(ANYONE, &plain) }
    };
    outcomes.chunks(ROW_OUTCOMES).map(row).collect()
}

/// Adds a row of outcomes to `attempt_logs`, the first of which is that of the position `first`.
pub fn add_outcomes(attempt_logs: &mut [AttemptLog], first: i64, packed: &[u8]) -> Result<()> {
    visit(packed, |position, note| {
        if let Some(attempt_log) = attempt_logs.get_mut((position - first) as usize) {
            attempt_log.count += 1;
            attempt_log.notes.extend([note, "\n"]);
        }
    })
}

/// Gives `each` the position and the note of each outcome in a row.
pub fn visit(packed: &[u8], mut each: impl FnMut(i64, &str)) -> Result<()> {
    for outcome in packed::values::<(i64, &str)>(&packed::expand(ANYONE, packed)?) {
        let ((position, note), _) = outcome?;
        each(position, note);
    }
    Ok(())
}

/// A row of outcomes without those of the `erased` events. A damaged row loses all, since it may hold any of them.
pub fn without(packed: &[u8], erased: &BTreeSet<EventId>) -> Vec<u8> {
    let mut plain = Vec::new();
    let _ = visit(packed, |position, note| {
        if !erased.contains(&EventId::from_column(event_at(position))) {
            packed::push(&mut plain, &(position, note));
        }
    });
    packed::compress(ANYONE, &plain)
}

/// The positions that a row of outcomes has notes on.
pub fn ended(packed: &[u8]) -> Result<Vec<i64>> {
    packed::values::<(i64, &str)>(&packed::expand(ANYONE, packed)?).map(|outcome| Ok(outcome?.0.0)).collect()
}
