//! The form encoding that `s3.object.key` has inside an event.
//!
//! [`Event::key`](crate::Event::key) and [`Envelope::set_key`](crate::Envelope::set_key) apply it
//! for you.

use std::borrow::Cow;

use crate::scan;

/// Encodes a key as MinIO does: a space is `+`, and only letters, digits and `-_.~` stay.
///
/// ```
/// assert_eq!(bucketsieve_sdk::key::encode("a/b c+é"), "a%2Fb+c%2B%C3%A9");
/// ```
pub fn encode(plain: &str) -> String {
    let hex = |digit: u8| char::from(b"0123456789ABCDEF"[usize::from(digit)]);
    let mut encoded = String::with_capacity(plain.len());
    for byte in plain.bytes() {
        match byte {
            b' ' => encoded.push('+'),
            b'-' | b'_' | b'.' | b'~' => encoded.push(byte.into()),
            _ if byte.is_ascii_alphanumeric() => encoded.push(byte.into()),
            _ => encoded.extend(['%', hex(byte >> 4), hex(byte & 15)]),
        }
    }
    encoded
}

/// Decodes a key. A `%` without two hex digits stays, and bytes that are not UTF-8 become U+FFFD.
///
/// ```
/// assert_eq!(bucketsieve_sdk::key::decode("a%2Fb+c%2B%C3%A9"), "a/b c+é");
/// assert_eq!(bucketsieve_sdk::key::decode("100%"), "100%");
/// ```
pub fn decode(encoded: &str) -> Cow<'_, str> {
    let mut rest = encoded.as_bytes();
    if !rest.iter().any(|byte| matches!(byte, b'%' | b'+')) {
        return Cow::Borrowed(encoded);
    }
    let mut plain = Vec::with_capacity(rest.len());
    while let [first, tail @ ..] = rest {
        let (byte, tail) = match first {
            b'+' => (b' ', tail),
            b'%' => hex_pair(tail).unwrap_or((b'%', tail)),
            _ => (*first, tail),
        };
        plain.push(byte);
        rest = tail;
    }
    Cow::Owned(scan::lossy(plain))
}

fn hex_pair(bytes: &[u8]) -> Option<(u8, &[u8])> {
    let ([high, low], rest) = bytes.split_first_chunk()?;
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    Some(((digit(high)? * 16 + digit(low)?) as u8, rest))
}
