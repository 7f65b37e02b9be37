//! The tasks without which the server would seem healthy and yet not do its work.

use std::collections::HashMap;

use tokio::task::{Id, JoinSet};

/// No core task ends while the server runs. Dropping this aborts them all.
#[derive(Default)]
pub struct CoreTasks {
    running: JoinSet<()>,
    names: HashMap<Id, &'static str>,
}

impl CoreTasks {
    /// `name` completes "the task that …".
    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.names.insert(self.running.spawn(task).id(), name);
    }

    /// Completes when a task has returned or panicked, and says which.
    pub async fn failure(&mut self) -> String {
        match self.running.join_next_with_id().await {
            Some(Ok((id, ()))) => format!("the task that {} has ended", self.names[&id]),
            Some(Err(error)) => format!("the task that {} has failed: {error}", self.names[&error.id()]),
            None => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_task_that_returns_or_panics_is_named() {
        let mut tasks = CoreTasks::default();
        assert_eq!(tasks.failure().now_or_never(), None);
        tasks.spawn("goes on", std::future::pending());
        tasks.spawn("returns", async {});
        assert_eq!(tasks.failure().await, "the task that returns has ended");

        tasks.spawn("panics", async { panic!("a bug") });
        let failure = tasks.failure().await;
        assert!(failure.starts_with("the task that panics has failed") && failure.contains("a bug"), "{failure}");
        assert_eq!(tasks.failure().now_or_never(), None);
    }
}
