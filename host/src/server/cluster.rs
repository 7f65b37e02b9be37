//! What a node of a cluster does without being asked: sync the catalog, and wake listeners for others' events.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::sync::broadcast::error::RecvError;

use crate::{
    catalog::{Catalog, CatalogSync},
    storage::ChangeFeed,
};

/// Requests catch up by themselves, so this only sets how soon lanes, listeners and pollers do.
const CATALOG_INTERVAL: Duration = Duration::from_millis(250);
/// How often the journals that have listeners are polled, in case a notification was lost.
const JOURNAL_INTERVAL: Duration = Duration::from_millis(500);

/// Runs until the process ends, since lanes that wind down still sync the catalog.
pub async fn keep_up(feed: Arc<dyn ChangeFeed>, sync: Arc<dyn CatalogSync>, catalog: Arc<Catalog>) {
    let follow = async {
        loop {
            tokio::time::sleep(CATALOG_INTERVAL).await;
            let _ = sync.catch_up(CATALOG_INTERVAL / 2).await;
        }
    };
    // If one of these loops ends, so does the task, which ends the server.
    tokio::select! {
        () = follow => {}
        () = relay_arrivals(&*feed, &catalog) => {}
        () = watch_journals(&*feed, &catalog) => {}
    }
}

async fn relay_arrivals(feed: &dyn ChangeFeed, catalog: &Catalog) {
    let mut arrivals = feed.arrivals();
    loop {
        match arrivals.recv().await {
            Ok(id) => catalog.by_id(id).into_iter().for_each(|tenant| _ = tenant.quotas.arrivals.send(())),
            Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}

async fn watch_journals(feed: &dyn ChangeFeed, catalog: &Catalog) {
    let mut seen = HashMap::new();
    loop {
        tokio::time::sleep(JOURNAL_INTERVAL).await;
        let tenants = catalog.listened_to();
        if tenants.is_empty() {
            continue;
        }
        let Ok(newest) = feed.newest_events(tenants.iter().map(|tenant| tenant.id).collect()).await else {
            continue;
        };
        let before = std::mem::replace(&mut seen, HashMap::from_iter(newest));
        for tenant in tenants.iter().filter(|tenant| before.get(&tenant.id) != seen.get(&tenant.id)) {
            let _ = tenant.quotas.arrivals.send(());
        }
    }
}
