//! Finds the rules that can match an event without looking at the others: by bucket, and then by the key's text.
//!
//! Most rules can match only a key that has some piece of text in it. One automaton for each bucket finds all of these
//! needles in one pass over the key.

use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::HashMap;

use super::{Rule, Subject, glob::Clue, subject::fold};

/// A few rules are quicker to check one by one.
const INDEXED_FROM: usize = 16;
/// Bounds the automaton, and how many needles can end at one place in a key.
const MAX_NEEDLE_BYTES: usize = 24;

/// The rules of one bucket, or those with a pattern.
#[derive(Debug, Default)]
struct Group {
    rules: Vec<Arc<Rule>>,
    needles: Option<Box<Needles>>,
}

/// The numbers are indexes into a group's `rules`. Needles are in lower case, to also serve rules that ignore case.
#[derive(Debug)]
struct Needles {
    automaton: AhoCorasick,
    by_needle: Vec<Vec<usize>>,
    /// The rules that any key may match.
    always: Vec<usize>,
}

/// A rule's conditions on the key, each with its items, each with its clues.
type Conditions = [Vec<Vec<Clue>>; 3];

impl Needles {
    fn new(rules: &[Arc<Rule>]) -> Option<Self> {
        let all: Vec<Conditions> =
            rules.iter().map(|rule| rule.clues().map(|items| items.into_iter().map(shorten).collect())).collect();
        let mut counts = HashMap::<&str, usize>::default();
        all.iter().flatten().flatten().flatten().flatten().for_each(|needle| *counts.entry(needle).or_default() += 1);

        let mut places = HashMap::<&str, Vec<usize>>::default();
        let mut always = Vec::new();
        for (place, conditions) in all.iter().enumerate() {
            match rarest(conditions, &counts) {
                Some(needles) => needles.into_iter().for_each(|needle| places.entry(needle).or_default().push(place)),
                None => always.push(place),
            }
        }
        let (needles, by_needle): (Vec<_>, Vec<_>) = places.into_iter().unzip();
        let mut builder = AhoCorasick::builder();
        builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::ContiguousNFA)).dense_depth(1);
        Some(Self { automaton: builder.build(needles).ok()?, by_needle, always })
    }

    fn places(&self, subject: &Subject<'_>) -> Vec<usize> {
        let key = subject.key(!subject.event.key().is_ascii()).as_str();
        let found: foldhash::HashSet<_> =
            self.automaton.find_overlapping_iter(key).map(|found| found.pattern()).collect();
        let places = found.into_iter().flat_map(|needle| &self.by_needle[needle.as_usize()]);
        let mut places: Vec<_> = places.chain(&self.always).copied().collect();
        places.sort_unstable();
        places.dedup();
        places
    }
}

/// Turns texts into needles. Rules differ at the start of their texts or at the end, so a long one gives two clues.
fn shorten(clues: Vec<Clue>) -> Vec<Clue> {
    let start = |text: &String| text[..text.floor_char_boundary(MAX_NEEDLE_BYTES)].to_owned();
    let end = |text: &String| text[text.ceil_char_boundary(text.len().saturating_sub(MAX_NEEDLE_BYTES))..].to_owned();
    let mut shortened = Vec::new();
    for clue in clues.iter().filter(|clue| clue.iter().all(|text| !text.is_empty())) {
        let folded: Clue = clue.iter().map(|text| fold(text)).collect();
        shortened.extend([folded.iter().map(start).collect(), folded.iter().map(end).collect()]);
        shortened.dedup();
    }
    shortened
}

/// The needles that stand for a rule: those that the fewest other rules have, and among these the longest.
fn rarest<'a>(conditions: &'a Conditions, counts: &HashMap<&str, usize>) -> Option<Vec<&'a str>> {
    let rank = |needle: &str| (counts[needle], MAX_NEEDLE_BYTES - needle.len());
    let best = |clues: &'a Vec<Clue>| clues.iter().min_by_key(|clue| clue.iter().map(|needle| rank(needle)).max());
    let of_condition = |items: &'a Vec<Vec<Clue>>| {
        let clues: Vec<_> = items.iter().map(best).collect::<Option<_>>()?;
        Some(clues.into_iter().flatten().map(String::as_str).collect::<Vec<_>>())
    };
    let choices = conditions.iter().filter(|items| !items.is_empty()).filter_map(of_condition);
    choices.min_by_key(|needles| needles.iter().map(|needle| rank(needle)).max())
}

#[derive(Debug, Default)]
pub struct RuleIndex {
    by_bucket: HashMap<String, Group>,
    patterns: Group,
}

impl RuleIndex {
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a Arc<Rule>>) -> Self {
        let mut index = Self::default();
        for rule in rules.into_iter().filter(|rule| rule.spec().enabled) {
            let bucket = &rule.spec().bucket;
            let group = if bucket.contains('*') {
                &mut index.patterns
            } else {
                index.by_bucket.entry(bucket.clone()).or_default()
            };
            group.rules.push(Arc::clone(rule));
        }
        for group in index.by_bucket.values_mut().chain([&mut index.patterns]) {
            if group.rules.len() >= INDEXED_FROM {
                group.needles = Needles::new(&group.rules).map(Box::new);
            }
        }
        index
    }

    /// Enabled rules that name the event's bucket, then those with a pattern, each in the order given to
    /// [`Self::new`]. All that can match are among them.
    pub fn candidates(&self, subject: &Subject<'_>) -> Vec<&Arc<Rule>> {
        if subject.is_filtered() {
            // Some rules are checked against the filtered event, whose key and bucket may differ.
            return self.by_bucket.values().chain([&self.patterns]).flat_map(|group| &group.rules).collect();
        }
        let mut candidates = Vec::new();
        for Group { rules, needles } in self.by_bucket.get(subject.event.bucket()).into_iter().chain([&self.patterns]) {
            match needles {
                Some(needles) => candidates.extend(needles.places(subject).into_iter().map(|place| &rules[place])),
                None => candidates.extend(rules),
            }
        }
        candidates
    }
}
