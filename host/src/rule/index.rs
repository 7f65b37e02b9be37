//! Finds the rules that can match a bucket without looking at the others.

use std::{collections::HashMap, sync::Arc};

use super::Rule;

#[derive(Debug, Default)]
pub struct RuleIndex {
    by_bucket: HashMap<String, Vec<Arc<Rule>>>,
    patterns: Vec<Arc<Rule>>,
}

impl RuleIndex {
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a Arc<Rule>>) -> Self {
        let mut index = Self::default();
        for rule in rules.into_iter().filter(|rule| rule.spec().enabled) {
            let bucket = &rule.spec().bucket;
            let list = if bucket.contains('*') {
                &mut index.patterns
            } else {
                index.by_bucket.entry(bucket.clone()).or_default()
            };
            list.push(Arc::clone(rule));
        }
        index
    }

    /// The enabled rules that name `bucket`, then those with a pattern, each in the order given to [`Self::new`].
    pub fn candidates(&self, bucket: &str) -> impl Iterator<Item = &Arc<Rule>> {
        self.by_bucket.get(bucket).into_iter().flatten().chain(&self.patterns)
    }
}
