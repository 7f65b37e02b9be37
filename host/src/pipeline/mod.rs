//! Event + revision + target -> outcome. Delivery and the dry run both go through here, and differ only in what they
//! do with the outcome.

mod chain;

use std::{collections::HashMap, sync::Arc};

pub use self::chain::{Chain, Failure, FilterRun, Filtered};
use crate::{
    catalog::Tenant,
    event::Event,
    model::{Digest, ShortId, TenantId},
    rule::{Code, Revision, RevisionId},
    sandbox::{Filter, HostFault, LoadError, Module, Purpose, Runner, Sandbox},
    store::{BlobKey, Store},
    target::{Message, Outgoing, Target},
};

/// Modules that exist only for one dry run, by hash.
pub type DraftModules = HashMap<Digest, Module>;

#[derive(Clone)]
pub struct Pipeline {
    pub sandbox: Arc<Sandbox>,
    pub store: Arc<dyn Store>,
}

/// One event under one revision.
pub struct Work {
    pub chain: Arc<Chain>,
    pub id: ShortId,
    pub event: Event,
}

pub enum Outcome {
    Deliver(Box<Message>),
    Drop(Failure),
    Error(Failure),
}

pub struct Processed {
    pub filters: Vec<FilterRun>,
    pub outcome: Outcome,
}

impl Pipeline {
    /// A revision that may no longer be the current one.
    pub async fn revision(&self, tenant: TenantId, id: RevisionId) -> Result<Revision, HostFault> {
        let json = self.blob(tenant, BlobKey::Revision(id)).await?;
        serde_json::from_slice(&json).map_err(|error| HostFault(format!("a rule's revision cannot be read: {error}")))
    }

    async fn blob(&self, tenant: TenantId, key: BlobKey) -> Result<Vec<u8>, HostFault> {
        let blob = self.store.blob(tenant, key).await.map_err(|error| HostFault(error.to_string()))?;
        blob.ok_or_else(|| HostFault(format!("{key:?} is missing from the database")))
    }

    /// Loads the modules of a revision, compiling them if it must.
    pub async fn chain(&self, tenant: &Tenant, revision: &Revision, drafts: &DraftModules) -> Result<Chain, HostFault> {
        let mut filters = Vec::new();
        for step in revision.steps() {
            let module = self.module(tenant.id, step.code, drafts).await.map_err(|error| match error {
                LoadError::Host(fault) => fault,
                // It was admitted once, so this is not the tenant's doing.
                LoadError::Refused(reason) => {
                    HostFault(format!("the module `{}` no longer loads: {reason}", step.module))
                }
            })?;
            filters.push((
                step.module.into(),
                Filter::new(tenant.id, module, step.params.to_string().into(), &tenant.limits),
            ));
        }
        Ok(Chain { rule: revision.rule.clone(), filters, on_error: revision.spec.on_error })
    }

    async fn module(&self, tenant: TenantId, code: &Code, drafts: &DraftModules) -> Result<Module, LoadError> {
        let modules = &self.sandbox.modules;
        let digest = match code {
            Code::Builtin(name) => return modules.builtin(name).await,
            Code::Module(digest) => *digest,
        };
        match drafts.get(&digest).cloned().or(modules.cached(digest).await) {
            Some(module) => Ok(module),
            None => modules.load(&self.blob(tenant, BlobKey::Module(digest)).await?, Purpose::Delivery).await,
        }
    }

    /// One result for each piece of work, in order.
    pub async fn process(
        &self,
        tenant: TenantId,
        target: &Arc<Target>,
        work: Vec<Work>,
    ) -> Vec<Result<Processed, HostFault>> {
        let target = Arc::clone(target);
        if work.iter().all(|work| work.chain.filters.is_empty()) {
            return work.iter().map(|work| Ok(encode(work, &target, Vec::new(), Filtered::untouched()))).collect();
        }
        let count = work.len();
        let run = move |runner: &Runner, work: Work| {
            let (filters, filtered) = work.chain.run(runner, &work.event)?;
            Ok(encode(&work, &target, filters, filtered))
        };
        self.sandbox
            .map(tenant, work, run)
            .await
            .unwrap_or_else(|fault| (0..count).map(|_| Err(fault.clone())).collect())
    }
}

fn encode(work: &Work, target: &Target, filters: Vec<FilterRun>, filtered: Filtered) -> Processed {
    let outcome = match filtered {
        Filtered::Dropped(why) => Outcome::Drop(why),
        Filtered::Failed(why) => Outcome::Error(why),
        Filtered::Passed(passed) => {
            let outgoing = Outgoing {
                id: work.id,
                original: &work.event,
                current: passed.rewritten.as_ref().unwrap_or(&work.event),
                emitted: passed.emitted.as_ref(),
                attributes: &passed.attributes,
            };
            match target.encode(&outgoing) {
                Ok(message) => Outcome::Deliver(Box::new(message)),
                Err(reason) => Outcome::Error(Failure { code: "encode", reason }),
            }
        }
    };
    Processed { filters, outcome }
}
