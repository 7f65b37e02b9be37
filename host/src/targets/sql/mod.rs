//! What PostgreSQL and MySQL share: MinIO's tables, written one transaction to a batch.

mod mysql;
mod postgres;
mod table;
mod writer;

use serde_json::value::RawValue;

use super::{Message, Outgoing, settings::Format};
use crate::{api::Operation, event::Event};

#[cfg(test)]
pub use self::table::names as table_names;
pub use self::{mysql::Mysql, postgres::Postgres};

/// How long a mirror remembers a removal, so that an older event cannot undo it.
const REMOVALS_KEPT_DAYS: u32 = 7;
/// How many older ones a batch with a removal forgets. It is more than a batch can add.
const FORGOTTEN_AT_ONCE: u32 = 512;

fn encode(outgoing: &Outgoing<'_>, format: Format) -> Result<Message, String> {
    let message = outgoing.row(format, Event::wrapper)?;
    let is_json = |body: &[u8]| serde_json::from_slice::<&RawValue>(body).is_ok();
    if outgoing.emitted.is_some() && message.operation != Operation::Delete && !is_json(&message.body) {
        return Err("the table stores JSON, and the filter emitted something else".to_owned());
    }
    Ok(Message { time: outgoing.current.time(), ..message })
}
