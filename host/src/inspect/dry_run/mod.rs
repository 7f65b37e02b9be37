//! The dry run: ingest's matching and delivery's pipeline, with the commit and the send left out.
//!
//! Matching, filters and diffs all run in the tenant's fair share.

mod compare;

mod report;
mod trial;

use std::{collections::BTreeSet, sync::Arc};

use self::{
    report::Budget,
    trial::{Bench, Side, Trial},
};
use super::{InspectError, Inspector, input::Case};
use crate::{
    api::{Comparison, DryRunReport, Ending, EventResult, Invalid, Name},
    catalog::Tenant,
    digest::ShortId,
    pipeline::{DraftModules, Work},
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
}

impl DryRun<'_> {
    /// The report counts against the tenant's memory until what comes with it is dropped.
    pub async fn run(&self, cases: Vec<Result<Case, Invalid>>) -> Result<(DryRunReport, Arc<Budget>), InspectError> {
        let host_work = self.inspector.host_work();
        let id = self.tenant.id;
        let budget = Arc::new(Budget::new(self.inspector.sandbox.budgets.memory.answers.charge(id, 0)));
        let valid: Vec<_> = cases.iter().flatten().cloned().collect();
        let mut inputs = self.inputs(&valid, &budget).await?.into_iter();

        let bench = self.bench(Arc::clone(&budget))?;
        let trials =
            host_work.map(id, valid.clone(), move |_, case| bench.match_rules(&case)).await.map_err(HostFault::from)?;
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
        Ok((DryRunReport { results, comparison: self.saved.is_some().then_some(comparison) }, room))
    }

    /// What the tenant's first filter gets of each event, which is nothing if the operator's filters hold it back.
    async fn inputs(&self, cases: &[Case], budget: &Budget) -> Result<Vec<Option<String>>, InspectError> {
        let events = cases.iter().filter(|_| self.explain).map(|case| case.event.clone()).collect();
        let mut inputs = Vec::new();
        for event in self.inspector.pipeline.apply_operator_filters(&self.tenant, events).await? {
            let input = event.ok().map(|event| String::from_utf8_lossy(event.envelope()).into_owned());
            budget.spend(input.as_ref().map_or(0, String::len))?;
            inputs.push(input);
        }
        Ok(inputs)
    }

    fn bench(&self, budget: Arc<Budget>) -> Result<Bench, InspectError> {
        let rules = &self.tenant.rules;
        if let Some(unknown) = self.only.iter().flatten().find(|name| !rules.contains_key(*name)) {
            return Err(Invalid::unknown("rule", unknown, rules.keys()).under("only").into());
        }
        let shown = rules.values().filter(|rule| self.only.as_ref().is_none_or(|only| only.contains(rule.name())));
        Ok(Bench {
            drafted: Arc::clone(&self.tenant),
            saved: self.saved.clone(),
            shown: shown.cloned().collect(),
            explain: self.explain,
            budget,
        })
    }

    /// Runs the trials whose rules matched.
    async fn filter(
        &self,
        cases: &[Case],
        trials: &mut [Vec<Trial>],
        budget: &Arc<Budget>,
    ) -> Result<(), InspectError> {
        let mut chains = foldhash::HashMap::<(Side, Name), _>::default();
        let mut work = Vec::new();
        let mut results = Vec::new();
        for (case, trials) in cases.iter().zip(trials) {
            for Trial { side, rule, matched, result, .. } in trials {
                let Some(target) = matched.clone() else { continue };
                let key = (*side, rule.name().clone());
                if !chains.contains_key(&key) {
                    let chain = self.inspector.pipeline.chain(&self.tenant, &rule.revision, self.modules).await?;
                    chains.insert(key.clone(), Arc::new(chain));
                }
                // The id is in no body, and is not shown.
                let chain = Arc::clone(&chains[&key]);
                let id = ShortId([0; 16]);
                work.push((Work { chain, id, event: case.event.clone() }, target));
                results.push(result);
            }
            tokio::task::consume_budget().await;
        }
        let budget = Arc::clone(budget);
        let ended = self.inspector.sandbox.map(self.tenant.id, work, move |runner, (work, target)| {
            budget.spend(0)?;
            let ending = Ending::of(&target.name, work.run(runner, &target)?);
            budget.spend(ending.bytes())?;
            Ok::<_, InspectError>(ending)
        });
        for (ending, result) in ended.await?.into_iter().zip(results) {
            result.ending = ending?;
        }
        Ok(())
    }
}
