//! Globs for keys.
//!
//! Tenants write them, so a match must have a cost that is known when the rule is saved. It takes one step for each
//! character of the glob and each 64 characters of the key, and keeps no cache. A regex gives no such bound, and
//! globset's `?` and `[…]` match bytes, not characters.

mod parse;
mod positions;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

pub use self::positions::KeyText;
use crate::api::Invalid;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Token {
    Char(char),
    /// `?`
    AnyChar,
    /// `[…]`
    Class(Box<Class>),
    /// `*`
    Star,
    /// `**`
    Anything,
    /// A whole `**/` segment, which also stands for no directory at all.
    Directories,
    /// The `{`, `,` and `}` of a choice.
    Open,
    Or,
    Close,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Class {
    is_negated: bool,
    ranges: Box<[RangeInclusive<char>]>,
}

/// The text at both ends is kept apart, since comparing it settles most matches.
#[derive(Debug)]
pub struct Glob {
    head: Box<str>,
    middle: Box<[Token]>,
    tail: Box<str>,
}

/// Texts of which every matching key has at least one.
pub type Clue = Vec<String>;

impl Glob {
    pub fn parse_all(field: &str, patterns: &[String]) -> Result<Box<[Self]>, Invalid> {
        let parse = |(index, pattern): (usize, &String)| {
            Self::parse(pattern).map_err(|message| Invalid::new(format!("{field}[{index}]"), message))
        };
        patterns.iter().enumerate().map(parse).collect()
    }

    fn parse(pattern: &str) -> Result<Self, &'static str> {
        let tokens = parse::tokens(pattern)?;
        let is_char = |token: &&Token| token.char().is_some();
        let (head, rest) = tokens.split_at(tokens.iter().take_while(is_char).count());
        let (middle, tail) = rest.split_at(rest.len() - rest.iter().rev().take_while(is_char).count());
        let text = |tokens: &[Token]| tokens.iter().filter_map(Token::char).collect();
        Ok(Self { head: text(head), middle: middle.into(), tail: text(tail) })
    }

    pub fn is_match(&self, key: &KeyText<'_>) -> bool {
        let between = key.as_str().strip_prefix(&*self.head).and_then(|rest| rest.strip_suffix(&*self.tail));
        between.is_some_and(|between| match *self.middle {
            [] => between.is_empty(),
            [Token::Star] => !between.contains('/'),
            [Token::Anything] | [Token::Directories, Token::Star] => true,
            _ => key.spans(&self.middle, self.head.chars().count(), self.tail.chars().count()),
        })
    }

    /// Each run of plain text outside braces is a clue, and so is each choice between plain texts.
    pub fn clues(&self) -> Vec<Clue> {
        let mut clues = vec![vec![self.head.to_string()], vec![self.tail.to_string()]];
        let mut texts = vec![String::new()];
        let mut is_plain = true;
        let mut depth = 0;
        for token in &self.middle {
            match token {
                Token::Char(c) => texts.last_mut().into_iter().for_each(|text| text.push(*c)),
                Token::Or => texts.push(String::new()),
                _ => {
                    let was_inside = depth > 0;
                    depth = depth + usize::from(*token == Token::Open) - usize::from(*token == Token::Close);
                    if was_inside && depth > 0 {
                        is_plain = false;
                        continue;
                    }
                    let ended = std::mem::replace(&mut texts, vec![String::new()]);
                    clues.extend(std::mem::replace(&mut is_plain, true).then_some(ended));
                }
            }
        }
        clues
    }
}

impl Token {
    fn char(&self) -> Option<char> {
        if let Self::Char(c) = self { Some(*c) } else { None }
    }
}
