//! No body panics the decoder of the kind in `KIND`, and each event that it gives is what its bytes say when they are
//! read afresh, with no credential left in its parameters.
#![no_main]

use std::sync::LazyLock;

use bucketsieve::fuzz_support::{
    Decoded, Defaults, Event, KeyEncoding, SourceKind, SourceSpec, inflate, is_credential,
};
use bytes::Bytes;
use serde_json::Value;

static KIND: LazyLock<SourceKind> = LazyLock::new(|| {
    serde_json::from_value(std::env::var("KIND").expect("KIND is set").into()).expect("KIND is a kind of source")
});

fn check(event: &Event) {
    let afresh = Event::from_envelope(event.envelope()).expect("the envelope is valid");
    assert_eq!(format!("{event:?}"), format!("{afresh:?}"));
    let record: Value = serde_json::from_slice(event.record()).unwrap_or_default();
    let parameters = record["requestParameters"].as_object();
    assert!(parameters.is_none_or(|parameters| !parameters.keys().any(|name| is_credential(name))));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let body = Bytes::from(inflate(input, 1 << 20).unwrap_or_else(|_| input.to_vec()));
    let key_encoding = [None, Some(KeyEncoding::Form), Some(KeyEncoding::Raw)][input.len() % 3];
    let spec = SourceSpec { key_encoding, ..SourceSpec::of_kind(*KIND) };
    let defaults = Defaults { region: "", stamp: &|| jiff::Timestamp::UNIX_EPOCH };
    for decoded in spec.decode(&body, &defaults).unwrap_or_default() {
        if let Decoded::Event { event, .. } = decoded {
            check(&event);
        }
    }
});
