//! Turns text from outside into something safe to show.

use std::error::Error;

/// At most about `max_bytes` of `text`, with control characters escaped so that it cannot drive a terminal or forge a
/// log line.
pub fn printable(text: &str, max_bytes: usize) -> String {
    let mut out = String::with_capacity(text.len().min(max_bytes));
    for c in text.chars() {
        if out.len() >= max_bytes {
            out.push('…');
            break;
        }
        if c.is_control() {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// An error and its sources on one line. Libraries often keep the useful part in a source.
pub fn causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_long_text_is_cut() {
        assert_eq!(printable("é\n\x1b[2J", 100), "é\\n\\u{1b}[2J");
        assert_eq!(printable("ééé", 3), "éé…");
    }
}
