//! Conversions between our types and SQLite's, and paging.

use jiff::Timestamp;
use rusqlite::{
    Result, Row, ToSql,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};

use crate::{
    model::{Name, TenantId},
    store::{PAGE_BYTES, Page},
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

/// SQLite's integers are signed. A larger number stands for "no bound".
pub fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub fn unsigned(row: &Row<'_>, column: usize) -> Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

pub fn time(row: &Row<'_>, column: usize) -> Result<Timestamp> {
    instant(row.get(column)?)
}

pub fn instant(milliseconds: i64) -> Result<Timestamp> {
    Timestamp::from_millisecond(milliseconds).map_err(super::packed::damaged)
}

pub fn json<T: serde::de::DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    let parsed = serde_json::from_str(row.get_ref(column)?.as_str()?);
    parsed.map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into()))
}

/// Takes items until there are `limit`, or their sizes fill a page.
pub fn page<T>(mut rows: impl Iterator<Item = Result<T>>, limit: usize, size: impl Fn(&T) -> usize) -> Result<Page<T>> {
    let (mut items, mut bytes) = (Vec::new(), 0);
    while let Some(item) = rows.next().transpose()? {
        if items.len() >= limit || bytes >= PAGE_BYTES {
            return Ok(Page { items, more: true });
        }
        bytes += size(&item);
        items.push(item);
    }
    Ok(Page { items, more: false })
}
