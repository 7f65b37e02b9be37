//! Changes a few values of a record without reading or writing the rest.

use std::ops::Range;

use serde_json::value::RawValue;

use crate::event::json;

/// Replacements in a record, which never overlap.
pub struct Edits<'a> {
    record: &'a str,
    /// All the new text, one piece after another.
    new: String,
    /// What goes from `record`, and what comes in its place from `new`.
    list: Vec<(Range<usize>, Range<usize>)>,
}

impl<'a> Edits<'a> {
    pub fn of(record: &'a str) -> Self {
        Self { record, new: String::with_capacity(256), list: Vec::with_capacity(6) }
    }

    /// The bytes of new text so far.
    pub fn added(&self) -> usize {
        self.new.len()
    }

    /// `raw` must have been read from the record.
    pub fn span(&self, raw: &RawValue) -> Range<usize> {
        let start = raw.get().as_ptr().addr() - self.record.as_ptr().addr();
        start..start + raw.get().len()
    }

    pub fn splice(&mut self, old: Range<usize>, write: impl FnOnce(&mut String)) {
        let start = self.new.len();
        write(&mut self.new);
        self.list.push((old, start..self.new.len()));
    }

    pub fn set_text(&mut self, raw: &RawValue, text: &str) {
        self.splice(self.span(raw), |new| json::push_text(new, text));
    }

    /// Removes the member with this value, from an object that has another.
    pub fn remove(&mut self, raw: &RawValue) {
        let Range { start, end } = self.span(raw);
        let name = self.record[..start].rmatch_indices('"').nth(1).map_or(start, |(at, _)| at);
        let member = match self.record[..name].trim_ascii_end().strip_suffix(',') {
            Some(before) => before.len()..end,
            None => name..self.record[end..].find(',').map_or(end, |comma| end + comma + 1),
        };
        self.splice(member, |_| {});
    }

    /// Appends the new record, and returns where the text at `old` now starts, or what was inserted there.
    pub fn apply(mut self, out: &mut String, old: usize) -> usize {
        self.list.sort_unstable_by_key(|(old, _)| (old.start, old.end));
        let mut from = 0;
        let mut moved = out.len() + old;
        for (gone, new) in self.list {
            out.extend([&self.record[from..gone.start], &self.new[new]]);
            from = gone.end;
            if gone.start < old {
                moved = out.len() + (old - from);
            }
        }
        out.push_str(&self.record[from..]);
        moved
    }
}
