//! Checks a rule's settings, and brings them into their normal form.

use serde_json::Value;
use strum::VariantArray;

use crate::{
    api::{Condition, Invalid, List, RuleSpec, SizeRange, from_json},
    event::names,
};

const MAX_ITEMS: usize = 100;
const MAX_ITEM_BYTES: usize = 1024;

impl RuleSpec {
    /// Reads a rule and brings it into its normal form. The names that it refers to are checked by the caller.
    pub fn parse(json: Value) -> Result<Self, Invalid> {
        from_json::<Self>(json)?.normalized()
    }

    pub fn normalized(mut self) -> Result<Self, Invalid> {
        self.check()?;
        self.events = normal_events(&self.events)?;
        Ok(self)
    }

    /// Whether the rule is enabled, and takes the events of this source.
    pub fn hears(&self, source: &str) -> bool {
        self.enabled && (self.source.is_empty() || self.source.iter().any(|name| name == source))
    }

    /// Whether the rule has this condition at all.
    pub fn has(&self, condition: Condition) -> bool {
        match condition {
            Condition::Bucket => true,
            Condition::Size => self.size.is_some_and(|range| range.min.or(range.max).is_some()),
            Condition::Metadata => !self.metadata.is_empty(),
            Condition::Tags => !self.tags.is_empty(),
            _ => self.lists(condition).iter().any(|list| !list.is_empty()),
        }
    }

    /// The items of all its conditions but `events`, which has only known names.
    pub(super) fn patterns(&self) -> impl Iterator<Item = &String> {
        let conditions = Condition::VARIANTS.iter().filter(|condition| **condition != Condition::Events);
        let items = conditions.flat_map(|condition| self.lists(*condition)).flat_map(|list| list.iter());
        items
            .chain(self.metadata.keys())
            .chain(self.tags.keys())
            .chain(self.bucket.contains('*').then_some(&self.bucket))
    }

    /// The lists of text that a condition consists of.
    fn lists(&self, condition: Condition) -> Vec<&List> {
        match condition {
            Condition::Bucket | Condition::Size => Vec::new(),
            Condition::Source => vec![&self.source],
            Condition::Events => vec![&self.events],
            Condition::Prefix => vec![&self.prefix],
            Condition::Suffix => vec![&self.suffix],
            Condition::Glob => vec![&self.glob],
            Condition::Exclude => vec![&self.exclude],
            Condition::ContentType => vec![&self.content_type],
            Condition::Metadata => self.metadata.values().collect(),
            Condition::Tags => self.tags.values().collect(),
        }
    }

    fn check(&self) -> Result<(), Invalid> {
        let stray = |c: char| c == '/' || c.is_whitespace() || c.is_control();
        if !(1..=255).contains(&self.bucket.len()) || self.bucket.contains(stray) {
            let message = "must be a bucket's name or a pattern with `*`; the start of a key belongs in `prefix`";
            return Err(Invalid::new("bucket", message));
        }
        if let Some(SizeRange { min: Some(min), max: Some(max) }) = self.size
            && min > max
        {
            return Err(Invalid::new("size", format!("min ({min}) is above max ({max}), so nothing could match")));
        }
        for (condition, by_name) in [(Condition::Metadata, &self.metadata), (Condition::Tags, &self.tags)] {
            if by_name.len() > MAX_ITEMS || by_name.keys().any(|name| name.len() > MAX_ITEM_BYTES) {
                return Err(too_long(condition));
            }
        }
        for &condition in Condition::VARIANTS {
            let is_too_long =
                |list: &&List| list.len() > MAX_ITEMS || list.iter().any(|item| item.len() > MAX_ITEM_BYTES);
            if self.lists(condition).iter().any(is_too_long) {
                return Err(too_long(condition));
            }
        }
        Ok(())
    }
}

fn too_long(condition: Condition) -> Invalid {
    Invalid::new(condition.to_string(), format!("takes at most {MAX_ITEMS} items of at most {MAX_ITEM_BYTES} bytes"))
}

fn normal_events(given: &[String]) -> Result<List, Invalid> {
    let default = ["put".to_owned(), "delete".to_owned()];
    let mut events: Vec<String> = Vec::new();
    for (index, text) in if given.is_empty() { &default } else { given }.iter().enumerate() {
        for name in names::for_rule(text).map_err(|error| error.under(format_args!("events[{index}]")))? {
            if !events.iter().any(|seen| seen == name) {
                events.push((*name).to_owned());
            }
        }
    }
    Ok(List(events))
}
