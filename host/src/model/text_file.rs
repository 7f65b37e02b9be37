//! The bytes of a file that a person saved, as text, JSON or TOML.

use bytes::Bytes;
use serde_json::Value;

use super::{Invalid, gzip};

const MAX_INFLATED_BYTES: usize = 64 << 20;

/// Takes UTF-8, and the UTF-16 that Windows PowerShell writes, gzipped or not. A byte-order mark is dropped.
pub fn text(bytes: &[u8]) -> Result<String, Invalid> {
    let bytes = match gzip::is_gzip(bytes) {
        true => gzip::inflate(bytes, MAX_INFLATED_BYTES).map_err(|error| Invalid::whole(error.to_string()))?,
        false => bytes.to_vec(),
    };
    utf8(&unmarked(&bytes.into())?).map(str::to_owned)
}

/// Without a byte-order mark, and no longer UTF-16. Other bytes are neither copied nor checked.
pub fn unmarked(bytes: &Bytes) -> Result<Bytes, Invalid> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (units, odd) = rest.as_chunks();
        let text = char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<String, _>>();
        let text = text.ok().filter(|_| odd.is_empty());
        text.map(Bytes::from).ok_or_else(|| Invalid::whole("it starts as UTF-16 but is not; save it as UTF-8"))
    };
    match &bytes[..] {
        [0xff, 0xfe, rest @ ..] | rest @ [1..0x80, 0, ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] | rest @ [0, 1..0x80, 0, ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, ..] => Ok(bytes.slice(3..)),
        _ => Ok(bytes.clone()),
    }
}

pub fn utf8(bytes: &[u8]) -> Result<&str, Invalid> {
    str::from_utf8(bytes).map_err(|error| {
        Invalid::whole(format!("line {} is not UTF-8; save the file as UTF-8", line_at(bytes, error.valid_up_to())))
    })
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count() + 1
}

pub fn json(bytes: &[u8]) -> Result<Value, Invalid> {
    serde_json::from_str(&text(bytes)?).map_err(|error| Invalid::whole(format!("it is not JSON: {error}")))
}

/// An error gives the line's number but not its text, which may be a secret.
pub fn toml(bytes: &[u8]) -> Result<Value, Invalid> {
    let text = text(bytes)?;
    toml::from_str(&text).map_err(|error| {
        let line = line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
        Invalid::whole(format!("it is not TOML: line {line}: {}", error.message()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_windows_saves_is_read() {
        let utf16: Vec<u8> = "\u{feff}{\"a\":\"é\"}\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(json(&utf16).unwrap()["a"], "é");
        assert_eq!(toml("\u{feff}a = 'é'\r\n".as_bytes()).unwrap()["a"], "é");
        assert!(text(b"ok\ncaf\xe9").unwrap_err().message.starts_with("line 2 is not UTF-8"));
    }
}
