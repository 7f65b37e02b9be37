//! `${NAME}` and `${file:PATH}` in the config file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::input::variables::secret_file;

pub struct References<'a> {
    /// Where `${file:…}` starts from.
    pub dir: &'a Path,
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

impl References<'_> {
    /// Replaces the references in every text of `value`. `path` names it in errors.
    pub fn resolve(&self, value: &mut Value, path: &str) -> Result<()> {
        match value {
            Value::String(text) => *text = self.text(text).with_context(|| path.to_owned())?,
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.resolve(item, path))?,
            Value::Object(fields) => {
                fields.iter_mut().try_for_each(|(name, field)| self.resolve(field, &format!("{path}.{name}")))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// A `${` that starts no reference stays, since a password may hold one. A whole text of that form is a mistake,
    /// which must not become a token that anyone can guess.
    fn text(&self, text: &str) -> Result<String> {
        let mut resolved = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            let reference = after.split_once('}').filter(|(inside, _)| is_reference(inside));
            rest = match (reference, before.strip_suffix('$')) {
                (Some((inside, after)), None) => {
                    resolved.extend([before, &self.value_of(inside)?]);
                    after
                }
                (Some(_), Some(unescaped)) => {
                    resolved.extend([unescaped, "${"]);
                    after
                }
                (None, _) => {
                    ensure!(!(text.starts_with("${") && text.ends_with('}')), "write `${{NAME}}` or `${{file:PATH}}`");
                    resolved.extend([before, "${"]);
                    after
                }
            };
        }
        Ok(resolved + rest)
    }

    fn value_of(&self, reference: &str) -> Result<String> {
        match reference.strip_prefix("file:") {
            Some(file) => secret_file(&self.dir.join(file)),
            None => (self.variable)(reference)
                .filter(|value| !value.is_empty())
                .with_context(|| format!("the variable {reference} is not set; write `$${{` to mean just `${{`")),
        }
    }
}

fn is_reference(inside: &str) -> bool {
    let is_name = !inside.is_empty() && inside.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name || inside.strip_prefix("file:").is_some_and(|path| !path.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_put_in_once_and_other_text_stays() {
        let variable = |name: &str| (name == "A").then(|| "${A}!".to_owned());
        let references = References { dir: Path::new(""), variable: &variable };
        for (given, expected) in
            [("x${A}y${A}", "x${A}!y${A}!"), ("$${A}", "${A}"), ("p$${w", "p$${w"), ("a${b c}d", "a${b c}d")]
        {
            assert_eq!(references.text(given).unwrap(), expected);
        }
        for wrong in ["${B}", "${file /x}", "${file:}", "${}"] {
            assert!(references.text(wrong).is_err(), "{wrong}");
        }
    }
}
