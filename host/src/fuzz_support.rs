//! The readers of untrusted input that the fuzzers in `fuzz/` call.

pub use crate::{
    api::{KeyEncoding, SourceKind, SourceSpec},
    event::{Event, credentials::is_name as is_credential},
    http::{sigv4::Signed, sqs::query::read_form as read_sqs_form},
    input::gzip::inflate,
    rule::notification::{parse as parse_notifications, render as render_notifications},
    source::{Decoded, Defaults},
};
