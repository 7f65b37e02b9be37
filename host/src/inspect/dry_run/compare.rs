//! What drafts change, as the targets would notice it: a rule that takes over another's message changes nothing.

use super::{
    report::AnswerBudget,
    trial::{Side, Trial},
};
use crate::{
    api::{ChangeKind, Comparison, DryRunOutcome, Ending, EventChange, MessageView, RuleChange, RuleResult},
    event::Event,
    inspect::{InspectError, diff},
};

impl Comparison {
    pub fn add(&mut self, index: usize, event: &Event, changes: Vec<RuleChange>) {
        self.events += 1;
        self.changed_events += usize::from(!changes.is_empty());
        for change in changes {
            *match change.kind {
                ChangeKind::NewlyDelivered => &mut self.newly_delivered,
                ChangeKind::NoLongerDelivered => &mut self.no_longer_delivered,
                ChangeKind::DifferentBytes => &mut self.different_bytes,
                ChangeKind::NewlyFailing => &mut self.newly_failing,
            } += 1;
            self.changes.push(EventChange { index, event: event.summary(), change });
        }
    }
}

type Delivery<'a> = (&'a Trial, &'a MessageView);

/// The changes for one event.
pub fn changes(trials: &[Trial], budget: &AnswerBudget) -> Result<Vec<RuleChange>, InspectError> {
    let on = |side: Side| trials.iter().filter(move |trial| trial.compared && trial.side == side);
    let namesake = |side: Side, of: &Trial| on(side).find(|trial| trial.rule.name() == of.rule.name());
    let [mut old, mut new] = [Side::Saved, Side::Drafted].map(|side| {
        on(side).filter_map(|trial| Some((trial, trial.result.ending.message.as_deref()?))).collect::<Vec<_>>()
    });
    let same_rule = |old: Delivery, new: Delivery| old.0.rule.name() == new.0.rule.name();
    pair(&mut old, &mut new, |old, new| same_rule(old, new) && old.1 == new.1);
    pair(&mut old, &mut new, |old, new| old.1 == new.1);
    let mut different = pair(&mut old, &mut new, same_rule);
    different.extend(pair(&mut old, &mut new, |_, _| true));

    let mut changes = Vec::new();
    let mut note = |kind, of: &Trial, before: Option<&Trial>, after: Option<&Trial>, diff: Option<String>| {
        let [before, after] = [before, after].map(|trial| trial.map(|trial| trial.result.clone()));
        budget.spend(after.as_ref().map_or(0, RuleResult::bytes) + diff.as_ref().map_or(0, String::len))?;
        let rule = of.rule.name().clone();
        let target = (&of.rule.spec().target).into();
        changes.push(RuleChange { kind, rule, target, before, after, diff });
        Ok::<_, InspectError>(())
    };
    for ((before, old), (after, new)) in different {
        budget.spend(0)?;
        let [old_body, new_body] = diff::bodies(&old.body_bytes(), &new.body_bytes());
        let diff = diff::unified(&format!("{}\n{old_body}", old.head()), &format!("{}\n{new_body}", new.head()));
        note(ChangeKind::DifferentBytes, after, Some(before), Some(after), Some(diff))?;
    }
    for (before, _) in &old {
        note(ChangeKind::NoLongerDelivered, before, Some(before), namesake(Side::Drafted, before), None)?;
    }
    for (after, _) in new {
        note(ChangeKind::NewlyDelivered, after, namesake(Side::Saved, after), Some(after), None)?;
    }
    let fails = |trial: &&Trial| trial.result.ending.outcome == DryRunOutcome::Error;
    for after in on(Side::Drafted).filter(fails) {
        let failed_before = on(Side::Saved)
            .filter(fails)
            .any(|before| before.rule.name() == after.rule.name() || before.rule.delivers_like(&after.rule));
        if !failed_before && !old.iter().any(|(lost, _)| lost.rule.name() == after.rule.name()) {
            note(ChangeKind::NewlyFailing, after, namesake(Side::Saved, after), Some(after), None)?;
        }
    }
    Ok(changes)
}

/// Takes out of both lists the deliveries to one target that `belong` together.
fn pair<'a>(
    old: &mut Vec<Delivery<'a>>,
    new: &mut Vec<Delivery<'a>>,
    belong: impl Fn(Delivery, Delivery) -> bool,
) -> Vec<(Delivery<'a>, Delivery<'a>)> {
    let mut pairs = Vec::new();
    old.retain(|&old| {
        let found = new.iter().position(|&new| old.1.target == new.1.target && belong(old, new));
        pairs.extend(found.map(|at| (old, new.remove(at))));
        found.is_none()
    });
    pairs
}

/// What would change for one event if a rule's `builtin:jq` filters moved from jaq to jq.
pub fn moving_to_jq(on_jaq: &Ending, on_jq: &Ending) -> String {
    let change = match (&on_jaq.message, &on_jq.message) {
        (Some(old), Some(new)) if old != new => {
            let [old_body, new_body] = diff::bodies(&old.body_bytes(), &new.body_bytes());
            format!("would send other bytes:\n{}", diff::unified(&(old.head() + &old_body), &(new.head() + &new_body)))
        }
        _ if on_jaq.outcome == on_jq.outcome => "would do the same with this event".to_owned(),
        (_, Some(_)) => "would deliver this event".to_owned(),
        (_, None) => format!("would not deliver this event: {}", on_jq.reason.as_deref().unwrap_or_default()),
    };
    format!("`builtin:jq` runs on jaq in this rule; jq {change}")
}
