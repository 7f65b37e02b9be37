//! A future that goes on when its caller drops it, without the cost of a task while the caller stays.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

/// Polls `work` in place. If it is dropped before the end, `adopt` gets the rest and must see it through.
pub struct Uncancellable<F, A: FnOnce(Pin<Box<F>>)>(Option<(Pin<Box<F>>, A)>);

impl<F, A: FnOnce(Pin<Box<F>>)> Uncancellable<F, A> {
    pub fn new(work: F, adopt: A) -> Self {
        Self(Some((Box::pin(work), adopt)))
    }
}

impl<F: Future, A: FnOnce(Pin<Box<F>>) + Unpin> Future for Uncancellable<F, A> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // The work is taken out while it runs, so that work that panics is not adopted and polled again.
        let (mut work, adopt) = self.0.take().expect("a future is not polled after its end");
        let polled = work.as_mut().poll(context);
        if polled.is_pending() {
            self.0 = Some((work, adopt));
        }
        polled
    }
}

impl<F, A: FnOnce(Pin<Box<F>>)> Drop for Uncancellable<F, A> {
    fn drop(&mut self) {
        if let Some((work, adopt)) = self.0.take() {
            adopt(work);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, panic::AssertUnwindSafe};

    use futures_util::FutureExt;
    use tokio::sync::{Semaphore, oneshot};

    use super::*;

    #[tokio::test]
    async fn dropped_work_keeps_its_permit_and_runs_to_its_end() {
        let memory = Semaphore::new(1);
        let permit = memory.try_acquire().unwrap();
        let (commit, committed) = oneshot::channel();
        let work = async move {
            let _permit = permit;
            committed.await
        };
        let mut rest = None;
        assert!(Uncancellable::new(work, |work| rest = Some(work)).now_or_never().is_none());
        assert_eq!(memory.available_permits(), 0);

        commit.send(7).unwrap();
        assert_eq!(rest.unwrap().await, Ok(7));
        assert_eq!(memory.available_permits(), 1);
    }

    #[tokio::test]
    async fn work_that_has_ended_or_panicked_is_not_adopted() {
        let adoptions = Cell::new(0);
        for panics in [false, true] {
            let work = async move {
                tokio::task::yield_now().await;
                assert!(!panics);
            };
            let guarded = Uncancellable::new(work, |_| adoptions.set(adoptions.get() + 1));
            assert_eq!(AssertUnwindSafe(guarded).catch_unwind().await.is_err(), panics);
        }
        assert_eq!(adoptions.get(), 0);
    }
}
