//! The one definition of the API. Every request, answer, outcome and reason code is a type here, and nothing here does
//! I/O.
//!
//! The server parses and answers with these types, and the command line reads its answers with them. The OpenAPI file
//! and the console's types are generated from them, and their doc comments become its descriptions. The settings of
//! each kind of target are in that kind's module under `targets/`.

mod alert;
mod apply;
mod audit;
mod claim;
mod dead_letter;
mod dry_run;
mod erase;
mod filter;
mod filter_secrets;
mod health;
mod ingest;
mod invalid;
mod json_text;
mod key;
mod limits;
mod list;
mod listen;
mod module;
mod name;
mod nullable;
mod page;
mod reason;
mod replay;
mod rule;
mod rule_stats;
pub mod schema;
mod secret;
mod server;
pub mod size;
mod source;
mod store;
mod target;
mod tenant;
mod trace;
mod usage;

pub use self::{
    alert::*, apply::*, audit::*, claim::*, dead_letter::*, dry_run::*, erase::*, filter::*, filter_secrets::*,
    health::*, ingest::*, invalid::*, json_text::JsonText, key::*, limits::*, list::*, listen::*, module::*, name::*,
    page::*, reason::*, replay::*, rule::*, rule_stats::*, secret::*, server::*, source::*, store::*, target::*,
    tenant::*, trace::*, usage::*,
};

/// Makes `Display` write each variant of these enums as JSON spells it.
macro_rules! display_as_in_json {
    ($($name:ty),+) => {
        $(impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        })+
    };
}

pub(crate) use display_as_in_json;
