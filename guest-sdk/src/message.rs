//! Attributes of the message that the target gets.
//!
//! The last value set wins. The host limits their length and characters, and a value that it refuses
//! fails the event.
//!
//! ```
//! use bucketsieve_sdk::{Event, NoParams, Result, Verdict, message};
//! # use bucketsieve_sdk::testing::{EventBuilder, Filter};
//!
//! fn plain(event: &Event, _: &NoParams) -> Result<Verdict> {
//!     message::set_route("uploads");
//!     message::set_key(&event.key());
//!     message::set_content_type("text/plain");
//!     message::set_header("x-bucket", &event.bucket());
//!     Ok(Verdict::Emit(event.key().as_bytes().into()))
//! }
//!
//! let outcome = Filter::new(plain, "{}")?.run(EventBuilder::new("photos", "a.jpg"));
//! assert_eq!(outcome.attributes["route"], "uploads");
//! assert_eq!(outcome.attributes["key"], "a.jpg");
//! assert_eq!(outcome.attributes["content-type"], "text/plain");
//! assert_eq!(outcome.attributes["header:x-bucket"], "photos");
//! # Ok::<(), String>(())
//! ```

use crate::host;

/// Fills `{route}` in the target's routing key, subject or topic.
pub fn set_route(route: &str) {
    host::set("route", route);
}

/// Sets the message key or row key. The object's key is not affected.
pub fn set_key(key: &str) {
    host::set("key", key);
}

/// Sets the payload's content type.
pub fn set_content_type(content_type: &str) {
    host::set("content-type", content_type);
}

/// Sets a header. The authorization, host, framing, tenant and `webhook-*` headers are reserved.
pub fn set_header(name: &str, value: &str) {
    host::set(&["header:", name].concat(), value);
}
