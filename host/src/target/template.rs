//! Placeholders in the name of a key, an index or a routing key.

use super::Outgoing;
use crate::model::{Invalid, Name};

#[derive(Debug)]
enum Part {
    Text(String),
    Bucket,
    Event,
    Route,
}

/// A name that can differ from message to message.
#[derive(Debug)]
pub struct Template(Vec<Part>);

impl Template {
    pub fn parse(field: &str, text: &str, tenant: &Name) -> Result<Self, Invalid> {
        let mut pieces = text.split('{');
        let mut parts = vec![Part::Text(pieces.next().unwrap_or_default().to_owned())];
        for piece in pieces {
            let (name, rest) = piece.split_once('}').ok_or_else(|| Invalid::new(field, "has a `{` without `}`"))?;
            parts.push(match name {
                "tenant" => Part::Text(tenant.to_string()),
                "bucket" => Part::Bucket,
                "event" => Part::Event,
                "route" => Part::Route,
                _ => {
                    return Err(
                        Invalid::unknown("placeholder", name, ["tenant", "bucket", "event", "route"]).under(field)
                    );
                }
            });
            parts.push(Part::Text(rest.to_owned()));
        }
        Ok(Self(parts))
    }

    pub fn render(&self, outgoing: &Outgoing<'_>) -> String {
        let texts = self.0.iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Bucket => outgoing.original.bucket(),
            Part::Event => outgoing.original.name(),
            Part::Route => outgoing.attributes.route.as_deref().unwrap_or_default(),
        });
        texts.collect()
    }
}

/// A name that is the same for every message. Other braces stay, since they are hash tags to Redis.
pub fn fixed(field: &str, text: &str, tenant: &Name) -> Result<String, Invalid> {
    if let Some(varying) = ["{bucket}", "{event}", "{route}"].iter().find(|name| text.contains(**name)) {
        return Err(Invalid::new(field, format!("takes `{{tenant}}` but not `{varying}`")));
    }
    let name = text.replace("{tenant}", tenant);
    if !(1..=255).contains(&name.len()) {
        return Err(Invalid::new(field, "must be 1 to 255 bytes"));
    }
    Ok(name)
}
