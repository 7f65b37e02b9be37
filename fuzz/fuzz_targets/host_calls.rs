//! No sequence of host calls, with any arguments, panics the host, passes a limit or outlasts a reset.
#![no_main]

use std::cell::RefCell;

use bucketsieve::test_support::TestSandbox;
use bucketsieve_generated_guests::Caller;

thread_local!(static SANDBOX: RefCell<(Caller, TestSandbox)> = {
    let sandbox = TestSandbox::new(|_| {}).expect("an engine");
    RefCell::new((Caller::new(&sandbox), sandbox))
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| SANDBOX.with_borrow_mut(|(caller, sandbox)| {
    caller.check(sandbox, input);
    sandbox.forget();
}));
