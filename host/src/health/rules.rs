//! Stores what rules have done, and says why a rule cannot deliver.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};

use super::Health;
use crate::{
    api::{Name, RuleProblem, RuleProblemKind, RuleStats, TargetHealth, TargetState, TargetStatus},
    catalog::Tenant,
    id::{RevisionId, TenantId},
    metrics::{FilterFailure, RuleActivity},
    rule::Rule,
    storage::{ActiveRule, RuleHistory, StorageError},
};

/// Commits are kept this small because tenants' events wait behind each of them.
const RULES_PER_COMMIT: usize = 100;
/// For this long a filter's failure is its rule's problem, unless the rule is saved again.
const FAILURE_SHOWN: SignedDuration = SignedDuration::from_hours(1);

impl Health {
    /// Stores what this node has counted for one tenant or for all. Counts that cannot be stored are lost, since keeping
    /// them while the database is away would have no bound.
    pub async fn store_rule_activity(&self, tenant: Option<TenantId>) {
        let _turn = self.storing.lock().await;
        let mut active = Vec::new();
        for (id, activity) in self.parts.metrics.rules.take(tenant) {
            let Some(tenant) = self.parts.catalog.by_id(id) else { continue };
            let rules = by_rule(&tenant, activity.revisions).into_iter();
            active.extend(rules.map(|(rule, activity)| ActiveRule { tenant: id, rule, activity }));
            tokio::task::coop::consume_budget().await;
        }
        while !active.is_empty() {
            let some = active.split_off(active.len().saturating_sub(RULES_PER_COMMIT));
            if let Err(error) = self.parts.statistics.add_rule_activity(some).await {
                return tracing::debug!(%error, "cannot store the statistics of rules");
            }
        }
    }

    pub async fn rule_stats(
        &self,
        tenant: &Arc<Tenant>,
        rule: &Arc<Rule>,
        hours: Range<Timestamp>,
    ) -> Result<RuleStats, StorageError> {
        let target = &rule.spec().target;
        let status = self.parts.delivery.status(tenant, target).await?;
        let targets = [TargetHealth { name: target.into(), kind: String::new(), status }];
        let problem = self.rule_problems(tenant, [rule], &targets).await?.pop();
        let RuleHistory { hours, logs } =
            self.parts.statistics.rule_history(tenant.id, rule.name().clone(), hours).await?;
        Ok(RuleStats { items: hours, logs, problem })
    }

    /// Forgets what the tenant's filters have said about events.
    pub async fn forget_rule_logs(&self, tenant: TenantId) -> Result<(), StorageError> {
        self.store_rule_activity(Some(tenant)).await;
        self.parts.statistics.forget_rule_logs(tenant).await
    }

    pub(super) async fn rule_problems(
        &self,
        tenant: &Tenant,
        rules: impl IntoIterator<Item = &Arc<Rule>>,
        targets: &[TargetHealth],
    ) -> Result<Vec<RuleProblem>, StorageError> {
        self.store_rule_activity(Some(tenant.id)).await;
        let failures = HashMap::<_, _>::from_iter(self.parts.statistics.filter_failures(tenant.id).await?);
        let statuses = HashMap::<&Name, _>::from_iter(targets.iter().map(|target| (&*target.name, &target.status)));
        let of_rule = |rule: &Arc<Rule>| {
            let status = statuses.get(&rule.spec().target).copied();
            let (problem, text) = problem(tenant, rule, status, failures.get(&**rule.name()))?;
            Some(RuleProblem { name: rule.name().clone(), problem, text })
        };
        Ok(rules.into_iter().filter(|rule| rule.spec().enabled).filter_map(of_rule).collect())
    }
}

/// What was done under a revision that is no longer kept, or by a rule that is deleted, is left out.
fn by_rule(
    tenant: &Tenant,
    mut revisions: foldhash::HashMap<RevisionId, RuleActivity>,
) -> BTreeMap<Name, RuleActivity> {
    let mut rules = BTreeMap::<Name, RuleActivity>::new();
    let current = tenant.rules.values().map(|rule| (rule, &rule.revision.id));
    let earlier = tenant.rules.values().flat_map(|rule| rule.revision.earlier.iter().map(move |id| (rule, id)));
    for (rule, id) in current.chain(earlier) {
        if revisions.is_empty() {
            break;
        }
        if let Some(activity) = revisions.remove(id) {
            rules.entry(rule.name().clone()).or_default().merge(activity);
        }
    }
    rules
}

fn problem(
    tenant: &Tenant,
    rule: &Rule,
    status: Option<&TargetStatus>,
    failure: Option<&FilterFailure>,
) -> Option<(RuleProblemKind, String)> {
    let name = &rule.spec().target;
    let is_current = |failure: &&FilterFailure| {
        failure.revision == rule.revision.id && Timestamp::now().duration_since(failure.at) < FAILURE_SHOWN
    };
    Some(match tenant.target(name) {
        None if tenant.is_target_broken(name) => (
            RuleProblemKind::TargetBroken,
            format!("The settings of the target `{name}` cannot be loaded, so the rule's events wait."),
        ),
        None => (
            RuleProblemKind::TargetWithdrawn,
            format!("The target `{name}` is no longer shared with this tenant, so the rule's events are not queued."),
        ),
        Some(target) if !target.common.enabled => (
            RuleProblemKind::TargetDisabled,
            format!("The target `{name}` is disabled, so the rule's events are not queued."),
        ),
        Some(_) => match status.filter(|status| status.state == TargetState::Down) {
            Some(status) => {
                let error = status.last_error.as_deref().unwrap_or("it does not answer");
                (RuleProblemKind::TargetDown, format!("The target `{name}` is down: {error}"))
            }
            None => {
                let FilterFailure { at, error, .. } = failure.filter(is_current)?;
                (RuleProblemKind::FilterFails, format!("A filter last failed at {at:.0}: {error}"))
            }
        },
    })
}
