//! The guesses about input that release 0.1.0 documents, and that therefore must keep working.
//!
//! Add nothing to this file. New input says what it is by a mark, a header, a file name or a flag.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use jiff::Timestamp;

/// Text without a byte-order mark is UTF-16 if it starts with an ASCII character that is paired with a zero byte.
pub fn unmarked_encoding(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..0x80, 0, ..] => UTF_16LE,
        [0, 1..0x80, 0, ..] => UTF_16BE,
        _ => UTF_8,
    }
}

/// A body or a file is gzip if it starts as gzip does, whatever its `Content-Encoding` or its name says.
pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x1f\x8b")
}

/// A number is a time since 1970. From 2001 to 2286, the count of its digits tells seconds from milli-, micro- and
/// nanoseconds.
pub fn time_since_1970(text: &str) -> Option<Timestamp> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = whole.bytes().chain(fraction.bytes());
    if !matches!(whole.len(), 10 | 13 | 16 | 19) || !digits.clone().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let padded = digits.chain(std::iter::repeat(b'0')).take(19);
    Timestamp::from_nanosecond(padded.fold(0, |number, digit| number * 10 + i128::from(digit - b'0'))).ok()
}

/// Windows PowerShell's `ConvertTo-Json` writes a time as `/Date(MILLISECONDS)/`.
pub fn powershell_time(text: &str) -> Option<Timestamp> {
    let milliseconds = text.strip_prefix("/Date(")?.strip_suffix(")/")?.split(['+', '-']).next()?;
    Timestamp::from_millisecond(milliseconds.parse().ok()?).ok()
}
