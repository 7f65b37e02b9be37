//! A JSON object from the command line: a file, `FIELD=VALUE` arguments, or both.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::{client::Refusal, document, files};

#[derive(clap::Args)]
pub struct Fields {
    /// FIELD=TEXT, FIELD:=JSON or FIELD@FILE. A dot nests (`size.min:=1`), and a repeated field makes a list
    #[arg(value_name = "FIELD=VALUE")]
    fields: Vec<String>,
    /// Start from this TOML, YAML or JSON file; `-` is standard input
    #[arg(long, short)]
    file: Option<PathBuf>,
}

impl Fields {
    pub fn to_json(&self) -> Result<Value> {
        let mut object = self.file.as_deref().map_or_else(|| Ok(json!({})), document::read)?;
        assign(&mut object, &self.fields)?;
        Ok(object)
    }

    /// Adds a hint if the server refused a number, a boolean or other JSON that was given as text.
    pub fn advise(&self, error: anyhow::Error) -> anyhow::Error {
        let Some(Refusal { field, .. }) = error.downcast_ref() else { return error };
        let mut given = self.fields.iter().filter_map(|argument| argument.strip_prefix(field)?.strip_prefix('='));
        match given.find(|text| serde_json::from_str::<Value>(text).is_ok()) {
            Some(json) => anyhow!("{error}\n`=` gives text; for JSON write {field}:={json}"),
            None => error,
        }
    }
}

pub fn assign(object: &mut Value, arguments: &[String]) -> Result<()> {
    let mut seen = Vec::new();
    for argument in arguments {
        let (field, value) = split(argument)?;
        let mut place = &mut *object;
        for name in field.split('.') {
            ensure!(place.is_object() || place.is_null(), "cannot set `{field}`: what holds it is not an object");
            place = &mut place[name];
        }
        match place {
            Value::Array(list) if seen.contains(&field) => list.push(value),
            _ if seen.contains(&field) => *place = json!([place.take(), value]),
            _ => *place = value,
        }
        seen.push(field);
    }
    Ok(())
}

fn split(argument: &str) -> Result<(&str, Value)> {
    let Some((field, rest)) = argument.find(['=', '@']).filter(|at| *at > 0).map(|at| argument.split_at(at)) else {
        bail!("`{argument}` is none of FIELD=TEXT, FIELD:=JSON and FIELD@FILE; a whole document takes --file");
    };
    Ok(match (field.strip_suffix(':'), rest.split_at(1)) {
        (_, ("@", file)) => (field, files::read_text(Path::new(file))?.into()),
        (Some(field), (_, json)) => {
            (field, serde_json::from_str(json).with_context(|| format!("`{field}:=` takes JSON"))?)
        }
        (None, (_, text)) => (field, text.into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_build_an_object() {
        let mut object = json!({"suffix": ["old"], "kept": 1});
        let arguments = ["url=http://a:b@c/?d=e", "size.min:=1", "suffix=.a", "suffix=.b", "suffix=.c", "key=007"];
        assign(&mut object, &arguments.map(str::to_owned)).unwrap();
        let expected = json!({"suffix": [".a", ".b", ".c"], "kept": 1, "url": "http://a:b@c/?d=e", "size": {"min": 1}, "key": "007"});
        assert_eq!(object, expected);
        for wrong in ["rule.json", "kept.x=1", "a:=yes"] {
            assert!(assign(&mut object, &[wrong.to_owned()]).is_err(), "{wrong}");
        }
    }
}
