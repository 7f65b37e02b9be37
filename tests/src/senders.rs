//! Posts numbered events without end, as a store with a queue does: each one again until it is acknowledged.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::task::JoinSet;

use crate::{Api, events, eventually};

const SENDERS: u64 = 8;
/// Each sender has objects of its own, so an object's events are acknowledged in the order of their numbers.
const OBJECTS: u64 = 3 * SENDERS;
const MAX_EVENTS: u64 = 10_000_000;
const MAX_TRIES: u32 = 30_000;

pub struct Senders {
    acknowledged: Arc<Mutex<BTreeMap<u64, String>>>,
    stop: Arc<AtomicBool>,
    tasks: JoinSet<()>,
}

impl Senders {
    /// Each sender waits for `pause` between two events.
    pub fn start(source: &Api, pause: Duration) -> Self {
        Self::across(&[vec![source.clone()]], pause)
    }

    /// Each of `tenants` is one source, as each node serves it. An object belongs to one tenant, and each try goes to any
    /// node, as through a load balancer that knows nothing of their health.
    pub fn across(tenants: &[Vec<Api>], pause: Duration) -> Self {
        let mut senders = Self { acknowledged: Arc::default(), stop: Arc::default(), tasks: JoinSet::new() };
        for sender in 0..SENDERS {
            let tenants = tenants.to_vec();
            let acknowledged = Arc::clone(&senders.acknowledged);
            let stop = Arc::clone(&senders.stop);
            senders.tasks.spawn(async move {
                for number in (sender..MAX_EVENTS).step_by(SENDERS as usize).take_while(|_| !stop.load(SeqCst)) {
                    let object = format!("k{}", number % OBJECTS);
                    let nodes = &tenants[(number % OBJECTS) as usize % tenants.len()];
                    post(nodes, events::minio(&object, number)).await;
                    acknowledged.lock().unwrap().insert(number, object);
                    tokio::time::sleep(pause).await;
                }
            });
        }
        senders
    }

    /// Waits until `count` more events have been acknowledged.
    pub async fn progress(&self, count: usize) {
        let now = || self.acknowledged.lock().unwrap().len();
        let goal = now() + count;
        eventually("acknowledgements", async || (now() >= goal).then_some(())).await;
    }

    /// The number and the object of each event that was posted.
    pub async fn finish(self) -> BTreeMap<u64, String> {
        self.stop.store(true, SeqCst);
        self.tasks.join_all().await;
        self.acknowledged.lock().unwrap().clone()
    }
}

async fn post(nodes: &[Api], body: String) {
    let patience = if nodes.len() > 1 { Duration::from_millis(700) } else { Duration::MAX };
    for _ in 0..MAX_TRIES {
        let call = nodes[fastrand::usize(..nodes.len())].try_call("POST", "/v1/ingest", &[], body.clone());
        if tokio::time::timeout(patience, call).await.ok().flatten().is_some_and(|answer| answer.status == 200) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("the server stays away");
}
