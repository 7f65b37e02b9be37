//! Differences between two messages, for people.

use std::time::Duration;

use serde::de::IgnoredAny;
use similar::TextDiff;

use crate::event::json;

const MAX_DIFF_BYTES: usize = 16 << 10;
/// How long the diff of a long text may take. After that, the rest is shown as replaced whole.
const TIMEOUT: Duration = Duration::from_millis(20);
/// Up to this many lines there is no timeout. They never take long, and their diff must not depend on how busy the
/// machine is.
const FEW_LINES: usize = 1000;

/// The hunks of a unified diff, without the two lines that name files.
pub fn unified(old: &str, new: &str) -> String {
    let mut config = TextDiff::configure();
    if old.bytes().chain(new.bytes()).filter(|byte| matches!(byte, b'\n' | b'\r')).count() > FEW_LINES {
        config.timeout(TIMEOUT);
    }
    let mut diff = config.diff_lines(old, new).unified_diff().context_radius(2).to_string();
    if diff.len() > MAX_DIFF_BYTES {
        diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES));
        diff.push_str("\n\\ The rest is left out\n");
    }
    diff
}

/// Two bodies as lines that differ if their bytes do: JSON with a value to a line, text as it is, the rest in hex.
pub fn bodies(old: &[u8], new: &[u8]) -> [String; 2] {
    let (Ok(old_text), Ok(new_text)) = (str::from_utf8(old), str::from_utf8(new)) else {
        return [old, new].map(|bytes| bytes.chunks(16).map(|line| hex::encode(line) + "\n").collect());
    };
    let texts = [old_text, new_text];
    match texts.map(|text| indented(text).unwrap_or_else(|| format!("{text}\n"))) {
        [old, new] if old == new && old_text != new_text => texts.map(|text| format!("{text:?}\n")),
        lines => lines,
    }
}

/// Only white space changes: parsing and printing would hide how numbers and escapes are spelt.
pub fn indented(text: &str) -> Option<String> {
    if !json::within_depth(text.as_bytes()) || serde_json::from_str::<IgnoredAny>(text).is_err() {
        return None;
    }
    let mut out = String::new();
    let mut depth = 0;
    let mut in_string = false;
    let mut escaped = false;
    let mut last = ' ';
    for c in text.chars() {
        if in_string {
            in_string = escaped || c != '"';
            escaped = !escaped && c == '\\';
        } else if c.is_ascii_whitespace() {
            continue;
        } else {
            let opened = matches!(last, '{' | '[');
            let closes = matches!(c, '}' | ']');
            depth = depth + usize::from(opened) - usize::from(closes);
            if opened != closes || last == ',' {
                out.push('\n');
                out.extend(std::iter::repeat_n("  ", depth));
            } else if last == ':' {
                out.push(' ');
            }
            in_string = c == '"';
            last = c;
        }
        out.push(c);
    }
    Some(out + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> String {
        let [old, new] = bodies(old.as_ref(), new.as_ref());
        unified(&old, &new)
    }

    #[test]
    fn json_is_indented_as_usual() {
        let value = serde_json::json!({"a": [], "b": [1, {"c": "{\\\",: ", "d": {}}], "e": null});
        assert_eq!(indented(&value.to_string()).unwrap(), format!("{value:#}\n"));
        assert_eq!(indented("{"), None);
    }

    #[test]
    fn every_difference_shows() {
        assert_eq!(
            between(r#"{"a":1.0}"#, r#"{"a":1.00}"#),
            "@@ -1,3 +1,3 @@\n {\n-  \"a\": 1.0\n+  \"a\": 1.00\n }\n"
        );
        assert_eq!(between("[1]", "[1]\n"), "@@ -1 +1 @@\n-\"[1]\"\n+\"[1]\\n\"\n");
        assert_eq!(between("a", b"a\xff"), "@@ -1 +1 @@\n-61\n+61ff\n");
        assert_eq!(between("same", "same"), "");
        assert!(between("", "é\n".repeat(50_000)).ends_with("left out\n"));
    }
}
