//! Keeps the removal of an object's old version from removing the entry of its current one.
//!
//! A store reports both alike, so the entry itself is asked which version it is of. A lane sends one message of an
//! object at a time, so the entry does not change between the question and the removal.

use super::{Answer, Connection, Message};

/// Where an entry names its version: in a record, in a CloudEvent's record, or in what a filter has emitted.
pub const PATHS: [&[&str]; 3] =
    [&["Records", "0", "s3", "object", "versionId"], &["data", "s3", "object", "versionId"], &["versionId"]];

/// The removal of one version of the object whose entry is `key`.
pub struct Removal<'a> {
    pub key: &'a str,
    pub version_id: &'a str,
}

/// For each [`Removal`], whether its entry names another version, or why that cannot be told now.
///
/// An entry that is missing, names no version, or may not be read is of no other version.
pub type Findings = Vec<Result<bool, Answer>>;

/// Like [`Connection::send`], but a removal of another version than the entry's is done without being sent.
pub(super) async fn send(connection: &mut dyn Connection, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
    let removals =
        Vec::from_iter(messages.iter().filter_map(|message| {
            Some(Removal { key: &message.key, version_id: message.removed_version.as_deref()? })
        }));
    if removals.is_empty() {
        return connection.send(messages).await;
    }
    let mut findings = connection.find_other_versions(&removals).await?.into_iter();
    let known = |message: &Message| match message.removed_version.as_ref().and_then(|_| findings.next())? {
        Ok(is_other) => is_other.then_some(Answer::Done),
        Err(answer) => Some(answer),
    };
    let known: Vec<Option<Answer>> = messages.iter().map(known).collect();
    let rest = messages.iter().zip(&known).filter(|(_, known)| known.is_none());
    let rest: Vec<Message> = rest.map(|(message, _)| message.clone()).collect();
    let mut sent = if rest.is_empty() { Vec::new() } else { connection.send(&rest).await? }.into_iter();
    let answers = known.into_iter().filter_map(|known| known.or_else(|| sent.next()));
    Ok(answers.collect())
}
