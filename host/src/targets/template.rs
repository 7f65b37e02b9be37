//! Placeholders in the name of a key, an index, a table, a routing key, a subject, a topic or a URL.

use super::Outgoing;
use crate::api::{Invalid, Name};

/// The placeholders whose values an event or a filter chooses.
pub const VARYING: [&str; 3] = ["{bucket}", "{event}", "{route}"];

const IN_NAME: [&str; 4] = ["tenant", "bucket", "event", "route"];
pub const IN_URL: [&str; 5] = ["tenant", "bucket", "event", "route", "key"];

#[derive(Debug)]
enum Part {
    Text(String),
    Bucket,
    Event,
    Route,
    Key,
}

impl Part {
    fn text<'a>(&'a self, outgoing: &Outgoing<'a>) -> &'a str {
        match self {
            Self::Text(text) => text,
            Self::Bucket => outgoing.original.bucket(),
            Self::Event => outgoing.original.name(),
            Self::Route => outgoing.attributes.route.as_deref().unwrap_or_default(),
            // The operator's filters may have redacted the original's key.
            Self::Key => outgoing.current.key(),
        }
    }
}

/// How many names a template can give.
#[derive(Clone, Copy, Debug)]
pub enum Destinations {
    One,
    Many,
}

/// A name that can differ from message to message.
#[derive(Debug)]
pub struct Template(Vec<Part>);

impl Template {
    pub fn parse(field: &str, text: &str, tenant: &Name) -> Result<Self, Invalid> {
        Self::parse_with(field, text, tenant, &IN_NAME)
    }

    pub fn parse_with(field: &str, text: &str, tenant: &Name, known: &[&'static str]) -> Result<Self, Invalid> {
        let mut pieces = text.split('{');
        let mut parts = vec![Part::Text(pieces.next().unwrap_or_default().to_owned())];
        for piece in pieces {
            let (name, rest) = piece.split_once('}').ok_or_else(|| Invalid::new(field, "has a `{` without `}`"))?;
            parts.push(match name {
                "tenant" => Part::Text(tenant.to_string()),
                "bucket" => Part::Bucket,
                "event" => Part::Event,
                "route" => Part::Route,
                "key" if known.contains(&name) => Part::Key,
                _ => return Err(Invalid::unknown("placeholder", name, known.iter().copied()).under(field)),
            });
            parts.push(Part::Text(rest.to_owned()));
        }
        Ok(Self(parts))
    }

    pub fn varies(&self) -> bool {
        self.0.iter().any(|part| !matches!(part, Part::Text(_)))
    }

    pub fn has_key(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Key))
    }

    pub fn destinations(&self) -> Destinations {
        if self.varies() { Destinations::Many } else { Destinations::One }
    }

    pub fn render(&self, outgoing: &Outgoing<'_>) -> String {
        self.0.iter().map(|part| part.text(outgoing)).collect()
    }

    /// Like [`Self::render`], with `_` for each character of a placeholder's value that is not `allowed`.
    pub fn render_within(&self, outgoing: &Outgoing<'_>, allowed: fn(char) -> bool) -> String {
        self.render_with(outgoing, |value, name| name.extend(value.chars().map(|c| if allowed(c) { c } else { '_' })))
    }

    /// Like [`Self::render`], where `append` adds a placeholder's value to the name.
    pub fn render_with(&self, outgoing: &Outgoing<'_>, append: impl Fn(&str, &mut String)) -> String {
        let mut name = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => name.push_str(text),
                _ => append(part.text(outgoing), &mut name),
            }
        }
        name
    }

    /// The name with one harmless letter for each placeholder, by which the rest can be checked.
    pub fn sample(&self) -> String {
        self.0.iter().map(|part| if let Part::Text(text) = part { text } else { "x" }).collect()
    }
}

/// A name that is the same for every message. Other braces stay, since they are hash tags to Redis.
pub fn fixed(field: &str, text: &str, tenant: &Name) -> Result<String, Invalid> {
    if let Some(varying) = VARYING.iter().find(|name| text.contains(**name)) {
        return Err(Invalid::new(field, format!("takes `{{tenant}}` but not `{varying}`")));
    }
    let name = text.replace("{tenant}", tenant);
    if !(1..=255).contains(&name.len()) {
        return Err(Invalid::new(field, "must be 1 to 255 bytes"));
    }
    Ok(name)
}
