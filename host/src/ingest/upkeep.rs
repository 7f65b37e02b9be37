//! What ingest does by itself: it keeps a poller running for each queue, and writes the notes that had to wait.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::join_all};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Ingest, sqs};
use crate::{api::Name, catalog::Tenant, id::TenantId, storage::steps};

const INTERVAL: Duration = Duration::from_secs(1);

impl Ingest {
    /// Finishes the large POSTs that a crash or a failed commit has interrupted. It never ends.
    pub async fn keep_finishing(self: Arc<Self>) {
        const OVERDUE: Duration = Duration::from_secs(10);

        loop {
            tokio::time::sleep(OVERDUE).await;
            if let Err(error) = steps::finish_left_over(&*self.outbox, steps::ABANDONED, OVERDUE).await {
                tracing::debug!(%error, "cannot look for interrupted POSTs");
            }
        }
    }

    /// Runs until the server is `stopping`.
    pub async fn keep_up(self: Arc<Self>, stopping: CancellationToken) {
        let mut pollers: HashMap<(TenantId, Name), AbortOnDropHandle<()>> = HashMap::new();
        while stopping.run_until_cancelled(tokio::time::sleep(INTERVAL)).await.is_some() {
            // A poller ends by itself when its source changes. It keeps no state, so one that panicked starts anew too.
            for ((_, source), ended) in pollers.extract_if(|_, poller| poller.is_finished()) {
                if let Some(Err(error)) = ended.now_or_never() {
                    tracing::error!(%source, %error, "the poller of a queue failed and starts again");
                }
            }
            let is_active = |tenant: &Arc<Tenant>| !tenant.spec.suspended;
            for tenant in self.catalog.with_background_work().into_iter().filter(is_active) {
                for source in tenant.sources.values().filter(|source| source.queue.is_some()) {
                    pollers.entry((tenant.id, source.name.clone())).or_insert_with(|| {
                        let poll = sqs::poll(Arc::clone(&self), tenant.id, source.name.clone());
                        AbortOnDropHandle::new(tokio::spawn(poll))
                    });
                }
            }
            join_all(self.contacts.due().into_iter().map(|contact| self.write_contact(contact))).await;
        }
    }
}
