//! The form encoding that MinIO gives object keys inside a record.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

pub fn encode(plain: &str) -> String {
    utf8_percent_encode(plain, ESCAPED).to_string().replace(' ', "+")
}

/// Bytes that are not UTF-8 become U+FFFD; the record itself keeps them.
pub fn decode(encoded: &str) -> Cow<'_, str> {
    if !encoded.contains(['%', '+']) {
        return Cow::Borrowed(encoded);
    }
    Cow::Owned(percent_decode_str(&encoded.replace('+', " ")).decode_utf8_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_encoded_as_minio_does_and_decoded_once() {
        for (plain, encoded) in [("x y+z/é*~.txt", "x+y%2Bz%2F%C3%A9%2A~.txt"), ("a%2Fb", "a%252Fb"), ("", "")] {
            assert_eq!(encode(plain), encoded);
            assert_eq!(decode(encoded), plain);
        }
    }
}
