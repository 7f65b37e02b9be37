//! Runs a filter natively, for `cargo test`.
//!
//! Params are parsed and errors are reported as in the sandbox. The host's limits and checks do not
//! apply, state is not reset between events, and a panic fails the test.
//!
//! ```
//! use bucketsieve_sdk::testing::{EventBuilder, Filter};
//! use bucketsieve_sdk::{Event, NoParams, Result, Verdict, json};
//!
//! fn key_only(event: &Event, _: &NoParams) -> Result<Verdict> {
//!     Verdict::emit(&json!({"key": event.key()}))
//! }
//!
//! let outcome = Filter::new(key_only, json!({}))?.run(EventBuilder::new("photos", "a b.jpg"));
//! assert_eq!(outcome.json(), json!({"key": "a b.jpg"}));
//! # Ok::<(), String>(())
//! ```

mod builder;

use std::{collections::BTreeMap, fmt::Display};

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::builder::EventBuilder;
use crate::{
    Event, Result, Verdict,
    export::{Configured, bind},
    log::Level,
    recorder,
};

/// A filter with its params.
pub struct Filter(Configured);

/// What a filter did with one event.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The verdict, or the failure message.
    pub verdict: Result<Verdict, String>,
    /// What it set: `route`, `key`, `content-type` and `header:NAME`.
    pub attributes: BTreeMap<String, String>,
    /// What it logged.
    pub logs: Vec<(Level, String)>,
}

impl Filter {
    /// Mirrors `export!(filter)`. `params` is JSON text or a `json!` value, and the error is the
    /// message that saving the rule would give.
    pub fn new<P: DeserializeOwned + 'static>(
        filter: impl Fn(&Event, &P) -> Result<Verdict> + 'static,
        params: impl Display,
    ) -> Result<Self, String> {
        Self::configured(filter, Ok, params)
    }

    /// Mirrors `export!(filter, configure = configure)`.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, NoParams, Result, Verdict, testing::Filter};
    /// fn configure(_: NoParams) -> Result<u64> {
    ///     Err("not today".into())
    /// }
    ///
    /// let filter = Filter::configured(|_, _| Ok(Verdict::Keep), configure, "{}");
    /// assert_eq!(filter.err().unwrap(), "not today");
    /// ```
    pub fn configured<P: DeserializeOwned, S: 'static>(
        filter: impl Fn(&Event, &S) -> Result<Verdict> + 'static,
        configure: impl FnOnce(P) -> Result<S>,
        params: impl Display,
    ) -> Result<Self, String> {
        let bound = bind(filter, configure, &params.to_string());
        bound.map(Self).map_err(|error| error.to_string())
    }

    /// Runs the filter on an [`EventBuilder`], or on an envelope as text or as a `json!` value.
    pub fn run(&self, event: impl Display) -> Outcome {
        recorder::take();
        let verdict = (self.0)(&Event::new(&event.to_string()));
        let recorder::Recording { attributes, logs } = recorder::take();
        Outcome { verdict: verdict.map_err(|error| error.to_string()), attributes, logs }
    }
}

impl Outcome {
    /// What was emitted or rewritten, as text. Panics on any other verdict.
    #[track_caller]
    pub fn text(&self) -> &str {
        match &self.verdict {
            Ok(Verdict::Rewrite(text)) => text,
            Ok(Verdict::Emit(bytes)) => str::from_utf8(bytes).expect("the output is not UTF-8"),
            other => panic!("the filter gave no output: {other:?}"),
        }
    }

    /// What was emitted or rewritten, parsed. Panics on any other verdict.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.text()).expect("the output is not JSON")
    }

    /// The rewritten event. Panics on any other verdict.
    #[track_caller]
    pub fn event(&self) -> Event<'_> {
        match &self.verdict {
            Ok(Verdict::Rewrite(text)) => Event::new(text),
            other => panic!("the filter did not rewrite the event: {other:?}"),
        }
    }
}
