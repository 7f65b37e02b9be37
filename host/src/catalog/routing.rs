//! Which of a tenant's rules an event is delivered under.

use std::sync::Arc;

use super::Tenant;
use crate::{
    rule::{Miss, Rule, Subject},
    targets::Target,
};

/// What it takes to make one delivery's id and entry, in the steps of [`Rule::steps_to_check`].
const STEPS_PER_DELIVERY: usize = 300;

impl Tenant {
    /// The target that `rule` sends the event to, or why it does not.
    pub fn check(&self, rule: &Rule, subject: &Subject<'_>) -> Result<&Arc<Target>, Miss> {
        let target = self.target(&rule.spec().target);
        rule.check(subject, target.is_some_and(|target| target.keeps_rows()))?;
        if target.is_none() && self.is_target_broken(&rule.spec().target) {
            return Err(Miss::TargetBroken);
        }
        let target = target.filter(|target| target.common.enabled).ok_or(Miss::TargetDisabled)?;
        if target.is_changed_by(subject.event) { Ok(target) } else { Err(Miss::NoChange) }
    }

    /// The rules under which the event is delivered. Of those with the same target and filters, only the first is.
    pub fn route(&self, subject: &Subject<'_>) -> Vec<&Arc<Rule>> {
        self.winners(self.index.candidates(subject), subject)
    }

    /// Like [`Self::route`], but only if that takes no more than `steps`, which it reduces.
    pub fn route_within(&self, subject: &Subject<'_>, steps: &mut usize) -> Option<Vec<&Arc<Rule>>> {
        let candidates = self.index.candidates(subject);
        *steps = steps.checked_sub(candidates.iter().map(|rule| rule.steps_to_check(subject)).sum())?;
        let winners = self.winners(candidates, subject);
        *steps = steps.saturating_sub(STEPS_PER_DELIVERY * winners.len());
        Some(winners)
    }

    fn winners<'a>(&self, mut rules: Vec<&'a Arc<Rule>>, subject: &Subject<'_>) -> Vec<&'a Arc<Rule>> {
        // The deliveries to a broken target wait until it is saved again.
        rules.retain(|rule| matches!(self.check(rule, subject), Ok(_) | Err(Miss::TargetBroken)));
        if rules.len() > 1 {
            let mut seen = foldhash::HashSet::default();
            rules.retain(|&rule| seen.insert((&rule.chain, &rule.spec().target)));
        }
        rules
    }
}
