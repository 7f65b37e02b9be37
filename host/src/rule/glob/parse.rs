//! From a glob's text to its tokens.

use std::{iter::Peekable, str::Chars};

use super::{Class, Token};

pub fn tokens(glob: &str) -> Result<Vec<Token>, &'static str> {
    let mut tokens = Vec::new();
    let mut chars = glob.chars().peekable();
    // Whether the next character starts a segment, and whether each open brace did.
    let mut at_start = true;
    let mut open_braces = Vec::new();
    while let Some(c) = chars.next() {
        let starts_segment = std::mem::replace(&mut at_start, c == '/');
        tokens.push(match c {
            '*' if chars.next_if_eq(&'*').is_none() => Token::Star,
            '*' if starts_segment && chars.next_if_eq(&'/').is_some() => {
                at_start = true;
                Token::Directories
            }
            '*' => Token::Anything,
            '?' => Token::AnyChar,
            '[' => Token::Class(Box::new(class(&mut chars)?)),
            '{' => {
                at_start = starts_segment;
                open_braces.push(starts_segment);
                Token::Open
            }
            ',' if !open_braces.is_empty() => {
                at_start = open_braces.last() == Some(&true);
                Token::Or
            }
            '}' if open_braces.pop().is_some() => Token::Close,
            '\\' => Token::Char(chars.next().ok_or("ends in `\\`; write `\\\\` for a backslash")?),
            _ => Token::Char(c),
        });
    }
    if open_braces.is_empty() { Ok(tokens) } else { Err("has a `{` without `}`; write `\\{` for a brace") }
}

fn class(chars: &mut Peekable<Chars<'_>>) -> Result<Class, &'static str> {
    const UNCLOSED: &str = "has a `[` without `]`; write `\\[` for a bracket";
    let is_negated = chars.next_if(|&c| c == '!' || c == '^').is_some();
    let mut members = vec![chars.next().ok_or(UNCLOSED)?];
    while chars.next_if_eq(&']').is_none() {
        members.push(chars.next().ok_or(UNCLOSED)?);
    }
    let mut ranges = Vec::new();
    let mut rest = &members[..];
    while let [first, tail @ ..] = rest {
        let (last, after) = match tail {
            ['-', last, ..] if last < first => return Err("has a range that runs backwards"),
            ['-', last, after @ ..] => (last, after),
            _ => (first, tail),
        };
        ranges.push(*first..=*last);
        rest = after;
    }
    Ok(Class { is_negated, ranges: ranges.into() })
}
