//! When a source last spoke without bringing an event, and what it last got wrong. Each note is a synced write, so a
//! source gets only a few in each period. The last of the rest is written when the period ends.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{api::Name, id::TenantId};

const PERIOD: Duration = Duration::from_secs(5);
const ERRORS_PER_PERIOD: u32 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contact {
    pub tenant: TenantId,
    /// The name that the source's owner uses.
    pub source: Name,
    pub error: Option<String>,
}

struct Period {
    ends: Instant,
    written: u32,
    waiting: Option<Contact>,
}

#[derive(Default)]
pub struct ContactThrottle(Mutex<HashMap<(TenantId, Name), Period>>);

impl ContactThrottle {
    /// Gives the note back if it is to be written now.
    pub fn admit(&self, contact: Contact) -> Option<Contact> {
        let mut periods = self.0.lock();
        let fresh = || Period { ends: Instant::now() + PERIOD, written: 0, waiting: None };
        let period = periods.entry((contact.tenant, contact.source.clone())).or_insert_with(fresh);
        if period.written < if contact.error.is_some() { ERRORS_PER_PERIOD } else { 1 } {
            period.written += 1;
            period.waiting = None;
            return Some(contact);
        }
        let error = contact.error.or_else(|| period.waiting.take()?.error);
        period.waiting = Some(Contact { error, ..contact });
        None
    }

    /// Ends the periods that are over, and returns what waited for that.
    pub fn due(&self) -> Vec<Contact> {
        let now = Instant::now();
        self.0.lock().extract_if(|_, period| period.ends <= now).filter_map(|(_, period)| period.waiting).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_of_errors_costs_few_writes_and_its_last_is_kept() {
        let contacts = ContactThrottle::default();
        let contact = |error: Option<u32>| Contact {
            tenant: TenantId(1),
            source: "s".parse().unwrap(),
            error: error.map(|number| number.to_string()),
        };
        let written = (0..1000).map(Some).chain([None]).filter_map(|error| contacts.admit(contact(error))).count();
        assert_eq!((written, contacts.due()), (ERRORS_PER_PERIOD as usize, vec![]));
        tokio::time::advance(PERIOD).await;
        assert_eq!(contacts.due(), [contact(Some(999))]);
        assert!(contacts.admit(contact(None)).is_some() && contacts.admit(contact(None)).is_none());
    }
}
