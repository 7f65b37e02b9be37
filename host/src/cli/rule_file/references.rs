//! `${…}` in a rule file: the caller's environment, other files, and the `null` that TOML lacks.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::{api::Invalid, cli::document};

pub const NULL: &str = "${null}";

pub struct Resolver<'a> {
    /// Where `${file:…}` starts from.
    dir: &'a Path,
    variable: &'a dyn Fn(&str) -> Option<String>,
    /// The variables that are needed and not set.
    pub missing: BTreeSet<String>,
    /// Those that are optional and not set.
    pub skipped: Vec<String>,
}

/// In a filter's params only a whole value is a reference, since scripts and templates have a `${…}` of their own.
fn is_read(text: &str, in_params: bool) -> bool {
    let inner = text.strip_prefix('$').and_then(|rest| rest.trim_start_matches('$').strip_prefix('{'));
    !in_params || inner.and_then(|inner| inner.strip_suffix('}')).is_some_and(|inner| !inner.contains('}'))
}

/// Makes `value` come out of a [`Resolver`] as it is now.
pub fn escape(value: &mut Value, in_params: bool) {
    match value {
        Value::String(text) if is_read(text, in_params) => *text = text.replace("${", "$${"),
        Value::Array(items) => items.iter_mut().for_each(|item| escape(item, in_params)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, it)| escape(it, in_params || name == "params")),
        _ => {}
    }
}

/// Turns `${?NAME}` into `${NAME}`.
pub fn require(value: &mut Value) {
    if let Some(rest) = value.as_str().and_then(|text| text.strip_prefix("${?")) {
        *value = format!("${{{rest}").into();
    }
}

impl<'a> Resolver<'a> {
    pub fn new(dir: &'a Path, variable: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { dir, variable, missing: BTreeSet::new(), skipped: Vec::new() }
    }

    /// `None` if the value is to be left out. `path` names it in errors.
    pub fn resolve(&mut self, value: Value, path: &str, in_params: bool) -> Result<Option<Value>, Invalid> {
        let skipped = self.skipped.len();
        let (resolved, left, all_or_none) = match value {
            Value::String(text) if is_read(&text, in_params) => {
                return self.text(&text).map_err(|error| Invalid::new(path, format!("{error:#}")));
            }
            Value::Array(items) => {
                let mut kept = Vec::new();
                for (index, item) in items.into_iter().enumerate() {
                    kept.extend(self.resolve(item, &format!("{path}[{index}]"), in_params)?);
                }
                let left = kept.len();
                (Value::Array(kept), left, false)
            }
            Value::Object(fields) => {
                let mut kept = Map::new();
                for (name, field) in fields {
                    let field = self.resolve(field, &format!("{path}.{name}"), in_params || name == "params")?;
                    kept.extend(field.map(|field| (name, field)));
                }
                let left = kept.len();
                (Value::Object(kept), left, !in_params && (path.ends_with(".headers") || path.ends_with("].secrets")))
            }
            other => return Ok(Some(other)),
        };
        let Some(unset) = self.skipped.get(skipped) else { return Ok(Some(resolved)) };
        if all_or_none && left > 0 {
            // They are saved as one, so the rest would push out the saved value of this one.
            self.missing.insert(unset.clone());
        }
        Ok((left > 0).then_some(resolved))
    }

    fn text(&mut self, text: &str) -> Result<Option<Value>> {
        if text == NULL {
            return Ok(Some(Value::Null));
        }
        let mut out = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                out.extend([before, "${"]);
                rest = after;
                continue;
            }
            let (reference, after) =
                after.split_once('}').context("a `${` has no `}`; write `$${` to mean just that")?;
            let Some(value) = self.reference(reference)? else { return Ok(None) };
            out.extend([before, &value]);
            rest = after;
        }
        Ok(Some((out + rest).into()))
    }

    fn reference(&mut self, reference: &str) -> Result<Option<String>> {
        if let Some(file) = reference.strip_prefix("file:") {
            ensure!(!file.is_empty(), "`${{file:}}` needs a file's name");
            return document::read_text(&super::beside(self.dir, file)).map(Some);
        }
        let (name, optional) = reference.strip_prefix('?').map_or((reference, false), |name| (name, true));
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            bail!("write `${{NAME}}`, `${{?NAME}}` or `${{file:PATH}}`, or `$${{` to mean just that");
        }
        // A CI system gives an empty value for a secret that it does not have.
        let value = (self.variable)(name).filter(|value| !value.is_empty());
        match value {
            None if optional => self.skipped.push(name.to_owned()),
            None => drop(self.missing.insert(name.to_owned())),
            Some(_) => {}
        }
        Ok(value.or_else(|| (!optional).then(String::new)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// With `A` set to `${B}`, and `EMPTY` to nothing.
    fn resolve(value: Value) -> (Value, Vec<String>) {
        let variable = |name: &str| [("A", "${B}"), ("EMPTY", "")].iter().find(|it| it.0 == name).map(|it| it.1.into());
        let mut resolver = Resolver::new(Path::new(""), &variable);
        (json!(resolver.resolve(value, "t", false).unwrap()), resolver.missing.into_iter().collect())
    }

    #[test]
    fn variables_are_put_in_once_and_scripts_are_left_alone() {
        let given = json!({"url": "x${A}y$${A}", "gone": "${?B}", "headers": {"k": "Bearer ${?EMPTY}"}, "n": NULL,
                           "params": {"script": "`${A}`", "secret": "${A}"}});
        let expected = json!({"url": "x${B}y${A}", "n": null, "params": {"script": "`${A}`", "secret": "${B}"}});
        assert_eq!(resolve(given), (expected, vec![]));
        assert_eq!(resolve(json!(["${B}:${EMPTY}", {"headers": {"a": "${?A}", "c": "${?C}"}}])).1, ["B", "C", "EMPTY"]);
    }

    #[test]
    fn what_is_escaped_comes_back() {
        let texts = json!(["${A}", "$${A}", "$$${", "a${A}b${", NULL, "${a${b}", "${a}${b}", "$", "${file:x}"]);
        let original = json!({"prefix": texts, "filters": [{"params": {"texts": texts}}]});
        let mut escaped = original.clone();
        escape(&mut escaped, false);
        assert_eq!(resolve(escaped), (original, vec![]));
    }
}
