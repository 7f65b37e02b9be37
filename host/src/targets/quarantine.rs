//! Destinations that let a send run into a timeout, such as a Kafka broker that hangs.
//!
//! A batch waits for its slowest destination. If every batch tried a silent one, all of a lane's connections would
//! wait for it. So only one send at a time tries such a destination, and the others leave its messages out.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// How long a destination is left alone after a timeout.
const REST: Duration = Duration::from_secs(1);
const MAX_DESTINATIONS: usize = 1024;

/// All connections of a target share one.
pub struct Quarantine {
    /// How long a send waits for a destination.
    pub timeout: Duration,
    next_try: Mutex<HashMap<String, Instant>>,
}

impl Quarantine {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, next_try: Mutex::default() }
    }

    /// Whether the caller may try `destination` now. The turn expires, so a send that is dropped need not return it.
    pub fn admits(&self, destination: &str) -> bool {
        let mut destinations = self.next_try.lock();
        let Some(next_try) = destinations.get_mut(destination) else { return true };
        let now = Instant::now();
        if now < *next_try {
            return false;
        }
        *next_try = now + self.timeout + REST;
        true
    }

    pub fn timed_out(&self, destination: &str) {
        let mut destinations = self.next_try.lock();
        if destinations.len() >= MAX_DESTINATIONS {
            destinations.clear();
        }
        destinations.insert(destination.to_owned(), Instant::now() + REST);
    }

    pub fn release(&self, destination: &str) {
        self.next_try.lock().remove(destination);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_send_at_a_time_tries_a_silent_destination() {
        let quarantine = Quarantine::new(Duration::from_secs(15));
        quarantine.timed_out("silent");
        assert!(!quarantine.admits("silent"));
        assert!(quarantine.admits("other"));

        advance(REST).await;
        assert!(quarantine.admits("silent"));
        advance(quarantine.timeout).await;
        assert!(!quarantine.admits("silent"));

        // The send that had the turn never reported back.
        advance(REST).await;
        assert!(quarantine.admits("silent"));
        quarantine.release("silent");
        assert!(quarantine.admits("silent") && quarantine.admits("silent"));
    }
}
