//! Event + revision + target -> outcome. Delivery and the dry run both go through here, and differ only in what they
//! do with the outcome.

mod chain;
mod operator_filters;

use std::{collections::HashMap, sync::Arc};

use crate::{
    api::{FilterRun, ReasonCode},
    catalog::Tenant,
    digest::{Digest, ShortId},
    event::Event,
    id::TenantId,
    rule::{Code, Pinned, Revision, RevisionId, Step},
    sandbox::{Filter, HostFault, LoadError, Module, Purpose, Runner, Sandbox},
    storage::{BlobKey, CatalogStore, StorageError},
    targets::{Message, Outgoing, Target},
};

pub use self::{
    chain::{Chain, Failure, Filtered, Passed},
    operator_filters::{OperatorFilters, Withheld},
};

/// Modules that exist only for one dry run, by hash.
pub type DraftModules = HashMap<Digest, Module>;

#[derive(Clone)]
pub struct Pipeline {
    sandbox: Arc<Sandbox>,
    /// It has the modules and the revisions.
    storage: Arc<dyn CatalogStore>,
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
    pub fn new(sandbox: Arc<Sandbox>, storage: Arc<dyn CatalogStore>) -> Self {
        Self { sandbox, storage }
    }

    /// A revision that may no longer be the current one.
    pub async fn revision(&self, tenant: TenantId, id: RevisionId) -> Result<Revision, HostFault> {
        let revision = self.find_revision(tenant, id).await?;
        revision.ok_or_else(|| HostFault("a rule's revision is damaged, or missing from the database".to_owned()))
    }

    /// `None` if it is damaged or missing, which no retry will mend.
    pub async fn find_revision(&self, tenant: TenantId, id: RevisionId) -> Result<Option<Revision>, StorageError> {
        let json = self.storage.blob(tenant, BlobKey::Revision(id)).await?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    pub async fn blob(&self, tenant: TenantId, key: BlobKey) -> Result<Vec<u8>, HostFault> {
        let blob = self.storage.blob(tenant, key).await?;
        blob.ok_or_else(|| HostFault(format!("{key:?} is damaged, or missing from the database")))
    }

    /// The operator's filters and the filters of a revision.
    pub async fn chain(&self, tenant: &Tenant, revision: &Revision, drafts: &DraftModules) -> Result<Chain, HostFault> {
        let filters = self.load(tenant, revision.steps().collect(), drafts).await?;
        let operator_filters = self.load_operator_filters(tenant).await?;
        Ok(Chain { operator_filters, filters, on_error: revision.spec.on_error })
    }

    async fn load_operator_filters(&self, tenant: &Tenant) -> Result<OperatorFilters, HostFault> {
        Ok(OperatorFilters(
            self.load(tenant, tenant.operator_filters.iter().map(Pinned::step).collect(), &DraftModules::new()).await?,
        ))
    }

    /// Loads the modules of these filters, compiling them if it must.
    pub async fn load(
        &self,
        tenant: &Tenant,
        steps: Vec<Step<'_>>,
        drafts: &DraftModules,
    ) -> Result<Vec<(Arc<str>, Filter)>, HostFault> {
        let mut filters = Vec::new();
        for step in steps {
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
        Ok(filters)
    }

    async fn module(&self, tenant: TenantId, code: &Code, drafts: &DraftModules) -> Result<Module, LoadError> {
        let modules = &self.sandbox.modules;
        let (owner, digest) = match code {
            Code::Builtin(name) => return modules.builtin(name).await,
            Code::Module(digest) => (tenant, *digest),
            Code::Shared(digest) => (TenantId::OPERATOR, *digest),
        };
        match drafts.get(&digest).cloned().or(modules.cached(digest).await) {
            Some(module) => Ok(module),
            None => modules.load(&self.blob(owner, BlobKey::Module(digest)).await?, Purpose::Delivery).await,
        }
    }

    /// What the tenant may see of each of these events, in order.
    pub async fn apply_operator_filters(
        &self,
        tenant: &Tenant,
        events: Vec<Event>,
    ) -> Result<Vec<Result<Event, Withheld>>, HostFault> {
        if tenant.operator_filters.is_empty() || events.is_empty() {
            return Ok(events.into_iter().map(Ok).collect());
        }
        let operator_filters = self.load_operator_filters(tenant).await?;
        let run = move |runner: &Runner, event: Event| {
            let mut passed = Passed::default();
            Ok(operator_filters.run(runner, &event, &mut passed)?.map(|()| passed.after_operator.unwrap_or(event)))
        };
        self.sandbox.map(tenant.id, events, run).await?.into_iter().collect()
    }

    /// One result for each piece of work, in order.
    pub async fn process(
        &self,
        tenant: TenantId,
        target: &Arc<Target>,
        work: Vec<Work>,
    ) -> Vec<Result<Processed, HostFault>> {
        let target = Arc::clone(target);
        if work.iter().all(|work| work.chain.filters.is_empty() && work.chain.operator_filters.0.is_empty()) {
            return work.iter().map(|work| Ok(encode(work, &target, Vec::new(), Filtered::untouched()))).collect();
        }
        let count = work.len();
        let run = move |runner: &Runner, work: Work| work.run(runner, &target);
        self.sandbox
            .map(tenant, work, run)
            .await
            .unwrap_or_else(|fault| (0..count).map(|_| Err(fault.clone())).collect())
    }
}

impl From<StorageError> for HostFault {
    fn from(error: StorageError) -> Self {
        Self(error.to_string())
    }
}

impl Work {
    /// Filters and encodes on the calling thread.
    pub fn run(&self, runner: &Runner, target: &Target) -> Result<Processed, HostFault> {
        let (filters, filtered) = self.chain.run(runner, &self.event)?;
        Ok(encode(self, target, filters, filtered))
    }
}

fn encode(work: &Work, target: &Target, filters: Vec<FilterRun>, filtered: Filtered) -> Processed {
    let outcome = match filtered {
        Filtered::Dropped(why) => Outcome::Drop(why),
        Filtered::Failed(why) => Outcome::Error(why),
        Filtered::Passed(passed) => {
            let outgoing = Outgoing {
                id: work.id,
                original: passed.after_operator.as_ref().unwrap_or(&work.event),
                current: passed.current(&work.event),
                emitted: passed.emitted.as_ref(),
                attributes: &passed.attributes,
            };
            match target.encode(&outgoing) {
                Ok(message) => Outcome::Deliver(Box::new(message)),
                Err(reason) => Outcome::Error(Failure { code: ReasonCode::Encode, reason }),
            }
        }
    };
    Processed { filters, outcome }
}
