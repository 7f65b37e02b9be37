//! Conversions between our types and SQLite's.

use jiff::Timestamp;
use rusqlite::{
    Result, Row, ToSql,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};

use crate::{
    api::Name,
    id::TenantId,
    storage::format::{Damaged, instant},
};

impl ToSql for TenantId {
    fn to_sql(&self, slot: Assign) -> Result<()> {
        self.0.to_sql(slot)
    }
}

impl FromSql for TenantId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}

impl ToSql for Name {
    fn to_sql(&self, slot: Assign) -> Result<()> {
        (**self).to_sql(slot)
    }
}

impl FromSql for Name {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::reference(value.as_str()?).map_err(FromSqlError::other)
    }
}

impl From<Damaged> for rusqlite::Error {
    fn from(error: Damaged) -> Self {
        Self::FromSqlConversionFailure(0, rusqlite::types::Type::Blob, error.into())
    }
}

pub fn unsigned(row: &Row<'_>, column: usize) -> Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

pub fn time(row: &Row<'_>, column: usize) -> Result<Timestamp> {
    Ok(instant(row.get(column)?)?)
}

/// The bytes of a text or a blob. Damage can leave any type in a column, and then there are none.
pub fn bytes<'a>(row: &'a Row<'_>, column: usize) -> &'a [u8] {
    row.get_ref(column).ok().and_then(|value| value.as_bytes().ok()).unwrap_or_default()
}

/// Like [`bytes`], with what is not UTF-8 replaced.
pub fn text(row: &Row<'_>, column: usize) -> String {
    String::from_utf8_lossy(bytes(row, column)).into_owned()
}

/// Like [`bytes`], for a number.
pub fn number(row: &Row<'_>, column: usize) -> i64 {
    row.get(column).unwrap_or(0)
}

/// Whether SQLite found its own pages in disorder.
pub fn is_damage(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseCorrupt)
}
