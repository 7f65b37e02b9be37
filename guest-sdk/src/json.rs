//! A JSON tree that is parsed only as deep as it is edited.

use std::{borrow::Cow, fmt};

use serde::Serialize;

use crate::{
    Result,
    scan::{self, Scanner},
};

/// A value inside an [`Envelope`](crate::Envelope), for edits that its helpers do not cover.
///
/// Members keep their order, and values that are never opened keep their exact text.
///
/// ```
/// use bucketsieve_sdk::{Event, Json};
///
/// let mut envelope = Event::new(r#"{"Records":[{"z":1.50,"tags":["a"],"x-id":2}]}"#).edit();
/// let record = envelope.record();
/// record.members_mut().unwrap().retain(|(name, _)| !name.starts_with("x-"));
/// record.get_mut("tags").and_then(Json::items_mut).unwrap().push("b".into());
/// assert_eq!(record.to_string(), r#"{"z":1.50,"tags":["a","b"]}"#);
/// ```
#[derive(Clone, Debug)]
pub struct Json<'a>(Node<'a>);

#[derive(Clone, Debug)]
enum Node<'a> {
    Text(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

impl<'a> Json<'a> {
    /// Serializes a value.
    ///
    /// ```
    /// assert_eq!(bucketsieve_sdk::Json::new(&[1, 2]).unwrap().to_string(), "[1,2]");
    /// ```
    pub fn new(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        Ok(Self(Node::Text(serde_json::to_string(value)?.into())))
    }

    pub(crate) fn raw(text: &'a str) -> Self {
        Self(Node::Text(text.trim_ascii().into()))
    }

    /// The string, if this is one.
    ///
    /// ```
    /// assert_eq!(bucketsieve_sdk::Json::from("a\"b").as_str().unwrap(), "a\"b");
    /// ```
    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        match &self.0 {
            Node::Text(text) => scan::string(text),
            _ => None,
        }
    }

    /// The names and values, if this is an object.
    pub fn members_mut(&mut self) -> Option<&mut Vec<(Cow<'a, str>, Self)>> {
        self.open();
        match &mut self.0 {
            Node::Object(members) => Some(members),
            _ => None,
        }
    }

    /// The items, if this is an array.
    pub fn items_mut(&mut self) -> Option<&mut Vec<Self>> {
        self.open();
        match &mut self.0 {
            Node::Array(items) => Some(items),
            _ => None,
        }
    }

    /// The member with this name, if this is an object that has one.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Self> {
        let member = self.members_mut()?.iter_mut().rfind(|(it, _)| it == name);
        member.map(|(_, value)| value)
    }

    /// The one member with this name. Makes this an object, and adds the member, if need be.
    pub(crate) fn entry(&mut self, name: &str) -> &mut Self {
        if self.members_mut().is_none() {
            self.0 = Node::Object(Vec::new());
        }
        let members = self.members_mut().expect("it was just made an object");
        // Readers see only the last of equal names, so an earlier one would escape the edit.
        let mut copies = members.iter().filter(|(it, _)| it == name).count();
        members.retain(|(it, _)| {
            let shadowed = copies > 1 && it == name;
            copies -= usize::from(shadowed);
            !shadowed
        });
        let index = members.iter().position(|(it, _)| it == name);
        let index = index.unwrap_or_else(|| {
            members.push((name.to_owned().into(), Self::raw("null")));
            members.len() - 1
        });
        &mut members[index].1
    }

    /// Splits an array or object into its parts, which stay text.
    fn open(&mut self) {
        match &self.0 {
            Node::Text(text) if !text.starts_with(['{', '[']) => {}
            Node::Text(Cow::Borrowed(text)) => self.0 = split(text, |part| part),
            Node::Text(Cow::Owned(text)) => self.0 = split(text, |part| part.into_owned().into()),
            Node::Array(_) | Node::Object(_) => {}
        }
    }

    pub(crate) fn write(&self, out: &mut String) {
        match &self.0 {
            Node::Text(text) => out.push_str(text),
            Node::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.extend((index > 0).then_some(','));
                    item.write(out);
                }
                out.push(']');
            }
            Node::Object(members) => {
                out.push('{');
                for (index, (name, value)) in members.iter().enumerate() {
                    out.extend((index > 0).then_some(','));
                    write_string(name, out);
                    out.push(':');
                    value.write(out);
                }
                out.push('}');
            }
        }
    }
}

fn split<'t, 'a>(text: &'t str, hold: impl Fn(Cow<'t, str>) -> Cow<'a, str>) -> Node<'a> {
    let part = |scanner: &mut Scanner<'t>| Json(Node::Text(hold(scanner.value().into())));
    let mut scanner = Scanner::new(text);
    if text.starts_with('[') {
        scanner.enter(b'[');
        Node::Array(std::iter::from_fn(|| scanner.more().then(|| part(&mut scanner))).collect())
    } else {
        scanner.enter(b'{');
        let member = || Some((hold(scanner.member()?), part(&mut scanner)));
        Node::Object(std::iter::from_fn(member).collect())
    }
}

fn write_string(text: &str, out: &mut String) {
    if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.push_str(&serde_json::to_string(text).expect("a string always serializes"));
    } else {
        out.extend(["\"", text, "\""]);
    }
}

impl From<&str> for Json<'_> {
    fn from(text: &str) -> Self {
        let mut quoted = String::with_capacity(text.len() + 2);
        write_string(text, &mut quoted);
        Self(Node::Text(quoted.into()))
    }
}

impl From<bool> for Json<'_> {
    fn from(value: bool) -> Self {
        Self::raw(if value { "true" } else { "false" })
    }
}

impl From<u64> for Json<'_> {
    fn from(number: u64) -> Self {
        Self(Node::Text(number.to_string().into()))
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        f.write_str(&text)
    }
}
