//! The dry run: ingest's matching and delivery's pipeline, with the commit and the send left out.
//!
//! Matching, filters and diffs all run in the tenant's fair share.

mod compare;
mod report;
mod trial;

use std::{collections::BTreeSet, sync::Arc};

use self::{
    report::AnswerBudget,
    trial::{RuleMatcher, Side, Trial},
};
use super::{InspectError, Inspector, input::Case};
use crate::{
    api::{Comparison, DryRunReport, Ending, EventResult, Invalid, Name},
    catalog::{SavedSecrets, Tenant},
    digest::ShortId,
    pipeline::{Chain, DraftModules, Work},
    rule::{Code, Revision},
    sandbox::HostFault,
};

pub struct DryRun<'a> {
    pub inspector: &'a Inspector,
    /// With the drafts laid over it.
    pub tenant: Arc<Tenant>,
    pub modules: &'a DraftModules,
    /// The tenant without the drafts, if the answer is to say what they change.
    pub saved: Option<Arc<Tenant>>,
    /// The rules whose results are wanted, if not all.
    pub only: Option<BTreeSet<Name>>,
    /// Adds the filters' input and each condition's result.
    pub explain: bool,
    /// Whether messages may show the secrets of filters.
    pub secrets: SavedSecrets,
}

impl DryRun<'_> {
    /// The report counts against the tenant's memory until the returned budget is dropped.
    pub async fn run(
        &self,
        cases: Vec<Result<Case, Invalid>>,
    ) -> Result<(DryRunReport, Arc<AnswerBudget>), InspectError> {
        let host_work = self.inspector.host_work();
        let id = self.tenant.id;
        let budget = Arc::new(AnswerBudget::new(self.inspector.sandbox.budgets.memory.answers.charge(id, 0)));
        let valid: Vec<_> = cases.iter().flatten().cloned().collect();
        let mut inputs = self.inputs(&valid, &budget).await?.into_iter();

        let matcher = self.matcher(Arc::clone(&budget))?;
        let trials = host_work
            .map(id, valid.clone(), move |_, case| matcher.match_rules(&case))
            .await
            .map_err(HostFault::from)?;
        let mut trials = trials.into_iter().collect::<Result<Vec<_>, _>>()?;
        self.filter(&valid, &mut trials, &budget).await?;
        let room = Arc::clone(&budget);
        let judge = move |_: &_, trials: Vec<Trial>| {
            let changes = compare::changes(&trials, &budget)?;
            let shown = trials.into_iter().filter(|trial| trial.shown);
            Ok::<_, InspectError>((shown.map(|trial| trial.result).collect(), changes))
        };
        let mut judged = host_work.map(id, trials, judge).await.map_err(HostFault::from)?.into_iter();

        let mut results = Vec::new();
        let mut comparison = Comparison::default();
        for (index, case) in cases.into_iter().enumerate() {
            results.push(match case {
                Ok(Case { shown, .. }) => {
                    let (rules, changes) = judged.next().transpose()?.unwrap_or_default();
                    comparison.add(index, &shown, changes);
                    EventResult { event: Some(shown.summary()), invalid: None, input: inputs.next(), rules }
                }
                Err(reason) => EventResult { invalid: Some(reason.to_string()), ..EventResult::default() },
            });
        }
        Ok((
            DryRunReport { results, comparison: self.saved.is_some().then_some(comparison), warnings: Vec::new() },
            room,
        ))
    }

    /// What the tenant's first filter gets of each event, which is nothing if the operator's filters hold it back.
    async fn inputs(&self, cases: &[Case], budget: &AnswerBudget) -> Result<Vec<Option<String>>, InspectError> {
        let events = cases.iter().filter(|_| self.explain).map(|case| case.event.clone()).collect();
        let mut inputs = Vec::new();
        for event in self.inspector.pipeline.apply_operator_filters(&self.tenant, events).await? {
            let input = event.ok().map(|event| String::from_utf8_lossy(event.envelope()).into_owned());
            budget.spend(input.as_ref().map_or(0, String::len))?;
            inputs.push(input);
        }
        Ok(inputs)
    }

    fn matcher(&self, budget: Arc<AnswerBudget>) -> Result<RuleMatcher, InspectError> {
        let rules = &self.tenant.rules;
        if let Some(unknown) = self.only.iter().flatten().find(|name| !rules.contains_key(*name)) {
            return Err(Invalid::unknown("rule", unknown, rules.keys()).under("only").into());
        }
        let shown = rules.values().filter(|rule| self.only.as_ref().is_none_or(|only| only.contains(rule.name())));
        Ok(RuleMatcher {
            drafted: Arc::clone(&self.tenant),
            saved: self.saved.clone(),
            shown: shown.cloned().collect(),
            explain: self.explain,
            budget,
        })
    }

    /// The rule's filters. If a `builtin:jq` among them runs on jaq, also the same with jq in its place.
    async fn chains(&self, revision: &Revision) -> Result<(Arc<Chain>, Option<Arc<Chain>>), HostFault> {
        let pipeline = &self.inspector.pipeline;
        let chain = Arc::new(pipeline.chain(&self.tenant, revision, self.modules).await?);
        if revision.on_jaq().next().is_none() {
            return Ok((chain, None));
        }
        let mut moved = revision.clone();
        revision.on_jaq().for_each(|index| moved.code[index] = Code::Jq);
        Ok((chain, Some(Arc::new(pipeline.chain(&self.tenant, &moved, self.modules).await?))))
    }

    /// Runs the trials whose rules matched.
    async fn filter(
        &self,
        cases: &[Case],
        trials: &mut [Vec<Trial>],
        budget: &Arc<AnswerBudget>,
    ) -> Result<(), InspectError> {
        let mut chains = foldhash::HashMap::<(Side, Name), _>::default();
        let mut work = Vec::new();
        let mut results = Vec::new();
        for (case, trials) in cases.iter().zip(trials) {
            for Trial { side, rule, matched, result, shown, .. } in trials {
                let Some(target) = matched.clone() else { continue };
                let key = (*side, rule.name().clone());
                if !chains.contains_key(&key) {
                    chains.insert(key.clone(), self.chains(&rule.revision).await?);
                }
                // The id is in no body, and is not shown.
                let work_of = |chain: &Arc<Chain>| Work {
                    chain: Arc::clone(chain),
                    id: ShortId([0; 16]),
                    event: case.event.clone(),
                };
                let (chain, on_jq) = &chains[&key];
                work.push((work_of(chain), on_jq.as_ref().filter(|_| *shown).map(work_of), target));
                results.push(result);
            }
            tokio::task::consume_budget().await;
        }
        let budget = Arc::clone(budget);
        let secrets = self.secrets;
        let ended = self.inspector.sandbox.map(self.tenant.id, work, move |runner, (work, on_jq, target)| {
            budget.spend(0)?;
            let end = |work: &Work| {
                let mut ending = Ending::of(&target.name, work.run(runner, &target)?);
                if secrets == SavedSecrets::Hidden {
                    ending.blank(&work.chain);
                }
                Ok::<_, HostFault>(ending)
            };
            let mut ending = end(&work)?;
            if let Some(on_jq) = on_jq {
                ending.warnings.push(compare::moving_to_jq(&ending, &end(&on_jq)?));
            }
            budget.spend(ending.bytes())?;
            Ok::<_, InspectError>(ending)
        });
        for (ending, result) in ended.await?.into_iter().zip(results) {
            result.ending = ending?;
        }
        Ok(())
    }
}
