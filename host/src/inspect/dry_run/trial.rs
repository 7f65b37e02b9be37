//! Which rules a dry run tries on an event, and what matching says of each.

use std::{collections::BTreeSet, sync::Arc};

use strum::VariantArray;

use super::report::AnswerBudget;
use crate::{
    api::{Condition, ConditionResult, DryRunOutcome, Ending, Name, ReasonCode, RuleResult},
    catalog::Tenant,
    inspect::{InspectError, input::Case},
    pipeline::Failure,
    rule::{Miss, Rule, Subject},
    targets::Target,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Saved,
    Drafted,
}

/// One event under one rule.
pub struct Trial {
    pub side: Side,
    pub rule: Arc<Rule>,
    /// Whether it is among the answer's `results`.
    pub shown: bool,
    /// Whether the drafts may have changed it.
    pub compared: bool,
    /// The target, if the event goes on to the filters. They then decide the `result`'s ending.
    pub matched: Option<Arc<Target>>,
    pub result: RuleResult,
}

pub struct RuleMatcher {
    pub drafted: Arc<Tenant>,
    pub saved: Option<Arc<Tenant>>,
    /// The rules whose results are wanted.
    pub shown: Vec<Arc<Rule>>,
    /// Whether each of their conditions' results is wanted too.
    pub explain: bool,
    pub budget: Arc<AnswerBudget>,
}

/// An event as one set of rules routes it.
struct Routed<'a> {
    side: Side,
    tenant: &'a Tenant,
    case: &'a Case,
    subject: &'a Subject<'a>,
    winners: Vec<&'a Arc<Rule>>,
}

impl RuleMatcher {
    pub fn match_rules(&self, case: &Case) -> Result<Vec<Trial>, InspectError> {
        self.budget.spend(0)?;
        let subject = &Subject::stored(&case.event, &case.shown, case.received_at, case.source.as_ref());
        let drafted = Routed::new(Side::Drafted, &self.drafted, case, subject);
        let saved = self.saved.as_ref().map(|saved| Routed::new(Side::Saved, saved, case, subject));
        let mut touched = BTreeSet::new();
        if let Some(saved) = &saved {
            touched.extend(saved.unlike(&drafted).chain(drafted.unlike(saved)));
        }

        let mut trials: Vec<_> = saved.iter().flat_map(|saved| saved.compared(&touched)).collect();
        for rule in &self.shown {
            let mut trial = Trial { shown: true, compared: touched.remove(rule.name()), ..drafted.trial(rule) };
            trial.result.conditions = self.explain.then(|| drafted.conditions(rule));
            trials.push(trial);
        }
        trials.extend(drafted.compared(&touched));
        self.budget.spend(trials.iter().map(|trial| trial.result.bytes()).sum())?;
        Ok(trials)
    }
}

impl<'a> Routed<'a> {
    fn new(side: Side, tenant: &'a Tenant, case: &'a Case, subject: &'a Subject<'a>) -> Self {
        Self { side, tenant, case, subject, winners: tenant.route(subject) }
    }

    /// The rules that pass the event on here, and not in the same way in `other`. Filters are pure, so only these
    /// need running twice.
    fn unlike(&self, other: &Self) -> impl Iterator<Item = &Name> {
        let target = |tenant: &Tenant, rule: &Rule| tenant.target(&rule.spec().target).map(Arc::as_ptr);
        let is_twin = move |ours: &Rule, theirs: &Rule| {
            ours.name() == theirs.name()
                && ours.delivers_like(theirs)
                && ours.spec().on_error == theirs.spec().on_error
                && target(self.tenant, ours) == target(other.tenant, theirs)
        };
        let alone = self.winners.iter().filter(move |ours| !other.winners.iter().any(|theirs| is_twin(ours, theirs)));
        alone.map(|rule| rule.name())
    }

    fn compared(&self, names: &BTreeSet<&Name>) -> impl Iterator<Item = Trial> {
        names.iter().filter_map(|name| self.tenant.rules.get(*name)).map(|rule| self.trial(rule))
    }

    /// The result of each condition, although matching stops at the first that is not met.
    fn conditions(&self, rule: &Rule) -> Vec<ConditionResult> {
        let keeps_rows = self.tenant.target(&rule.spec().target).is_some_and(|target| target.keeps_rows());
        let result = |&field: &Condition| {
            let met = rule.meets(field, self.subject, keeps_rows);
            // The reason tells only of what the tenant may see of the event.
            let reason = (!met).then(|| Miss::Unmet(field).explain(rule.spec(), &self.case.shown));
            ConditionResult { field, met, reason }
        };
        Condition::VARIANTS.iter().filter(|condition| rule.spec().has(**condition)).map(result).collect()
    }

    fn trial(&self, rule: &Arc<Rule>) -> Trial {
        let checked = self.tenant.check(rule, self.subject).map_err(|miss| {
            let reason = miss.explain(rule.spec(), &self.case.shown);
            Ending::undelivered(DryRunOutcome::NoMatch, Failure { code: miss.code(), reason })
        });
        let checked = checked.and_then(|target| {
            let mut others = self.winners.iter().filter(|winner| winner.name() != rule.name());
            let Some(winner) = others.find(|winner| winner.delivers_like(rule)) else { return Ok(target) };
            let reason = format!("the rule `{}` sends it through the same filters to the same target", winner.name());
            Err(Ending::undelivered(DryRunOutcome::Duplicate, Failure { code: ReasonCode::Duplicate, reason }))
        });
        let matched = checked.as_ref().ok().map(|target| Arc::clone(target));
        let result =
            RuleResult { rule: rule.name().clone(), ending: checked.err().unwrap_or_default(), conditions: None };
        Trial { side: self.side, rule: Arc::clone(rule), shown: false, compared: true, matched, result }
    }
}
