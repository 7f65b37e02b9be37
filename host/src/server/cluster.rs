//! What a node of a cluster does without being asked: follow the catalog, and wake listeners for others' events.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::sync::broadcast::error::RecvError;

use crate::{catalog::Catalog, http::Services, store::Cluster};

/// Requests catch up by themselves, so this only sets how soon lanes, listeners and pollers do.
const CATALOG_INTERVAL: Duration = Duration::from_millis(250);
/// For a lost notification.
const JOURNAL_INTERVAL: Duration = Duration::from_millis(500);

/// It goes on until the process ends, since lanes that wind down still follow the catalog.
pub async fn keep_up(services: Arc<Services>) {
    let Some(cluster) = services.pipeline.store.cluster() else { return };
    let follow = async {
        loop {
            tokio::time::sleep(CATALOG_INTERVAL).await;
            let _ = services.control.follower.catch_up_but_for(CATALOG_INTERVAL / 2).await;
        }
    };
    // If one of them ends, so does the task, which ends the server.
    tokio::select! {
        () = follow => {}
        () = relay_arrivals(cluster, &services.catalog) => {}
        () = watch_journals(cluster, &services.catalog) => {}
    }
}

async fn relay_arrivals(cluster: &dyn Cluster, catalog: &Catalog) {
    let mut arrivals = cluster.arrivals();
    loop {
        match arrivals.recv().await {
            Ok(id) => catalog.by_id(id).into_iter().for_each(|tenant| _ = tenant.gates.arrivals.send(())),
            Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}

async fn watch_journals(cluster: &dyn Cluster, catalog: &Catalog) {
    let mut seen = HashMap::new();
    loop {
        tokio::time::sleep(JOURNAL_INTERVAL).await;
        let tenants = catalog.listened_to();
        if tenants.is_empty() {
            continue;
        }
        let Ok(newest) = cluster.newest_events(tenants.iter().map(|tenant| tenant.id).collect()).await else {
            continue;
        };
        let before = std::mem::replace(&mut seen, HashMap::from_iter(newest));
        for tenant in tenants.iter().filter(|tenant| before.get(&tenant.id) != seen.get(&tenant.id)) {
            let _ = tenant.gates.arrivals.send(());
        }
    }
}
