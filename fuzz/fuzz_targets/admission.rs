//! Any bytes are refused with a reason, or make a filter that keeps its limits.
#![no_main]

use std::cell::RefCell;

use bucketsieve::test_support::TestSandbox;
use bucketsieve_generated_guests::{check_admission, generate};

thread_local!(static SANDBOX: RefCell<TestSandbox> = RefCell::new(TestSandbox::new(|_| {}).expect("an engine")));

libfuzzer_sys::fuzz_target!(|input: &[u8]| SANDBOX.with_borrow_mut(|sandbox| {
    // Mutated bytes seldom stay valid for long, so some inputs drive the generator instead.
    match input.strip_prefix(b"smith").and_then(generate) {
        Some(generated) => check_admission(sandbox, &generated, &[0, 1, 2, 0]),
        None => check_admission(sandbox, input, &[0, 0]),
    };
    sandbox.forget();
}));
