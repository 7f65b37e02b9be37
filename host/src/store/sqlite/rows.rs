//! Conversions between our types and SQLite's.

use jiff::Timestamp;
use rusqlite::{
    Result, Row, ToSql,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};

use crate::{
    model::{Name, TenantId},
    store::format::{Damaged, instant},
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

pub fn json<T: serde::de::DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    let parsed = serde_json::from_str(row.get_ref(column)?.as_str()?);
    parsed.map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into()))
}
