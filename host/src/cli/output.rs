//! Prints answers: tables for people, JSON for scripts.

use std::io::{ErrorKind, IsTerminal, Write, stdout};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::client::Reply;
use crate::{
    api::{Listing, is_set},
    printable::printable,
};

const MAX_CELL_BYTES: usize = 200;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

/// Not a failure, but what `--exit-code` asks to be told.
#[derive(Debug, thiserror::Error)]
#[error("there are differences, or there is trouble")]
pub struct Differs;

impl Differs {
    /// 1 is an error, and 2 a wrong command line.
    pub const CODE: u8 = 3;

    pub fn exit_if(differs: bool) -> Result<()> {
        if differs { Err(Self.into()) } else { Ok(()) }
    }
}

/// The lines of a unified diff, safe for a terminal, and in colour if they go to one.
pub fn diff_lines(diff: &str, indent: &str) -> Vec<String> {
    let colour = stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    // Line numbers would say nothing, since there is no file to find them in.
    let lines = diff.split_terminator('\n').enumerate().filter(|(index, line)| *index > 0 || !line.starts_with("@@"));
    let show = |(_, line): (usize, &str)| match (printable(line, usize::MAX), line.chars().next()) {
        (line, Some('-')) if colour => format!("{indent}\x1b[31m{line}\x1b[0m"),
        (line, Some('+')) if colour => format!("{indent}\x1b[32m{line}\x1b[0m"),
        (line, _) if line.starts_with("@@") => format!("{indent} …"),
        (line, _) => format!("{indent}{line}"),
    };
    lines.map(show).collect()
}

/// A reader that has gone is no error, so that the command still does its work and exits with its own result.
pub fn print(text: impl std::fmt::Display) -> Result<()> {
    print_or_stop(text).or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) })
}

/// For output that has no end. The command stops, with success, when the reader has gone.
pub fn print_or_stop(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(stdout(), "{text}")?)
}

pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// A value on one line, safe for a terminal.
pub fn plain(value: &Value, max_bytes: usize) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => printable(text, max_bytes),
        Value::Array(items) if items.is_empty() => "-".to_owned(),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.iter().map(|item| plain(item, max_bytes)).collect::<Vec<_>>().join(", ")
        }
        other => printable(&other.to_string(), max_bytes),
    }
}

/// All of a value on one line, safe for a terminal.
pub fn text(value: &impl Serialize) -> String {
    plain(&json!(value), usize::MAX)
}

/// One column of a table of `T`.
pub struct Column<T> {
    pub name: &'static str,
    pub cell: fn(&T) -> Value,
}

/// The columns that show these fields. A field may be nested, as `spec.bucket` is, and its last name heads the column.
macro_rules! columns {
    ($($($field:ident).+),+ $(,)?) => {
        vec![$($crate::cli::output::Column {
            name: [$(stringify!($field)),+].last().copied().unwrap_or_default(),
            cell: |row: &Self| serde_json::json!(row.$($field).+),
        }),+]
    };
}

pub(super) use columns;

/// What a list shows as one row of a table.
pub trait Row: Sized {
    fn columns() -> Vec<Column<Self>>;
}

impl Output {
    /// Prints `answer` with `--json`, and otherwise what `for_people` makes of it.
    pub fn show(self, answer: &Value, for_people: impl FnOnce() -> String) -> Result<()> {
        print(if self.json { format!("{answer:#}") } else { for_people() })
    }

    /// One line for each field that has a value.
    pub fn object<T>(self, answer: &Reply<T>) -> Result<()> {
        let fields = answer.json.as_object().into_iter().flatten().filter(|(_, value)| is_set(value));
        self.show(&answer.json, || align(fields.map(|(name, value)| vec![name.clone(), text(value)]).collect()))
    }

    /// One row for each of a page's items.
    pub fn table<T: Row>(self, page: &Reply<Listing<T>>) -> Result<()> {
        self.show(&page.json, || table(&page.value.items))
    }
}

pub fn align(rows: Vec<Vec<String>>) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, width): (&String, &usize)| format!("{cell}{}", " ".repeat(width - cell.chars().count() + 2));
        row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn table<T: Row>(rows: &[T]) -> String {
    let columns = T::columns();
    let head = columns.iter().map(|column| column.name.to_uppercase()).collect();
    let cells = |row| columns.iter().map(|column| plain(&(column.cell)(row), MAX_CELL_BYTES)).collect();
    align(std::iter::once(head).chain(rows.iter().map(cells)).collect())
}
