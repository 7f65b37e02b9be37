//! The form encoding that MinIO gives object keys inside a record.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

pub fn encode(plain: &str) -> String {
    let mut encoded = String::with_capacity(plain.len());
    push_encoded(&mut encoded, plain);
    encoded
}

/// Appends the encoded key as a JSON string, in which it never needs an escape.
pub fn push_encoded_json(json: &mut String, plain: &str) {
    json.push('"');
    push_encoded(json, plain);
    json.push('"');
}

fn push_encoded(out: &mut String, plain: &str) {
    for byte in plain.bytes() {
        match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' | b'.' | b'~' => out.push(byte.into()),
            b' ' => out.push('+'),
            _ => out.push_str(percent_encoding::percent_encode_byte(byte)),
        }
    }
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
