//! Plain values that every other part shares. Nothing here does I/O.

mod digest;
mod filter;
mod invalid;
mod limits;
mod list;
mod name;
mod object;
mod tenant;
mod text;
pub mod text_file;

pub use digest::{Digest, ShortId};
pub use filter::FilterSpec;
pub use invalid::{Invalid, from_json, from_json_beside, suggest};
pub use limits::{LimitOverrides, Limits};
pub use list::List;
pub use name::{Name, SHARED};
pub use object::merged;
pub use tenant::{KeySpec, Role, TenantId, TenantSpec};
pub use text::{causes, printable};
