//! No sequence of host calls, with any arguments, panics the host, passes a limit or outlasts a reset.
#![no_main]

use std::cell::RefCell;

use bucketsieve::lab::Lab;
use bucketsieve_generated_guests::Caller;

thread_local!(static LAB: RefCell<(Caller, Lab)> = {
    let lab = Lab::new(|_| {}).expect("an engine");
    RefCell::new((Caller::new(&lab), lab))
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| LAB.with_borrow_mut(|(caller, lab)| {
    caller.check(lab, input);
    lab.forget();
}));
