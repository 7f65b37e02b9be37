//! Writes a batch in one transaction, and if a row spoils that, finds the row.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use jiff::Timestamp;

use crate::{
    api::Operation,
    targets::{
        Answer, Connection, Message,
        entries::{EntryPage, PAGE_ENTRIES, Scan},
        old_versions::{Findings, Removal},
        send_answers::SendAnswers,
    },
};

pub struct Row<'a> {
    pub key: &'a str,
    /// `None` removes the row.
    pub json: Option<&'a str>,
    pub time: Timestamp,
    /// 0 unless the table is a mirror.
    pub version: i64,
}

/// Why a transaction was rolled back.
pub enum Fault {
    /// The server can never store one of the rows.
    Value(String),
    /// A constraint or a trigger refused one of the rows. It may as well refuse all, so no row is given up for it.
    Constraint(String),
    /// The table has no partition for one of the rows.
    NoPartition(String),
    /// Another transaction was in the way, or the statement ran out of time.
    Conflict(String),
    /// The server is short of disk or memory, or the user is over a quota.
    Capacity(String),
    NoTable(String),
    /// No row could be written.
    Down(String),
    /// The connection broke, and the server gave no reason.
    Interrupted(String),
}

impl From<Fault> for Answer {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Value(reason) => Self::Rejected(reason),
            Fault::Constraint(reason) | Fault::Conflict(reason) | Fault::Interrupted(reason) => Self::Retry(reason),
            Fault::NoPartition(reason) => Self::Unavailable { destination: "missing partition".to_owned(), reason },
            Fault::Capacity(reason) => Self::Busy(reason, None),
            Fault::NoTable(reason) | Fault::Down(reason) => Self::Down(reason),
        }
    }
}

#[async_trait]
pub trait Database: Send {
    fn is_closed(&self) -> bool;

    /// Commits all of the rows or none. If the table has keys, no two rows have the same.
    async fn write(&mut self, rows: &[Row<'_>]) -> Result<(), Fault>;

    async fn create_tables(&mut self) -> Result<(), String>;

    /// The version id that each of these rows names, if any. A table that is missing or may not be read has none.
    async fn version_ids(&mut self, keys: &[&str]) -> Result<HashMap<String, String>, Fault>;

    /// Up to [`PAGE_ENTRIES`] keys that follow the key `after`, in the order of the table's index.
    async fn keys(&mut self, after: Option<&str>) -> Result<Vec<String>, Fault>;
}

pub struct Writer<D>(pub D);

impl<D: Database> Writer<D> {
    /// Tables are made only when missed, so a user who may just write to them needs no other right.
    async fn write(&mut self, messages: &[Message]) -> Result<(), Fault> {
        let rows = rows(messages)?;
        match self.0.write(&rows).await {
            Err(Fault::NoTable(_)) => {}
            other => return other,
        }
        // A failure does not matter if another connection has made the tables first.
        let created = self.0.create_tables().await;
        match (self.0.write(&rows).await, created) {
            (Err(Fault::NoTable(_)), Err(reason)) => Err(Fault::Down(format!("cannot create the table: {reason}"))),
            (other, _) => other,
        }
    }
}

#[async_trait]
impl<D: Database> Connection for Writer<D> {
    fn is_closed(&mut self) -> bool {
        self.0.is_closed()
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
        let mut send_answers = SendAnswers::new(messages.len());
        let mut parts = Vec::from_iter(Some(0..messages.len()));
        while let Some(part) = parts.pop() {
            let answer = match self.write(&messages[part.clone()]).await {
                Ok(()) => Answer::Done,
                Err(Fault::Value(_) | Fault::Constraint(_) | Fault::NoPartition(_)) if part.len() > 1 => {
                    let middle = part.start + part.len() / 2;
                    parts.extend([middle..part.end, part.start..middle]);
                    continue;
                }
                Err(fault @ (Fault::NoTable(_) | Fault::Down(_) | Fault::Interrupted(_))) => {
                    return send_answers.finish(Err(fault.into()));
                }
                Err(fault @ Fault::Capacity(_)) => {
                    send_answers.note_all(0..messages.len(), &fault.into());
                    break;
                }
                Err(fault) => fault.into(),
            };
            send_answers.note_all(part, &answer);
        }
        send_answers.finish(Ok(()))
    }

    async fn find_other_versions(&mut self, removals: &[Removal<'_>]) -> Result<Findings, Answer> {
        // PostgreSQL would refuse the whole question for a key with a NUL, which no row has.
        let keys = Vec::from_iter(removals.iter().map(|removal| removal.key).filter(|key| !key.contains('\0')));
        let found = if keys.is_empty() { HashMap::new() } else { self.0.version_ids(&keys).await? };
        let is_other =
            |removal: &Removal<'_>| found.get(removal.key).is_some_and(|id| !id.is_empty() && id != removal.version_id);
        Ok(removals.iter().map(is_other).map(Ok).collect())
    }

    async fn read_entries(&mut self, scan: &Scan) -> Result<EntryPage, Answer> {
        let keys = match self.0.keys(scan.cursor.as_deref()).await {
            Err(Fault::NoTable(_)) => Vec::new(),
            other => other?,
        };
        let cursor = keys.last().filter(|_| keys.len() >= PAGE_ENTRIES).cloned();
        Ok(EntryPage { keys, unidentified: 0, cursor })
    }
}

/// Filters can give several objects one key, and then the last or the newest wins. Rows with keys come sorted, so
/// that two transactions take their locks in the same order.
fn rows(messages: &[Message]) -> Result<Vec<Row<'_>>, Fault> {
    let mut appended = Vec::new();
    let mut keyed = BTreeMap::<_, Row<'_>>::new();
    let now = Timestamp::now();
    for message in messages {
        let json = (message.operation != Operation::Delete).then(|| str::from_utf8(&message.body)).transpose();
        let row = Row {
            key: &message.key,
            json: json.map_err(|_| Fault::Value("the record is not UTF-8".to_owned()))?,
            time: message.time.unwrap_or(now),
            version: message.version.unwrap_or_default().cast_signed(),
        };
        if message.operation == Operation::Send {
            appended.push(row);
        } else if keyed.get(row.key).is_none_or(|other| other.version <= row.version) {
            keyed.insert(row.key, row);
        }
    }
    appended.extend(keyed.into_values());
    Ok(appended)
}
