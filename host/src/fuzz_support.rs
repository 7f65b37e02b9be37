//! The readers of untrusted input that the fuzzers in `fuzz/` call.

pub use crate::{
    api::{KeyEncoding, SourceKind, SourceSpec},
    event::{Event, credentials::is_name as is_credential},
    http::s3::sigv4::Signed,
    input::gzip::inflate,
    rule::notification::{parse as parse_notifications, render as render_notifications},
    source::{Decoded, Defaults},
};
