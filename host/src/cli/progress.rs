//! A sign of life during long work. It shows on standard error, only at a terminal, and only once the work drags.

use std::{
    io::{IsTerminal, stderr},
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const QUIET: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

/// It is wiped when dropped, which must be before anything is printed.
pub struct Progress {
    bar: ProgressBar,
    ticker: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn start(doing: &'static str) -> Self {
        Self::new(doing, None, "{spinner} {msg} {elapsed}")
    }

    pub fn counting(doing: &'static str, steps: usize) -> Self {
        Self::new(doing, Some(steps as u64), "{spinner} {msg} {bar:24} {pos}/{len} {elapsed}")
    }

    pub async fn during<T>(doing: &'static str, work: impl Future<Output = T>) -> T {
        let _progress = Self::start(doing);
        work.await
    }

    pub fn say(&self, doing: String) {
        self.bar.set_message(doing);
    }

    pub fn step(&self) {
        self.bar.inc(1);
    }

    fn new(doing: &'static str, steps: Option<u64>, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::with_draw_target(steps, ProgressDrawTarget::hidden());
        let bar = bar.with_style(style).with_message(doing);
        let ticker = stderr().is_terminal().then(|| {
            let bar = bar.clone();
            let (stop, stopped) = mpsc::channel();
            let goes_on = move |wait| stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            let thread = thread::spawn(move || {
                if goes_on(QUIET) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    while goes_on(TICK) {
                        bar.tick();
                    }
                }
            });
            (stop, thread)
        });
        Self { bar, ticker }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.ticker.take() {
            drop(stop);
            let _ = thread.join();
        }
        self.bar.finish_and_clear();
    }
}
