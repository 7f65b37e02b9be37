//! A tenant's rules, targets and modules as a whole: saved in one commit, and exported in the same form.

mod describe;
mod export;
mod modules;
mod plan;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

pub use self::{export::export, plan::takes_saved_secret};
use self::{modules::WantedModules, plan::Plan};
use super::{Control, ControlError, Result, SavedSecrets, drafts::named, targets::check_allowed};
use crate::{
    api::{ApplyReport, ApplyRequest, Invalid, Name},
    catalog::Tenant,
    digest::Digest,
    pipeline::DraftModules,
};

/// How often `apply` tries before it gives up. It starts again when another write has changed what must be checked.
const ATTEMPTS: usize = 3;
const LOOKUPS_AT_ONCE: usize = 4;

struct Wanted {
    targets: Vec<(Name, Value)>,
    modules: WantedModules,
    rules: Vec<(Name, Value)>,
    /// Deletes what is not among these.
    prune: bool,
    secrets: SavedSecrets,
}

/// What has passed the checks that take too long to be made under the tenant's lock.
#[derive(Default)]
struct Vetted {
    targets: HashSet<Name>,
    chains: HashSet<Digest>,
    /// The jq programs that only jaq compiles, by the rule's name and the filter's index.
    only_jaq: BTreeSet<(Name, usize)>,
}

impl Control {
    /// Saves the whole request or none of it. With `check` it stops short of the commit.
    pub async fn apply(
        &self,
        tenant: &Arc<Tenant>,
        request: ApplyRequest,
        secrets: SavedSecrets,
    ) -> Result<ApplyReport> {
        let ApplyRequest { targets, modules, rules, check, prune } = request;
        if check {
            // A check counts as a dry run, since it costs as much and can confirm a guessed secret.
            tenant.count_dry_run()?;
        } else {
            tenant.check_writes()?;
        }
        let saved = Arc::clone(tenant);
        let read = move || {
            Ok::<_, Invalid>(Arc::new(Wanted {
                targets: named("targets", targets, saved.limits.targets.max(saved.targets.len() as u64))?,
                rules: named("rules", rules, saved.limits.rules.max(saved.rules.len() as u64))?,
                modules: WantedModules::parse(modules.unwrap_or_default(), &saved)?,
                prune,
                secrets,
            }))
        };
        let wanted = self.host_work().run(tenant.id, read).await?;
        let with_key = self.with_filter_key(tenant, wanted.rules.iter().map(|(_, body)| body)).await?;
        let tenant = with_key.as_ref().unwrap_or(tenant);
        let make_plan = |saved: &Arc<Tenant>, vetted: &Vetted| {
            let only_jaq = vetted.only_jaq.clone();
            let saved = Arc::clone(saved);
            let wanted = Arc::clone(&wanted);
            let keyring = self.keyring();
            self.host_work().run(tenant.id, move || Plan::new(&saved, &wanted, &only_jaq, &keyring))
        };
        let mut vetted = Vetted::default();
        // The plan is made first, so that a mistake in a rule is reported before anything is compiled.
        let mut plan = make_plan(tenant, &vetted).await?;
        let mut base = Arc::clone(tenant);

        let compiled = self.admit_all(tenant, &wanted.modules, check).await?;
        for _ in 0..ATTEMPTS {
            let known_on_jaq = vetted.only_jaq.len();
            self.vet(&plan, &compiled, &mut vetted).await?;
            if vetted.only_jaq.len() > known_on_jaq {
                plan = make_plan(&base, &vetted).await?;
                self.vet(&plan, &compiled, &mut vetted).await?;
            }
            if check {
                let (next, changes) = self.preview(&base, std::mem::take(&mut plan.changes)).await?;
                self.check_space(&base, &next, &changes).await?;
            } else {
                let edit = self.edit(&base).await?;
                if !Arc::ptr_eq(&edit.tenant, &base) {
                    plan = make_plan(&edit.tenant, &vetted).await?;
                    base = Arc::clone(&edit.tenant);
                }
                if !vetted.covers(&plan) {
                    continue;
                }
                edit.commit(std::mem::take(&mut plan.changes)).await?;
            }
            let wanted = Arc::clone(&wanted);
            let report = move || describe::report(&base, &plan.next, &wanted, !check);
            return Ok(self.host_work().run(tenant.id, report).await);
        }
        Err(ControlError::Conflict("the tenant keeps being changed by others; try again".to_owned()))
    }

    async fn vet(&self, plan: &Plan, compiled: &DraftModules, vetted: &mut Vetted) -> Result<()> {
        let egress = &plan.next.egress();
        let new = plan.targets.iter().filter(|target| vetted.targets.insert(target.name.clone()));
        let lookups: Vec<_> = new
            .map(|target| async move {
                check_allowed(egress, target)
                    .await
                    .map_err(|error| error.under(format_args!("targets.{}", target.name)))
            })
            .collect();
        stream::iter(lookups).buffered(LOOKUPS_AT_ONCE).try_collect::<()>().await?;
        for rule in &plan.rules {
            if !vetted.chains.contains(&rule.chain) {
                let configured = self.configure(&plan.next, rule.revision.steps().collect(), compiled).await;
                let only_jaq = configured.map_err(|error| error.under(format_args!("rules.{}", rule.name())))?.only_jaq;
                vetted.chains.extend(only_jaq.is_empty().then_some(rule.chain));
                vetted.only_jaq.extend(only_jaq.into_iter().map(|index| (rule.name().clone(), index)));
            }
        }
        Ok(())
    }
}

impl Vetted {
    fn covers(&self, plan: &Plan) -> bool {
        plan.targets.iter().all(|target| self.targets.contains(&target.name))
            && plan.rules.iter().all(|rule| self.chains.contains(&rule.chain))
    }
}
