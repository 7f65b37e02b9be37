//! Whether a dead letter may go again, and under which rule.

use std::sync::Arc;

use crate::{
    api::{Name, Skip},
    catalog::Tenant,
    delivery::Delivery,
    event::Event,
    rule::{Rule, Subject},
    storage::{DeadLetter, StorageError},
};

impl Delivery {
    pub(super) async fn rule_for(
        &self,
        tenant: &Arc<Tenant>,
        letter: &DeadLetter,
    ) -> Result<Result<Arc<Rule>, Skip>, StorageError> {
        let rule = self.named_rule(tenant, letter).await;
        match &rule {
            Ok(rule) if !self.still_matches(tenant, rule, letter).await? => Ok(Err(Skip::NoMatch)),
            _ => Ok(rule),
        }
    }

    async fn named_rule(&self, tenant: &Arc<Tenant>, letter: &DeadLetter) -> Result<Arc<Rule>, Skip> {
        if letter.event.is_empty() {
            return Err(Skip::Damaged);
        }
        let mut name = letter.cause.rule.clone();
        if name.is_none() {
            let snapshot = Arc::clone(tenant);
            let letter = letter.clone();
            name = self.pipeline.budgets().host_work.run(tenant.id, move || only_rule_for(&snapshot, &letter)).await;
        }
        let rule = name.and_then(|name| tenant.rules.get(&name)).ok_or(Skip::NoRule)?;
        // A rule outlasts the grant of its shared target.
        tenant.target(&rule.spec().target).ok_or(Skip::NoTarget)?;
        if rule.spec().enabled { Ok(Arc::clone(rule)) } else { Err(Skip::RuleDisabled) }
    }

    async fn still_matches(
        &self,
        tenant: &Tenant,
        rule: &Arc<Rule>,
        letter: &DeadLetter,
    ) -> Result<bool, StorageError> {
        if rule.revision.saved_at.as_millisecond() < letter.accepted_at.as_millisecond() {
            return Ok(true);
        }
        let host_work = &self.pipeline.budgets().host_work;
        let body = letter.event.clone();
        let Ok(event) = host_work.run_sized(tenant.id, body.len(), move || Event::from_envelope(&body)).await else {
            return Ok(true);
        };
        let shown = self.pipeline.apply_operator_filters(tenant, vec![event.clone()]).await;
        // A later rule must learn nothing of an event that is withheld, and its delivery ends at the operator's filters.
        let Some(Ok(shown)) = shown.map_err(|fault| StorageError::Transient(fault.0))?.pop() else { return Ok(true) };
        let keeps_rows = tenant.target(&rule.spec().target).is_some_and(|target| target.keeps_rows());
        let source = Name::reference(&letter.source).ok();
        let rule = Arc::clone(rule);
        let accepted_at = letter.accepted_at;
        let check =
            move || rule.check(&Subject::stored(&event, &shown, accepted_at, source.as_ref()), keeps_rows).is_ok();
        Ok(host_work.run(tenant.id, check).await)
    }
}

/// For a dead letter that 0.1.0 stored without a rule: the rule that sends its event to its target today, unless
/// several do.
fn only_rule_for(tenant: &Tenant, letter: &DeadLetter) -> Option<Name> {
    let event = Event::from_envelope(&letter.event).ok()?;
    let source = Name::reference(&letter.source).ok();
    let rules = tenant.route(&Subject::new(&event, source.as_ref()));
    let mut its_rules = rules.into_iter().filter(|rule| *rule.spec().target == *letter.target);
    its_rules.next().filter(|_| its_rules.next().is_none()).map(|rule| rule.name().clone())
}
