//! Turns an event, a rule's revision and a target into an outcome. Delivery and the dry run both go through here, and
//! differ only in what they do with the outcome.

mod chain;
mod operator_filters;

use std::{collections::HashMap, sync::Arc};

pub use self::{
    chain::{Chain, Failure, Filtered, Passed},
    operator_filters::{OperatorFilters, Withheld},
};
use crate::{
    api::{FilterRun, Limits, ReasonCode},
    budget::Budgets,
    catalog::Tenant,
    digest::{Digest, ShortId},
    event::Event,
    id::{RevisionId, TenantId},
    rule::{Code, Pinned, Revision, Step},
    sandbox::{Filter, HostFault, LoadError, Module, Owner, Purpose, Runner, Sandbox},
    storage::{BlobKey, CatalogStore, StorageError},
    targets::{Message, Outgoing, Target},
};

/// Modules that exist only for one dry run, by hash.
pub type DraftModules = HashMap<Digest, Module>;

#[derive(Clone)]
pub struct Pipeline {
    sandbox: Arc<Sandbox>,
    /// Where the modules and the revisions are read from.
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

impl Processed {
    /// About what it takes in memory.
    pub fn bytes(&self) -> usize {
        let outcome = match &self.outcome {
            Outcome::Deliver(message) => message.bytes(),
            Outcome::Drop(why) | Outcome::Error(why) => why.reason.len(),
        };
        outcome + self.filters.iter().map(FilterRun::bytes).sum::<usize>()
    }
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

    /// `None` if the revision is damaged or missing, which no retry will fix.
    pub async fn find_revision(&self, tenant: TenantId, id: RevisionId) -> Result<Option<Revision>, StorageError> {
        let Some(json) = self.stored_revision(tenant, id).await? else { return Ok(None) };
        Ok(self.parse_revision(tenant, json).await)
    }

    /// The stored copy of a revision. `None` if it is damaged or missing.
    pub async fn stored_revision(&self, tenant: TenantId, id: RevisionId) -> Result<Option<Vec<u8>>, StorageError> {
        self.storage.blob(tenant, BlobKey::Revision(id)).await
    }

    pub async fn parse_revision(&self, tenant: TenantId, json: Vec<u8>) -> Option<Revision> {
        self.budgets().host_work.run_sized(tenant, json.len(), move || serde_json::from_slice(&json).ok()).await
    }

    pub fn budgets(&self) -> &Arc<Budgets> {
        &self.sandbox.budgets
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
        let steps = tenant.operator_filters.iter().map(Pinned::step).collect();
        self.load(tenant, steps, &DraftModules::new()).await.map(OperatorFilters)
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
            let module = self.module(tenant, step.code, drafts).await.map_err(|error| match error {
                LoadError::Host(fault) => fault,
                // It was admitted once, so this is not the tenant's doing.
                LoadError::Refused(reason) => {
                    HostFault(format!("the module `{}` no longer loads: {reason}", step.module))
                }
            })?;
            let secrets = step.secrets.map(|sealed| tenant.open_secrets(sealed)).transpose();
            let secrets = secrets.map_err(|error| HostFault(format!("filter `{}`: {error}", step.module)))?;
            let id = tenant.id;
            let limits = tenant.limits;
            let params = step.params.clone();
            // Making a filter hashes its params.
            let make = move || match secrets {
                Some(secrets) => Filter::with_secrets(id, module, &params, secrets, &limits),
                None => Filter::new(id, module, params.to_bytes(), &limits),
            };
            let filter = self.budgets().host_work.run_sized(id, step.params.text().len(), make).await;
            filters.push((step.module.into(), filter));
        }
        Ok(filters)
    }

    async fn module(&self, tenant: &Tenant, code: &Code, drafts: &DraftModules) -> Result<Module, LoadError> {
        let modules = &self.sandbox.modules;
        let (owner, limits, digest) = match code {
            Code::Builtin(_) | Code::Jq => return modules.builtin(code.builtin().unwrap_or_default()).await,
            Code::Module(digest) => (tenant.id, &tenant.limits, *digest),
            Code::Shared(digest) => (TenantId::OPERATOR, &Limits::HIGHEST, *digest),
        };
        if let Some(module) = drafts.get(&digest) {
            return Ok(module.clone());
        }
        let wasm = self.blob(owner, BlobKey::Module(digest));
        modules.load(digest, wasm, Owner::new(owner, limits), Purpose::Delivery).await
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

    /// One result for each piece of work, in order. It stops short once the results take `max_bytes`.
    pub async fn process(
        &self,
        tenant: TenantId,
        target: &Arc<Target>,
        work: Vec<Work>,
        max_bytes: usize,
    ) -> Vec<Result<Processed, HostFault>> {
        const INLINE_BYTES: usize = 256 << 10;
        let target = Arc::clone(target);
        if work.iter().all(|work| work.chain.filters.is_empty() && work.chain.operator_filters.0.is_empty()) {
            // These messages are about as large as their events, which the caller has bounded.
            let bytes: usize = work.iter().map(|work| work.event.envelope().len()).sum();
            let encode_all =
                move || work.iter().map(|work| Ok(encode(work, &target, Vec::new(), Filtered::untouched()))).collect();
            return if bytes <= INLINE_BYTES {
                encode_all()
            } else {
                self.budgets().host_work.run(tenant, encode_all).await
            };
        }
        let count = work.len();
        let mut bytes = 0;
        let run = move |runner: &Runner, work: Work| {
            let has_room = bytes == 0 || bytes < max_bytes;
            has_room.then(|| work.run(runner, &target).inspect(|processed| bytes += processed.bytes()))
        };
        match self.sandbox.map(tenant, work, run).await {
            Ok(results) => results.into_iter().flatten().collect(),
            Err(fault) => (0..count).map(|_| Err(fault.clone())).collect(),
        }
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
                Ok(message) => Outcome::Deliver(Box::new(Message {
                    redactors: work.chain.redactors().cloned().collect(),
                    ..message
                })),
                Err(reason) => Outcome::Error(Failure { code: ReasonCode::Encode, reason: work.chain.blank(reason) }),
            }
        }
    };
    Processed { filters, outcome }
}
