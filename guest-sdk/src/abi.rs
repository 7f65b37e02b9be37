//! Safe wrappers around the host's imports.

#![allow(unsafe_code, reason = "calls to imported functions")]

use crate::{Verdict, log::Level};

mod import {
    #[link(wasm_import_module = "bucketsieve_v1")]
    unsafe extern "C" {
        pub fn event(ptr: *mut u8, cap: usize) -> usize;
        pub fn params(ptr: *mut u8, cap: usize) -> usize;
        // These only read, and the host checks their bounds, so no argument can break memory safety.
        pub safe fn keep();
        pub safe fn drop();
        pub safe fn rewrite(ptr: *const u8, len: usize);
        pub safe fn emit(ptr: *const u8, len: usize);
        pub safe fn fail(ptr: *const u8, len: usize);
        pub safe fn set(name: *const u8, name_len: usize, value: *const u8, value_len: usize);
        pub safe fn log(level: u32, ptr: *const u8, len: usize);
    }
}

/// Room for an ordinary event, so that one call fetches it.
const FIRST_GUESS: usize = 2048;

pub(crate) fn event() -> String {
    fetch(import::event)
}

pub(crate) fn params() -> String {
    fetch(import::params)
}

fn fetch(source: unsafe extern "C" fn(*mut u8, usize) -> usize) -> String {
    let mut capacity = FIRST_GUESS;
    loop {
        let mut bytes = Vec::with_capacity(capacity);
        // SAFETY: the host writes at most `capacity` bytes, which the vector has room for.
        let len = unsafe { source(bytes.as_mut_ptr(), capacity) };
        if len <= capacity {
            // SAFETY: they fitted, so the host wrote `len` bytes. Zeroing first would cost fuel.
            unsafe { bytes.set_len(len) };
            return crate::scan::lossy(bytes);
        }
        capacity = len;
    }
}

pub(crate) fn answer(verdict: &Verdict) {
    match verdict {
        Verdict::Keep => import::keep(),
        Verdict::Drop => import::drop(),
        Verdict::Rewrite(json) => import::rewrite(json.as_ptr(), json.len()),
        Verdict::Emit(bytes) => import::emit(bytes.as_ptr(), bytes.len()),
    }
}

pub(crate) fn fail(message: &str) {
    import::fail(message.as_ptr(), message.len());
}

pub(crate) fn set(name: &str, value: &str) {
    import::set(name.as_ptr(), name.len(), value.as_ptr(), value.len());
}

pub(crate) fn log(level: Level, line: &str) {
    import::log(level as u32, line.as_ptr(), line.len());
}
