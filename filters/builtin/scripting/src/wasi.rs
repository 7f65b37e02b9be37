//! The host's clock and randomness, which both follow from the event.

#![allow(unsafe_code, reason = "calls to imported functions")]

use std::time::Duration;

const REALTIME: u32 = 0;

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    safe fn clock_time_get(clock: u32, precision: u64, nanos: &mut u64) -> u32;
    fn random_get(buffer: *mut u8, len: usize) -> u32;
}

/// The event's time since the Unix epoch.
pub fn now() -> Duration {
    let mut nanos = 0;
    assert_eq!(clock_time_get(REALTIME, 1, &mut nanos), 0, "the host has no clock");
    Duration::from_nanos(nanos)
}

/// A number that depends only on the event.
pub fn seed() -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: the host writes exactly the bytes of the array.
    let errno = unsafe { random_get(bytes.as_mut_ptr(), bytes.len()) };
    assert_eq!(errno, 0, "the host has no randomness");
    u64::from_le_bytes(bytes)
}
