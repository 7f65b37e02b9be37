//! No bytes panic the XML reader, and what it accepts reads the same after it is written again.
#![no_main]

use bucketsieve::fuzz_support::{parse_notifications, render_notifications};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(entries) = parse_notifications(input) {
        assert_eq!(parse_notifications(render_notifications(&entries).as_bytes()), Ok(entries));
    }
});
