//! Plain values that every other part shares. Nothing here does I/O.

mod clock;
mod digest;
mod filter;
pub mod gzip;
mod invalid;
mod limits;
mod list;
mod name;
mod object;
mod region;
pub mod size;
mod tenant;
mod text;
pub mod text_file;
pub mod time;

pub use clock::Clock;
pub use digest::{Digest, ShortId};
pub use filter::FilterSpec;
pub use invalid::{Invalid, from_json, from_json_beside, suggest};
pub use limits::{LimitOverrides, Limits};
pub use list::List;
pub use name::{Name, SHARED};
pub use object::merged;
pub use region::is_region;
pub use tenant::{KeySpec, Role, TenantId, TenantSpec};
pub use text::{causes, printable};
