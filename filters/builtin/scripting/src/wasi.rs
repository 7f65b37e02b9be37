//! The host's clock and randomness, which both follow from the event, and standard input.

#![allow(unsafe_code, reason = "calls to imported functions")]

use std::time::Duration;

const REALTIME: u32 = 0;

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    safe fn clock_time_get(clock: u32, precision: u64, nanos: &mut u64) -> u32;
    fn random_get(buffer: *mut u8, len: usize) -> u32;
    fn fd_read(fd: u32, vectors: &Vector, count: usize, read: &mut usize) -> u32;
    safe fn fd_filestat_get(fd: u32, stat: &mut [u64; 8]) -> u32;
}

#[repr(C)]
struct Vector {
    start: *mut u8,
    len: usize,
}

/// All of standard input. During set-up it holds the script of a script module, and is otherwise empty.
pub fn read_input() -> Vec<u8> {
    const STDIN: u32 = 0;
    const SIZE_FIELD: usize = 4;
    let mut stat = [0; 8];
    if fd_filestat_get(STDIN, &mut stat) != 0 {
        return Vec::new();
    }
    // QuickJS adds a zero byte, which would otherwise cost a second copy.
    let mut bytes = Vec::with_capacity(stat[SIZE_FIELD] as usize + 1);
    bytes.resize(stat[SIZE_FIELD] as usize, 0);
    let mut read = 0;
    // SAFETY: the host writes only within the vector's bytes.
    let errno = unsafe { fd_read(STDIN, &Vector { start: bytes.as_mut_ptr(), len: bytes.len() }, 1, &mut read) };
    assert_eq!((errno, read), (0, bytes.len()), "the host did not give the whole script");
    bytes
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
