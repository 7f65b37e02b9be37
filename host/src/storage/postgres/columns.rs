//! Conversions between our types and PostgreSQL's columns.

use tokio_postgres::{
    Row,
    types::{FromSql, Type},
};

use crate::{
    api::Name,
    id::TenantId,
    storage::{
        LaneKey,
        format::{Damaged, chunk::Chunk, damaged},
    },
};

/// Text as it is stored.
struct RawText<'a>(&'a [u8]);

impl<'a> FromSql<'a> for RawText<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        Ok(Self(raw))
    }

    fn accepts(column: &Type) -> bool {
        *column == Type::TEXT
    }
}

/// A column of text in which damage may have left bytes that are not UTF-8. Reading those as a `String` would panic.
pub fn text(row: &Row, column: &str) -> String {
    String::from_utf8_lossy(row.get::<_, RawText<'_>>(column).0).into_owned()
}

/// PostgreSQL's text cannot hold a NUL.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

pub fn unsigned(row: &Row, column: &str) -> u64 {
    row.get::<_, i64>(column).cast_unsigned()
}

/// From a row that starts with `tenant, target`.
pub fn key_of(row: &Row) -> Result<LaneKey, Damaged> {
    Ok(LaneKey { tenant: TenantId(row.get(0)), target: Name::reference(row.get(1)).map_err(damaged)? })
}

/// From the columns `last, run, objects, entries`, which start at `at`.
pub fn chunk_at(row: &Row, at: usize) -> Result<Chunk, Damaged> {
    Chunk::unpack(row.get(at), row.get(at + 1), row.get(at + 2), row.get(at + 3))
}
