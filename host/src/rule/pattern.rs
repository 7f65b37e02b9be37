//! Patterns: globs for keys, and the plain `*` of buckets and content types.
//!
//! Globs are translated here because globset's `?` and `[…]` match bytes, not characters.

use regex::{Regex, RegexBuilder};

use crate::api::Invalid;

/// Bounds both the compiled patterns of one field and their cache, since tenants write them.
const MAX_REGEX_BYTES: usize = 256 << 10;

/// Whether `text` fits `pattern`, in which `*` stands for any run of characters.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    between.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// One matcher for a list of globs, or `None` for an empty list. It runs in time linear in the key.
pub fn globs(field: &str, patterns: &[String]) -> Result<Option<Regex>, Invalid> {
    if patterns.is_empty() {
        return Ok(None);
    }
    let mut choices = Vec::new();
    for (index, pattern) in patterns.iter().enumerate() {
        choices.push(translate(pattern).map_err(|message| Invalid::new(format!("{field}[{index}]"), message))?);
    }
    RegexBuilder::new(&format!("(?s)^(?:{})$", choices.join("|")))
        .size_limit(MAX_REGEX_BYTES)
        .dfa_size_limit(MAX_REGEX_BYTES)
        .build()
        .map(Some)
        .map_err(|_| Invalid::new(field, "the patterns are too complex; use fewer wildcards"))
}

fn translate(glob: &str) -> Result<String, &'static str> {
    let mut regex = String::new();
    let mut chars = glob.chars().peekable();
    // Whether the next character starts a segment, and whether each open brace did.
    let mut at_start = true;
    let mut open_braces = Vec::new();
    while let Some(c) = chars.next() {
        let starts_segment = std::mem::replace(&mut at_start, c == '/');
        match c {
            '*' if chars.next_if_eq(&'*').is_none() => regex.push_str("[^/]*"),
            // A whole `**/` segment also stands for no directory at all.
            '*' if starts_segment && chars.next_if_eq(&'/').is_some() => {
                at_start = true;
                regex.push_str("(?:.*/)?");
            }
            '*' => regex.push_str(".*"),
            '?' => regex.push_str("[^/]"),
            '[' => regex.push_str(&class(&mut chars)?),
            '{' => {
                at_start = starts_segment;
                open_braces.push(starts_segment);
                regex.push_str("(?:");
            }
            ',' if !open_braces.is_empty() => {
                at_start = open_braces.last() == Some(&true);
                regex.push('|');
            }
            '}' if open_braces.pop().is_some() => regex.push(')'),
            '\\' => regex.push_str(&literal(chars.next().ok_or("ends in `\\`; write `\\\\` for a backslash")?)),
            _ => regex.push_str(&literal(c)),
        }
    }
    if open_braces.is_empty() { Ok(regex) } else { Err("has a `{` without `}`; write `\\{` for a brace") }
}

fn class(chars: &mut std::iter::Peekable<std::str::Chars<'_>>) -> Result<String, &'static str> {
    const UNCLOSED: &str = "has a `[` without `]`; write `\\[` for a bracket";
    let negated = chars.next_if(|&c| c == '!' || c == '^').is_some();
    let mut members = vec![chars.next().ok_or(UNCLOSED)?];
    while chars.next_if_eq(&']').is_none() {
        members.push(chars.next().ok_or(UNCLOSED)?);
    }
    let mut regex = String::from(if negated { "[^/" } else { "[" });
    let mut rest = &members[..];
    while let [first, tail @ ..] = rest {
        regex.push_str(&literal(*first));
        rest = match tail {
            ['-', last, ..] if last < first => return Err("has a range that runs backwards"),
            ['-', last, after @ ..] => {
                regex.push('-');
                regex.push_str(&literal(*last));
                after
            }
            _ => tail,
        };
    }
    Ok(regex + "]")
}

fn literal(c: char) -> String {
    regex::escape(c.encode_utf8(&mut [0; 4]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_run() {
        for (pattern, text, expected) in [
            ("*", "", true),
            ("logs-*", "logs-1", true),
            ("a*a", "a", false),
            ("a*b*c", "a-c-b-c", true),
            ("a*b*c", "a-c", false),
            ("logs", "logs-1", false),
        ] {
            assert_eq!(wildcard(pattern, text), expected, "{pattern} on {text}");
        }
    }

    #[test]
    fn globs_follow_path_segments_and_count_characters() {
        for (glob, key, expected) in [
            ("*.jpg", "a.jpg", true),
            ("*.jpg", "d/a.jpg", false),
            ("**/*.jpg", "a.jpg", true),
            ("**/*.jpg", "d/e/a.jpg", true),
            ("d/**", "d/e/line\nbreak", true),
            ("d/**/x", "d/x", true),
            ("d/**/**/x", "d/x", true),
            ("{**/*.jpg,**/*.png}", "a.jpg", true),
            ("{**/*.jpg,**/*.png}", "a.png", true),
            ("d{x,**/e}", "de", false),
            ("a?c", "aéc", true),
            ("a?c", "a/c", false),
            ("*.{jpg,png}", "a.png", true),
            ("[a-cé]1", "é1", true),
            ("[!a-c]1", "b1", false),
            (r"\[a\].(x)", "[a].(x)", true),
        ] {
            let regex = globs("glob", &[glob.to_owned()]).unwrap().unwrap();
            assert_eq!(regex.is_match(key), expected, "{glob} on {key}");
        }
    }

    #[test]
    fn a_broken_glob_is_refused_with_its_place() {
        for broken in ["[ab", "{a,b", "a\\", "[z-a]"] {
            assert_eq!(globs("glob", &["ok".to_owned(), broken.to_owned()]).unwrap_err().field, "glob[1]");
        }
    }
}
