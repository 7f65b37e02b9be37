//! Blanks our own secrets out of what another server has said.

use std::fmt;

use percent_encoding::percent_decode_str;

const BLANK: &str = "[secret]";
/// A server may quote only a part of a secret, or its answer may be cut within one. So any run of this many of a
/// secret's bytes is blanked.
const RUN_BYTES: usize = 8;

#[derive(Default)]
pub struct Redactor(Vec<String>);

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Redactor {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let spellings = secrets.into_iter().flat_map(|secret| {
            // The scheme before a token is no secret, and is often what an error is about.
            let secret =
                ["Bearer ", "Basic "].iter().fold(secret.trim(), |rest, scheme| rest.trim_start_matches(scheme));
            [secret.to_owned(), percent_decode_str(secret).decode_utf8_lossy().into_owned()]
        });
        let mut spellings: Vec<_> = spellings.filter(|secret| secret.chars().any(char::is_alphanumeric)).collect();
        spellings.dedup();
        Self(spellings)
    }

    pub fn blank(&self, text: &str) -> String {
        let mut is_secret = vec![false; text.len()];
        let mut runs = foldhash::HashSet::from_iter(text.as_bytes().windows(RUN_BYTES));
        let quoted: foldhash::HashSet<_> = self
            .0
            .iter()
            .flat_map(|secret| secret.as_bytes().windows(RUN_BYTES))
            .filter(|run| runs.remove(run))
            .collect();
        for (at, _) in text.as_bytes().windows(RUN_BYTES).enumerate().filter(|(_, run)| quoted.contains(run)) {
            is_secret[at..at + RUN_BYTES].fill(true);
        }
        // A short secret counts only as a word of its own, or it would be found within ordinary words.
        for (at, secret) in
            self.0.iter().filter(|secret| secret.len() < RUN_BYTES).flat_map(|secret| text.match_indices(secret))
        {
            let is_word = |c: char| c.is_alphanumeric();
            let goes_on_before = text[..at].ends_with(is_word) && secret.starts_with(is_word);
            if !goes_on_before && !text[at + secret.len()..].starts_with(is_word) {
                is_secret[at..at + secret.len()].fill(true);
            }
        }

        let mut blanked = String::new();
        let mut was_secret = false;
        for (at, c) in text.char_indices() {
            let is_hidden = is_secret[at..at + c.len_utf8()].contains(&true);
            match (std::mem::replace(&mut was_secret, is_hidden), is_hidden) {
                (_, false) => blanked.push(c),
                (false, true) => blanked.push_str(BLANK),
                (true, true) => {}
            }
        }
        blanked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_blanked_whole_in_part_and_decoded() {
        let redactor =
            Redactor::new(["/hooks/T0123/s%C3%A9cret-path", "Bearer tok-1234567890", "pw", "/"].map(str::to_owned));
        for (said, shown) in [
            ("Cannot POST /hooks/T0123/s%C3%A9cret-path.", "Cannot POST [secret]."),
            ("no route /hooks/T0123/sécret-path", "no route [secret]"),
            ("bad Bearer tok-12345…", "bad Bearer [secret]…"),
            ("password 'pw' is wrong / upward", "password '[secret]' is wrong / upward"),
        ] {
            assert_eq!(redactor.blank(said), shown);
        }
    }
}
