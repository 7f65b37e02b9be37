//! All that is wrong with some files, each at its line and column.

use std::fmt;

use super::{
    document::Document,
    positions::{Outline, Position},
};
use crate::api::Invalid;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    /// `None` if the message says where.
    pub place: Option<(String, Position)>,
    pub message: String,
}

#[derive(Debug, Default, thiserror::Error)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// Places each error in the document that has most of its field.
    pub fn locate(documents: &[Document], errors: impl IntoIterator<Item = Invalid>) -> Self {
        let outlines: Vec<_> = documents.iter().map(|document| (document, Outline::of(document))).collect();
        let place = |field: &str| {
            let found = outlines.iter().map(|(document, outline)| (outline.find(field), document));
            let ((_, at), document) = found.max_by_key(|((length, _), _)| *length)?;
            Some((document.path.display().to_string(), at))
        };
        let mut problems: Vec<_> = errors
            .into_iter()
            .map(|error| Problem { place: place(&error.field), message: error.to_string() })
            .collect();
        problems.sort();
        Self(problems)
    }

    /// Adds the problems that `error` stands for.
    pub fn add(&mut self, error: anyhow::Error) {
        match error.downcast::<Self>() {
            Ok(more) => self.0.extend(more.0),
            Err(other) => self.0.push(Problem { place: None, message: format!("{other:#}") }),
        }
    }

    pub fn into_result(self) -> anyhow::Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self.into()) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, Position { line, column })) = &self.place {
            write!(f, "{file}:{line}:{column}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// Each starts a line, where editors and CI systems look for a position.
impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [Problem { place: None, message }] => return f.write_str(message),
            [_] => f.write_str("1 error")?,
            all => write!(f, "{} errors", all.len())?,
        }
        self.0.iter().try_for_each(|problem| write!(f, "\n{problem}"))
    }
}
