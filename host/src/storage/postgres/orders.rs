//! The writes that wait for one of the node's two committing tasks. A commit takes whatever has gathered while the last
//! one ran.

use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::connection::away;
use crate::storage::{
    Result,
    queue::{Queue, Weight},
};

pub trait Write {
    type Done;

    fn weight(&self) -> Weight;
}

type Reply<W> = oneshot::Sender<Result<<W as Write>::Done>>;

/// Its queue is bounded by those who wait on it: ingest by its allowances, and each lane by one job of a kind.
pub struct Writer<W: Write>(mpsc::UnboundedSender<(W, Reply<W>)>);

/// The committing task's end of a [`Writer`].
pub struct Orders<W: Write> {
    arriving: mpsc::UnboundedReceiver<(W, Reply<W>)>,
    queue: Queue<(W, Reply<W>)>,
    /// For the commit that is under way.
    replies: Vec<Reply<W>>,
    is_failing: bool,
}

impl<W: Write> Writer<W> {
    pub fn new() -> (Self, Orders<W>) {
        let (sender, arriving) = mpsc::unbounded_channel();
        (Self(sender), Orders { arriving, queue: Queue::new(), replies: Vec::new(), is_failing: false })
    }

    /// The job is done whether or not anybody waits for it.
    pub fn queue(&self, job: W) -> oneshot::Receiver<Result<W::Done>> {
        let (reply, result) = oneshot::channel();
        let _ = self.0.send((job, reply));
        result
    }

    /// Returns once the commit is synced. An error rolls back all that share its commit.
    pub async fn write(&self, job: W) -> Result<W::Done> {
        self.queue(job).await.map_err(|_| away())?
    }
}

impl<W: Write> Orders<W> {
    /// Waits for the jobs of the next commit. [`Self::answer`] must follow.
    pub async fn next_commit(&mut self) -> Vec<W> {
        loop {
            let first = match self.queue.pause(Instant::now()) {
                _ if self.queue.is_empty() => self.arriving.recv().await,
                Duration::ZERO => None,
                pause => tokio::time::timeout(pause, self.arriving.recv()).await.ok().flatten(),
            };
            let now = Instant::now();
            for order in first.into_iter().chain(std::iter::from_fn(|| self.arriving.try_recv().ok())) {
                self.queue.push(order.0.weight(), order, now);
            }
            let jobs: Vec<W>;
            (jobs, self.replies) = self.queue.next_commit(now).into_iter().unzip();
            self.queue.take_need_to_compact();
            if !jobs.is_empty() {
                return jobs;
            }
        }
    }

    /// Takes one result for each job, in their order.
    pub fn answer(&mut self, committed: Result<Vec<W::Done>>) {
        let was_failing = std::mem::replace(&mut self.is_failing, committed.is_err());
        let replies = self.replies.drain(..);
        match committed {
            Ok(all) => replies.zip(all).for_each(|(reply, done)| drop(reply.send(Ok(done)))),
            Err(error) => {
                if !was_failing {
                    tracing::error!(%error, "the database cannot be written");
                }
                replies.for_each(|reply| drop(reply.send(Err(error.clone()))));
            }
        }
    }
}
