//! When a source last spoke without bringing an event, and what it last got wrong. Each note is a synced write, so a
//! source gets only a few in each period. The last of the rest is written when the period ends.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{api::Name, id::TenantId};

const PERIOD: Duration = Duration::from_secs(5);
const ERRORS_PER_PERIOD: u32 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub tenant: TenantId,
    /// As its owner calls it.
    pub source: Name,
    pub error: Option<String>,
}

struct Period {
    ends: Instant,
    written: u32,
    waiting: Option<Note>,
}

#[derive(Default)]
pub struct Notes(Mutex<HashMap<(TenantId, Name), Period>>);

impl Notes {
    /// Gives the note back if it is to be written now.
    pub fn admit(&self, note: Note) -> Option<Note> {
        let mut periods = self.0.lock();
        let fresh = || Period { ends: Instant::now() + PERIOD, written: 0, waiting: None };
        let period = periods.entry((note.tenant, note.source.clone())).or_insert_with(fresh);
        if period.written < if note.error.is_some() { ERRORS_PER_PERIOD } else { 1 } {
            (period.written, period.waiting) = (period.written + 1, None);
            return Some(note);
        }
        let error = note.error.or_else(|| period.waiting.take()?.error);
        period.waiting = Some(Note { error, ..note });
        None
    }

    /// Ends the periods that are over, and returns what waited for that.
    pub fn due(&self) -> Vec<Note> {
        let now = Instant::now();
        self.0.lock().extract_if(|_, period| period.ends <= now).filter_map(|(_, period)| period.waiting).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_of_errors_costs_few_writes_and_its_last_is_kept() {
        let notes = Notes::default();
        let note = |error: Option<u32>| Note {
            tenant: TenantId(1),
            source: "s".parse().unwrap(),
            error: error.map(|number| number.to_string()),
        };
        let written = (0..1000).map(Some).chain([None]).filter_map(|error| notes.admit(note(error))).count();
        assert_eq!((written, notes.due()), (ERRORS_PER_PERIOD as usize, vec![]));
        tokio::time::advance(PERIOD).await;
        assert_eq!(notes.due(), [note(Some(999))]);
        assert!(notes.admit(note(None)).is_some() && notes.admit(note(None)).is_none());
    }
}
