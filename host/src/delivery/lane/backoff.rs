//! How long to wait before trying again.

use std::time::Duration;

const FIRST_WAIT: Duration = Duration::from_millis(100);
/// The longest wait for a fault that is not known to lie in one message. It bounds how late a recovery is noticed.
pub const LONGEST_PROBE_WAIT: Duration = Duration::from_secs(30);
/// The longest wait of a message that fails while others get through.
pub const LONGEST_MESSAGE_WAIT: Duration = Duration::from_secs(300);

/// Grows by half with each step, so recovery is noticed soon. The jitter keeps lanes from returning in step.
pub fn backoff(step: u32, longest: Duration) -> Duration {
    let wait = FIRST_WAIT.mul_f64(1.5_f64.powi(step.min(40) as i32));
    wait.min(longest).mul_f64(0.75 + fastrand::f64() / 4.0)
}

/// Which of the waiting messages a probe takes. They take turns, since the bad ones may lie anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    Newest,
    Random,
    Oldest,
}

impl Pick {
    pub fn for_probe(number: u32) -> Self {
        match number % 3 {
            0 => Self::Newest,
            1 => Self::Oldest,
            _ => Self::Random,
        }
    }
}
