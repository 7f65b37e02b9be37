//! Follows every way through a glob at once, as the set of the key's positions that its tokens so far can reach.
//!
//! A set has one bit for each position. Position `n` lies before the key's character `n`, and the last is its end.

use std::{borrow::Cow, cell::OnceCell, ops::RangeInclusive};

use super::{Class, Token};

const BITS: usize = u64::BITS as usize;

/// A key, with the tables that all globs share.
pub struct KeyText<'a> {
    text: Cow<'a, str>,
    tables: OnceCell<Tables>,
}

struct Tables {
    length: usize,
    /// The length of a set.
    words: usize,
    /// The key's distinct characters, ascending.
    alphabet: Vec<char>,
    /// Set `n` has the positions of the first `n` characters of the alphabet. So any range is the difference of two.
    below: Vec<u64>,
    slashes: Vec<u64>,
    others: Vec<u64>,
}

/// A choice whose `}` has yet to come.
struct Choice {
    before: Vec<u64>,
    after: Vec<u64>,
}

impl<'a> KeyText<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), tables: OnceCell::new() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether the tokens match the key without its first `head` and its last `tail` characters.
    pub(super) fn spans(&self, tokens: &[Token], head: usize, tail: usize) -> bool {
        let tables = self.tables.get_or_init(|| Tables::new(&self.text));
        let mut reached = vec![0; tables.words];
        let mut members = Vec::new();
        let mut choices = Vec::new();
        reached[head / BITS] = 1 << (head % BITS);
        for token in tokens {
            tables.follow(token, &mut reached, &mut members, &mut choices);
            if choices.is_empty() && reached.iter().all(|word| *word == 0) {
                return false;
            }
        }
        let end = tables.length - tail;
        reached[end / BITS] >> (end % BITS) & 1 == 1
    }
}

impl Tables {
    fn new(key: &str) -> Self {
        let mut alphabet: Vec<_> = key.chars().collect();
        let length = alphabet.len();
        let words = length / BITS + 1;
        alphabet.sort_unstable();
        alphabet.dedup();

        let mut below = vec![0; (alphabet.len() + 1) * words];
        let mut slashes = vec![0; words];
        let mut others = vec![0; words];
        for (position, c) in key.chars().enumerate() {
            let bit = 1 << (position % BITS);
            below[alphabet.partition_point(|known| *known <= c) * words + position / BITS] |= bit;
            (if c == '/' { &mut slashes } else { &mut others })[position / BITS] |= bit;
        }
        for index in words..below.len() {
            below[index] |= below[index - words];
        }
        Self { length, words, alphabet, below, slashes, others }
    }

    /// The positions of the characters in `range`.
    fn positions(&self, range: &RangeInclusive<char>) -> impl Iterator<Item = u64> + use<'_> {
        let set = |count: usize| &self.below[count * self.words..][..self.words];
        let before = set(self.alphabet.partition_point(|c| c < range.start()));
        let through = set(self.alphabet.partition_point(|c| c <= range.end()));
        through.iter().zip(before).map(|(through, before)| through ^ before)
    }

    fn follow(&self, token: &Token, reached: &mut [u64], members: &mut Vec<u64>, choices: &mut Vec<Choice>) {
        match token {
            Token::Char(c) => step(reached, self.positions(&(*c..=*c))),
            Token::AnyChar => step(reached, self.others.iter().copied()),
            Token::Class(class) => {
                self.members(class, members);
                step(reached, members.iter().copied());
            }
            Token::Star => run_over(reached, &self.others),
            Token::Anything => fill_upwards(reached),
            Token::Directories => {
                reached.clone_into(members);
                fill_upwards(reached);
                step(reached, self.slashes.iter().copied());
                unite(reached, members.iter().copied());
            }
            Token::Open => choices.push(Choice { before: reached.to_vec(), after: vec![0; self.words] }),
            Token::Or => {
                if let Some(Choice { before, after }) = choices.last_mut() {
                    unite(after, reached.iter().copied());
                    reached.copy_from_slice(before);
                }
            }
            Token::Close => choices.pop().into_iter().for_each(|choice| unite(reached, choice.after.into_iter())),
        }
    }

    fn members(&self, class: &Class, members: &mut Vec<u64>) {
        members.clear();
        members.resize(self.words, 0);
        class.ranges.iter().for_each(|range| unite(members, self.positions(range)));
        if class.is_negated {
            members.iter_mut().zip(&self.others).for_each(|(member, other)| *member = other & !*member);
        }
    }
}

fn unite(set: &mut [u64], more: impl Iterator<Item = u64>) {
    set.iter_mut().zip(more).for_each(|(word, more)| *word |= more);
}

/// Moves past one character, where that is among the `allowed`.
fn step(reached: &mut [u64], allowed: impl Iterator<Item = u64>) {
    let mut carry = 0;
    for (word, allowed) in reached.iter_mut().zip(allowed) {
        let moving = *word & allowed;
        *word = moving << 1 | carry;
        carry = moving >> (BITS - 1);
    }
}

/// Moves past any number of `allowed` characters. The carry of an addition runs to the end of each run of them.
fn run_over(reached: &mut [u64], allowed: &[u64]) {
    let mut carry = 0;
    for (word, allowed) in reached.iter_mut().zip(allowed) {
        let sum = u128::from(*word & allowed) + u128::from(*allowed) + carry;
        carry = sum >> BITS;
        *word |= sum as u64 ^ allowed;
    }
}

/// Moves past anything.
fn fill_upwards(reached: &mut [u64]) {
    let mut words = reached.iter_mut().skip_while(|word| **word == 0);
    if let Some(lowest) = words.next() {
        *lowest |= lowest.wrapping_neg();
    }
    words.for_each(|word| *word = u64::MAX);
}
