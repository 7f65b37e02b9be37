//! Finds the rules that can match an event without looking at the others: by bucket, and then by prefix.

use std::{collections::HashMap, sync::Arc};

use super::Rule;

/// A few rules are quicker to check one by one.
const INDEXED_FROM: usize = 16;

/// The rules of one bucket, or those with a pattern.
#[derive(Debug, Default)]
struct Group {
    rules: Vec<Arc<Rule>>,
    prefixes: Option<Box<Prefixes>>,
}

/// Places in a group's `rules`. A rule that any key may match is under the empty prefix.
#[derive(Debug, Default)]
struct Prefixes {
    places: HashMap<String, Vec<usize>>,
    /// Of the prefixes, ascending.
    lengths: Vec<usize>,
}

impl Prefixes {
    fn new(rules: &[Arc<Rule>]) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        let any = [String::new()];
        for (place, spec) in rules.iter().map(|rule| rule.spec()).enumerate() {
            for prefix in if spec.ignore_case || spec.prefix.is_empty() { &any } else { &*spec.prefix } {
                places.entry(prefix.clone()).or_default().push(place);
            }
        }
        let lengths = std::collections::BTreeSet::from_iter(places.keys().map(String::len));
        Self { lengths: lengths.into_iter().collect(), places }
    }

    fn places(&self, key: &str) -> Vec<usize> {
        let starts =
            self.lengths.iter().take_while(|length| **length <= key.len()).filter_map(|length| key.get(..*length));
        let mut places: Vec<_> = starts.filter_map(|start| self.places.get(start)).flatten().copied().collect();
        places.sort_unstable();
        places.dedup();
        places
    }
}

impl Group {
    fn candidates(&self, key: &str) -> impl Iterator<Item = &Arc<Rule>> + use<'_> {
        let (all, some) = match &self.prefixes {
            None => (&self.rules[..], Vec::new()),
            Some(prefixes) => (&[][..], prefixes.places(key)),
        };
        all.iter().chain(some.into_iter().map(|place| &self.rules[place]))
    }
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
            group.prefixes = (group.rules.len() >= INDEXED_FROM).then(|| Box::new(Prefixes::new(&group.rules)));
        }
        index
    }

    /// Enabled rules that name `bucket`, then those with a pattern, each in the order given to [`Self::new`]. All that
    /// can match the key are among them.
    pub fn candidates(&self, bucket: &str, key: &str) -> impl Iterator<Item = &Arc<Rule>> {
        self.by_bucket.get(bucket).into_iter().chain([&self.patterns]).flat_map(move |group| group.candidates(key))
    }
}
