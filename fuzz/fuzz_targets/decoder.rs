//! No body panics the decoder of the kind in `KIND`, and each event that it gives is what its bytes say when they are
//! read afresh, with no credential left in its parameters.
#![no_main]
#![expect(dead_code, unused_imports, reason = "the server uses the rest of these modules")]

#[path = "../../host/src/event/mod.rs"]
mod event;
#[path = "../../host/src/model/mod.rs"]
mod model;
#[path = "../../host/src/source/mod.rs"]
mod source;

use std::sync::LazyLock;

use bytes::Bytes;
use serde_json::Value;

use self::{
    event::{Event, credentials},
    model::gzip,
    source::{Decoded, Defaults, KeyEncoding, SourceKind, SourceSpec},
};

static KIND: LazyLock<SourceKind> = LazyLock::new(|| {
    serde_json::from_value(std::env::var("KIND").expect("KIND is set").into()).expect("KIND is a kind of source")
});

fn check(event: &Event) {
    let afresh = Event::from_envelope(event.envelope()).expect("the envelope is valid");
    assert_eq!(format!("{event:?}"), format!("{afresh:?}"));
    let record: Value = serde_json::from_slice(event.record()).unwrap_or_default();
    let parameters = record["requestParameters"].as_object();
    assert!(parameters.is_none_or(|parameters| !parameters.keys().any(|name| credentials::is_name(name))));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let body = Bytes::from(gzip::inflate(input, 1 << 20).unwrap_or_else(|_| input.to_vec()));
    let key_encoding = [None, Some(KeyEncoding::Form), Some(KeyEncoding::Raw)][input.len() % 3];
    let spec = SourceSpec { key_encoding, ..SourceSpec::of_kind(*KIND) };
    let defaults = Defaults { region: "", stamp: &|| jiff::Timestamp::UNIX_EPOCH };
    for decoded in spec.decode(&body, &defaults).unwrap_or_default() {
        if let Decoded::Event { event, .. } = decoded {
            check(&event);
        }
    }
});
