//! No bytes panic the XML reader, and what it accepts reads the same after it is written again.
#![no_main]

#[path = "../../host/src/rule/notification.rs"]
mod notification;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(entries) = notification::parse(input) {
        assert_eq!(notification::parse(notification::render(&entries).as_bytes()), Ok(entries));
    }
});
