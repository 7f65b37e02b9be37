//! Dotted paths into the record.

use std::str::FromStr;

const METADATA_PREFIX: &str = "x-amz-meta-";

/// One or more names. They match in any ASCII case: a slip of case must not leak a field.
pub struct Path(Vec<Name>);

#[derive(Default)]
struct Name {
    text: String,
    /// Written with a final `*`.
    is_prefix: bool,
}

/// The parts of the record that are treated specially, and the way to them.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Record,
    S3,
    Object,
    Key,
    Metadata,
    Other,
}

impl Place {
    pub fn child(self, name: &str) -> Self {
        match (self, name) {
            (Self::Record, "s3") => Self::S3,
            (Self::S3, "object") => Self::Object,
            (Self::Object, "key") => Self::Key,
            (Self::Object, "userMetadata") => Self::Metadata,
            _ => Self::Other,
        }
    }
}

impl Path {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the path goes on through this member. Past its end, it covers everything.
    pub fn allows(&self, depth: usize, name: &str, parent: Place) -> bool {
        self.0.get(depth).is_none_or(|wanted| {
            wanted.matches(name) || (parent == Place::Metadata && wanted.matches_other_spelling(name))
        })
    }

    /// Whether the path names this dotted field, or an object around it.
    pub fn covers(&self, field: &str) -> bool {
        let mut names = field.split('.');
        self.0.iter().all(|wanted| names.next().is_some_and(|name| wanted.matches(name)))
    }
}

impl Name {
    fn matches(&self, name: &str) -> bool {
        strip_prefix(name, &self.text).is_some_and(|rest| self.is_prefix || rest.is_empty())
    }

    /// Stores differ in whether metadata names carry the prefix. A pattern such as `x-amz-meta-*`
    /// is there to tell the two kinds apart, so it gets no such help.
    fn matches_other_spelling(&self, name: &str) -> bool {
        match strip_prefix(name, METADATA_PREFIX) {
            Some(bare) => self.matches(bare),
            None => strip_prefix(&self.text, METADATA_PREFIX)
                .is_some_and(|bare| !self.is_prefix && bare.eq_ignore_ascii_case(name)),
        }
    }
}

fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
}

impl FromStr for Path {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut names = Vec::new();
        let mut name = Name::default();
        let mut chars = text.chars();
        while let Some(char) = chars.next() {
            match char {
                '.' => names.push(std::mem::take(&mut name)),
                _ if name.is_prefix => return Err("has a `*` that does not end a name"),
                '*' => name.is_prefix = true,
                '\\' => match chars.next() {
                    Some(literal @ ('.' | '*' | '\\')) => name.text.push(literal),
                    _ => return Err("has a `\\` that is not followed by `.`, `*` or `\\`"),
                },
                _ => name.text.push(char),
            }
        }
        names.push(name);
        if names.iter().any(|name| name.text.is_empty() && !name.is_prefix) {
            return Err("has an empty name");
        }
        Ok(Self(names))
    }
}
