//! Turns the bytes of a body or a file into text.

use bytes::Bytes;
use serde_json::Value;

use super::{guesses, gzip};
use crate::api::Invalid;

const MAX_INFLATED_BYTES: usize = 64 << 20;
const UTF8_MARK: &[u8] = "\u{feff}".as_bytes();

/// Gives UTF-8 without a byte-order mark. Malformed UTF-8 passes, so that it costs JSON Lines only the broken line.
pub fn to_utf8(bytes: &Bytes) -> Result<Bytes, Invalid> {
    let (text, encoding, is_malformed) = guesses::unmarked_encoding(bytes).decode(bytes);
    if encoding == encoding_rs::UTF_8 {
        return Ok(bytes.slice_ref(bytes.strip_prefix(UTF8_MARK).unwrap_or(bytes)));
    }
    if is_malformed {
        return Err(Invalid::whole("it starts as UTF-16 but is not; save it as UTF-8"));
    }
    Ok(text.into_owned().into())
}

pub fn as_str(utf8: &[u8]) -> Result<&str, Invalid> {
    str::from_utf8(utf8).map_err(|error| {
        Invalid::whole(format!("line {} is not UTF-8; save the file as UTF-8", line_at(utf8, error.valid_up_to())))
    })
}

/// The text of a file, which may be gzipped.
pub fn decode_file(bytes: &[u8]) -> Result<String, Invalid> {
    let bytes = match guesses::is_gzip(bytes) {
        true => gzip::inflate(bytes, MAX_INFLATED_BYTES).map_err(|error| Invalid::whole(error.to_string()))?,
        false => bytes.to_vec(),
    };
    as_str(&to_utf8(&bytes.into())?).map(str::to_owned)
}

/// An error gives the line's number but not its text, which may be a secret.
pub fn parse_toml(text: &str) -> Result<Value, Invalid> {
    toml::from_str(text).map_err(|error| {
        let (line, column) = position_at(text, error.span().map_or(0, |span| span.start));
        Invalid::whole(format!("it is not TOML: line {line}, column {column}: {}", error.message()))
    })
}

/// The line and the column, in characters. Both count from 1.
pub fn position_at(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    (line_at(text.as_bytes(), offset), before.chars().rev().take_while(|&c| c != '\n').count() + 1)
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count() + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_is_read_with_and_without_its_mark() {
        for text in ["a = 'é'\r\n", "\u{feff}a = 'é'\r\n"] {
            let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.as_bytes().to_vec(), little, big] {
                assert_eq!(decode_file(&bytes).unwrap(), "a = 'é'\r\n");
            }
        }
    }

    #[test]
    fn malformed_text_is_refused_with_its_cause() {
        assert!(decode_file(b"ok\ncaf\xe9").unwrap_err().message.starts_with("line 2 is not UTF-8"));
        assert!(decode_file(b"\xff\xfea\0b").unwrap_err().message.starts_with("it starts as UTF-16"));
        assert_eq!(to_utf8(&Bytes::from_static(b"\xef\xbb\xbfok\n\xe9")).unwrap(), &b"ok\n\xe9"[..]);
    }
}
