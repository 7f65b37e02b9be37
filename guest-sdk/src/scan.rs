//! Walks JSON text without building anything.
//!
//! The host has validated the text, so this only finds where values start and end. On other text it
//! gives meaningless answers, but it always ends and never panics.

use std::{borrow::Cow, fmt};

use serde::{Deserializer, de::Visitor};

pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// Steps into the next value if it starts with `bracket`, and over it otherwise.
    pub fn enter(&mut self, bracket: u8) -> bool {
        let found = self.peek() == Some(bracket);
        if found {
            self.at += 1;
        } else {
            self.value();
        }
        found
    }

    /// Whether the array or object has more. If not, steps out of it.
    #[inline]
    pub fn more(&mut self) -> bool {
        let next = self.peek();
        if matches!(next, Some(b',' | b']' | b'}')) {
            self.at += 1;
        }
        !matches!(next, None | Some(b']' | b'}'))
    }

    /// The name of the object's next member. The caller must then take its value.
    pub fn member(&mut self) -> Option<Cow<'a, str>> {
        if !self.more() {
            return None;
        }
        self.peek();
        let start = self.at;
        let (end, escaped) = string_end(self.text.as_bytes(), start + 1);
        self.at = end;
        self.peek();
        self.at += 1;
        if escaped { string(self.text.get(start..end)?) } else { self.text.get(start + 1..end - 1).map(Cow::Borrowed) }
    }

    /// Steps over the next value and returns its text.
    pub fn value(&mut self) -> &'a str {
        let bytes = self.text.as_bytes();
        let first = self.peek();
        let start = self.at;
        self.at = match first {
            Some(b'"') => string_end(bytes, start + 1).0,
            Some(b'{' | b'[') => container_end(bytes, start + 1),
            _ => scalar_end(bytes, start + 1),
        };
        self.text.get(start..self.at).unwrap_or_default()
    }

    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.as_bytes().get(self.at)?;
            if byte > b' ' {
                return Some(byte);
            }
            self.at += 1;
        }
    }
}

fn scalar_end(bytes: &[u8], mut at: usize) -> usize {
    while !matches!(bytes.get(at), None | Some(b',' | b']' | b'}' | ..=b' ')) {
        at += 1;
    }
    at
}

fn container_end(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 1_usize;
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => at = string_end(bytes, at).0,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => break,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    at
}

/// The offset after the closing quote, and whether there was an escape before it.
#[inline(always)]
fn string_end(bytes: &[u8], mut at: usize) -> (usize, bool) {
    let mut escaped = false;
    loop {
        // Most of an event is inside strings, so look at eight bytes at once.
        while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let word = u64::from_le_bytes(*word);
            let found = lowest_match(word, b'"') | lowest_match(word, b'\\');
            if found != 0 {
                at += found.trailing_zeros() as usize / 8;
                break;
            }
            at += 8;
        }
        match bytes.get(at) {
            Some(b'"') | None => return (at + 1, escaped),
            Some(b'\\') => (at, escaped) = (at + 2, true),
            Some(_) => at += 1,
        }
    }
}

/// Zero if `word` lacks `byte`. Otherwise the lowest set bit lies in the first byte that matches.
#[inline(always)]
fn lowest_match(word: u64, byte: u8) -> u64 {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let zeroed = word ^ (ONES * u64::from(byte));
    zeroed.wrapping_sub(ONES) & !zeroed & (ONES << 7)
}

/// What the text of a value says, if it is a string. Borrows unless there are escapes.
pub(crate) fn string(value: &str) -> Option<Cow<'_, str>> {
    let inner = value.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(Cow::Borrowed(inner));
    }
    // Read as bytes, since serde_json refuses half a surrogate pair in a string.
    let mut parser = serde_json::Deserializer::from_str(value);
    parser.deserialize_bytes(Lossy).ok().map(Cow::Owned)
}

/// Reuses the bytes if they are UTF-8, and replaces what is not.
pub(crate) fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into())
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(lossy(bytes.to_vec()))
    }
}
