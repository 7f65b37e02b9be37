//! What a filter decides.

use serde::Serialize;

use crate::Result;

/// What becomes of an event. To fail, return an error instead.
///
/// ```
/// use bucketsieve_sdk::{Event, NoParams, Result, Verdict};
///
/// fn as_text(event: &Event, _: &NoParams) -> Result<Verdict> {
///     Ok(match event.key().strip_suffix(".csv") {
///         Some(table) => Verdict::Emit(format!("reload {table}").into()),
///         None => Verdict::Drop,
///     })
/// }
/// # assert_eq!(as_text(&Event::new("{}"), &NoParams {}).unwrap(), Verdict::Drop);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Pass the event on unchanged.
    Keep,
    /// Deliver nothing.
    Drop,
    /// Pass on this envelope instead; see [`Envelope::rewrite`](crate::Envelope::rewrite).
    Rewrite(String),
    /// Deliver these bytes. Only a rule's last filter may emit.
    Emit(Vec<u8>),
}

impl Verdict {
    /// Keeps the event if `wanted`, and drops it otherwise.
    ///
    /// ```
    /// # use bucketsieve_sdk::Verdict;
    /// assert_eq!(Verdict::keep_if("a.tmp".ends_with(".jpg")), Verdict::Drop);
    /// ```
    pub fn keep_if(wanted: bool) -> Self {
        if wanted { Self::Keep } else { Self::Drop }
    }

    /// Emits a value as JSON.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Verdict, json};
    /// let verdict = Verdict::emit(&json!({"text": "hello"}))?;
    /// assert_eq!(verdict, Verdict::Emit(br#"{"text":"hello"}"#.into()));
    /// # Ok::<(), bucketsieve_sdk::Error>(())
    /// ```
    pub fn emit(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        Ok(Self::Emit(serde_json::to_vec(value)?))
    }
}
