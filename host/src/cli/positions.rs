//! Finds where in a file a field such as `rules.images.filters[0].params` is written.

use serde_saphyr::granit_parser::{Event, Parser, Span};
use toml::de::{DeTable, DeValue};

use super::document::{Document, Format};
use crate::input::text::position_at;

/// Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// A value of the file, with the values inside it.
pub struct Outline {
    /// How a field's path names it, as in `.bucket` or `[0]`.
    step: String,
    at: Position,
    text: Option<String>,
    children: Vec<Self>,
}

impl Outline {
    pub fn of(document: &Document) -> Self {
        let mut root = Self::new(String::new(), Position { line: 1, column: 1 });
        if document.format == Format::Toml {
            DeTable::parse(&document.text).iter().for_each(|table| root.read_table(table.get_ref(), &document.text));
        } else {
            // JSON is YAML too.
            let mut events = Parser::new_from_str(&document.text).map_while(Result::ok);
            next_node(&mut events).into_iter().for_each(|(first, _)| root.read_node(first, &mut events));
        }
        root
    }

    /// The position of the longest start of `field` that the file has, and how long that start is.
    pub fn find(&self, field: &str) -> (usize, Position) {
        self.follow(&if field.starts_with('[') { field.to_owned() } else { format!(".{field}") })
    }

    fn follow(&self, path: &str) -> (usize, Position) {
        let steps = self.children.iter().flat_map(|child| {
            // An item of a list of rules is named by its `name`.
            let name = child.children.iter().find(|field| field.step == ".name").and_then(|field| field.text.as_ref());
            let by_name = name.filter(|_| child.step.starts_with('[')).map(|name| format!(".{name}"));
            [Some(child.step.clone()), by_name].into_iter().flatten().map(move |step| (step, child))
        });
        let deeper = steps.filter_map(|(step, child)| {
            let rest = path.strip_prefix(&step).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
            let (length, at) = child.follow(rest);
            Some((step.len() + length, at))
        });
        deeper.max_by_key(|(length, _)| *length).unwrap_or((0, self.at))
    }

    fn new(step: String, at: Position) -> Self {
        Self { step, at, text: None, children: Vec::new() }
    }

    fn read_table(&mut self, table: &DeTable<'_>, source: &str) {
        for (key, value) in table {
            self.add_toml(format!(".{}", key.get_ref()), key.span().start, value.get_ref(), source);
        }
    }

    fn add_toml(&mut self, step: String, offset: usize, value: &DeValue<'_>, source: &str) {
        let (line, column) = position_at(source, offset);
        let mut child = Self::new(step, Position { line, column });
        match value {
            DeValue::Table(table) => child.read_table(table, source),
            DeValue::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    child.add_toml(format!("[{index}]"), item.span().start, item.get_ref(), source);
                }
            }
            other => child.text = other.as_str().map(str::to_owned),
        }
        self.children.push(child);
    }

    fn read_node<'a>(&mut self, first: Event<'a>, events: &mut impl Iterator<Item = (Event<'a>, Span)>) {
        let is_list = matches!(first, Event::SequenceStart { .. });
        if let Event::Scalar { value, .. } = first {
            self.text = Some(value.into_owned());
            return;
        }
        if !is_list && !matches!(first, Event::MappingStart { .. }) {
            return;
        }
        while let Some((start, span)) = next_node(events) {
            let at = Position { line: span.start.line(), column: span.start.col() + 1 };
            let mut child = Self::new(format!("[{}]", self.children.len()), at);
            child.read_node(start, events);
            if !is_list {
                child = Self::new(format!(".{}", child.text.unwrap_or_default()), at);
                next_node(events).into_iter().for_each(|(value, _)| child.read_node(value, events));
            }
            self.children.push(child);
        }
    }
}

/// The first event of the next value, or `None` at the end of a list or a mapping.
fn next_node<'a>(events: &mut impl Iterator<Item = (Event<'a>, Span)>) -> Option<(Event<'a>, Span)> {
    let is_end = |event: &Event<'_>| matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. });
    let is_start = |event: &Event<'_>| {
        matches!(
            event,
            Event::Scalar { .. } | Event::Alias { .. } | Event::SequenceStart { .. } | Event::MappingStart { .. }
        )
    };
    events.find(|(event, _)| is_start(event) || is_end(event)).filter(|(event, _)| is_start(event))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_in_every_format_and_a_missing_one_at_its_parent() {
        for (format, text, expected) in [
            (Format::Yaml, "# é\nrules:\n  a.b:\n    filters:\n      - {module: é, params: 1}\n", [(5, 21), (3, 3)]),
            (Format::Yaml, "rules:\n  - name: a.b\n    filters: [{params: 1}]\n", [(3, 16), (2, 5)]),
            (Format::Toml, "\n[rules.'a.b']\nfilters = [{module = 'é', params = 1}]\n", [(3, 27), (2, 8)]),
            (Format::Json, "{\"rules\": {\n\t\"a.b\": {\"filters\": [{\"params\": 1}]}}}", [(2, 23), (2, 2)]),
        ] {
            let document =
                Document { path: "".into(), text: text.to_owned(), format, value: format.parse(text).unwrap() };
            let outline = Outline::of(&document);
            let found = ["rules.a.b.filters[0].params.x", "rules.a.b.bucket"].map(|field| outline.find(field).1);
            assert_eq!(found.map(|at| (at.line, at.column)), expected, "{text}");
        }
    }
}
