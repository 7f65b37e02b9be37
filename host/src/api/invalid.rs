//! Errors in what a user wrote: the field, the cause and the nearest valid name.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::printable::printable;

/// Input that is refused. `field` is a path such as `filters[0].module`, or empty for the input as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub field: String,
    pub message: String,
    /// Further fields of which the same is true.
    pub others: Vec<String>,
}

impl Invalid {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into(), others: Vec::new() }
    }

    /// `message` is true of each of `fields`.
    pub fn of_several(fields: Vec<String>, message: String) -> Self {
        let mut fields = fields.into_iter();
        Self { field: fields.next().unwrap_or_default(), message, others: fields.collect() }
    }

    pub fn whole(message: impl Into<String>) -> Self {
        Self::new("", message)
    }

    /// `given` is not among the `known` names of a `what`.
    pub fn unknown(what: &str, given: &str, known: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self::whole(format!("unknown {what} `{}`{}", printable(given, 80), suggest(given, known)))
    }

    /// Places the error inside the field `parent`.
    #[must_use]
    pub fn under(mut self, parent: impl fmt::Display) -> Self {
        for field in std::iter::once(&mut self.field).chain(&mut self.others) {
            *field = if field.is_empty() { parent.to_string() } else { format!("{parent}.{field}") };
        }
        self
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.message)?;
        if !self.others.is_empty() {
            write!(f, "; the same goes for `{}`", self.others.join("`, `"))?;
        }
        Ok(())
    }
}

impl std::error::Error for Invalid {}

/// The end of a sentence that points from a wrong name to the nearest right one, or to the choices if none is near.
pub fn suggest(given: &str, known: impl IntoIterator<Item: AsRef<str>>) -> String {
    const LISTED: usize = 24;
    const FAR: f64 = 0.5;
    let given = printable(given, 80).to_lowercase();
    let mut names: Vec<_> = known.into_iter().collect();
    names.sort_by(|one, other| one.as_ref().cmp(other.as_ref()));
    let scored = names.iter().rev().map(|name| (similarity(&given, name.as_ref()), name.as_ref()));
    match scored.max_by(|one, other| one.0.total_cmp(&other.0)) {
        None => "; there is none yet".to_owned(),
        Some((score, name)) if score > FAR => format!("; did you mean `{name}`?"),
        Some(_) => {
            let listed: Vec<_> = names.iter().take(LISTED).map(|name| format!("`{}`", name.as_ref())).collect();
            format!("; choose from {}{}", listed.join(", "), if names.len() > LISTED { ", …" } else { "" })
        }
    }
}

/// A family's prefix, as in `builtin:redact`, is often left out, so the part after it is compared too.
fn similarity(given: &str, known: &str) -> f64 {
    let known = known.to_lowercase();
    let bare = known.split_once(':').map_or(&*known, |(_, rest)| rest);
    strsim::normalized_damerau_levenshtein(given, &known).max(strsim::normalized_damerau_levenshtein(given, bare))
}

/// Reads a JSON object that a user wrote.
pub fn from_json<T: DeserializeOwned>(value: Value) -> Result<T, Invalid> {
    from_json_beside(value, &[])
}

/// Like [`from_json`], for an object whose `siblings` fields are read elsewhere and are good suggestions too.
pub fn from_json_beside<T: DeserializeOwned>(value: Value, siblings: &[String]) -> Result<T, Invalid> {
    if !value.is_object() {
        return Err(Invalid::whole("expected a JSON object"));
    }
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error.path().to_string();
        let path = if path == "." { String::new() } else { printable(&path, 200) };
        explain(path, &error.inner().to_string(), siblings)
    })
}

/// serde gives the offending name and the valid ones only as text; the tests below pin its wording.
fn explain(path: String, message: &str, siblings: &[String]) -> Invalid {
    if let Some(name) = message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
        let missing = Invalid::new(name, "this field is required");
        return if path.is_empty() { missing } else { missing.under(path) };
    }
    for (prefix, what, more) in [("unknown field `", "field", siblings), ("unknown variant `", "value", &[])] {
        if let Some((given, expected)) = message.strip_prefix(prefix).and_then(|rest| rest.rsplit_once("`, expected")) {
            let known = expected.split('`').skip(1).step_by(2).chain(more.iter().map(String::as_str));
            return Invalid::unknown(what, given, known).under(path);
        }
    }
    // The value may be a secret in the wrong shape, so only its type is repeated.
    let mistyped = message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "));
    let unquoted = mistyped.map(|(found, expected)| {
        format!("invalid type: {}, expected {expected}", found.split(['"', '`']).next().unwrap_or_default().trim_end())
    });
    let message = unquoted.as_deref().unwrap_or(message);
    let in_words =
        |message: String, rust: &str| message.replace(&format!("expected {rust}"), "expected a whole number");
    Invalid::new(path, ["u8", "u32", "u64", "usize"].into_iter().fold(printable(message, 300), in_words))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::KeySpec;

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Outer {
        #[serde(rename = "keys")]
        _keys: Vec<KeySpec>,
    }

    fn refusal(value: Value) -> String {
        from_json::<Outer>(value).unwrap_err().to_string()
    }

    #[test]
    fn errors_name_the_field_and_the_nearest_name() {
        assert_eq!(refusal(json!({"kyes": []})), "kyes: unknown field `kyes`; did you mean `keys`?");
        assert_eq!(refusal(json!({})), "keys: this field is required");
        assert_eq!(
            refusal(json!({"keys": [{"role": "wirte"}]})),
            "keys[0].role: unknown value `wirte`; did you mean `write`?"
        );
        assert_eq!(refusal(json!({"keys": "hunter2"})), "keys: invalid type: string, expected a sequence");
        assert_eq!(refusal(json!([])), "expected a JSON object");
    }

    #[test]
    fn a_name_far_from_all_gets_the_choices() {
        for given in ["zzz", "quiz"] {
            assert_eq!(suggest(given, ["queue", "hook"]), "; choose from `hook`, `queue`");
        }
        assert_eq!(suggest("tags", ["target", "bucket"]), "; choose from `bucket`, `target`");
        assert_eq!(suggest("redact", ["builtin:redact", "reshape"]), "; did you mean `builtin:redact`?");
    }
}
