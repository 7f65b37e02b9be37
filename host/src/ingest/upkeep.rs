//! What ingest does by itself: it keeps a poller running for each queue, and writes the notes that had to wait.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Ingest, sqs};
use crate::{
    catalog::Tenant,
    model::{Name, TenantId},
};

const INTERVAL: Duration = Duration::from_secs(1);

pub async fn run(ingest: Arc<Ingest>, stopping: CancellationToken) {
    let mut pollers: HashMap<(TenantId, Name), AbortOnDropHandle<()>> = HashMap::new();
    while stopping.run_until_cancelled(tokio::time::sleep(INTERVAL)).await.is_some() {
        // A poller ends by itself when its source changes.
        pollers.retain(|_, poller| !poller.is_finished());
        let is_active = |tenant: &Arc<Tenant>| !tenant.spec.suspended;
        for tenant in ingest.catalog.everyone().into_iter().filter(is_active) {
            for source in tenant.sources.values().filter(|source| source.queue.is_some()) {
                pollers.entry((tenant.id, source.name.clone())).or_insert_with(|| {
                    let poll = sqs::poll(Arc::clone(&ingest), tenant.id, source.name.clone());
                    AbortOnDropHandle::new(tokio::spawn(poll))
                });
            }
        }
        futures_util::future::join_all(ingest.notes.due().into_iter().map(|note| ingest.write(note))).await;
    }
}
