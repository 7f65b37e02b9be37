//! Takes a target's settings one by one, so that whatever is not taken can be named.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use crate::{
    api::suggest,
    cli::import::{found::Given, kinds::Kind},
    input::text,
    printable::printable,
};

/// What MinIO prints for a setting that nobody has touched.
const DEFAULTS: [&str; 3] = ["0", "0s", "off"];

pub struct Reader {
    kind: Kind,
    given: Given,
    notes: Vec<String>,
}

impl Reader {
    pub fn new(kind: Kind, mut given: Given) -> Self {
        // A variable may have supplied it.
        given.hidden.retain(|key| !given.values.contains_key(key));
        Self { kind, given, notes: Vec::new() }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    pub fn has(&self, key: &str) -> bool {
        self.given.values.contains_key(key)
    }

    pub fn take(&mut self, key: &str) -> Option<String> {
        self.given.values.remove(key)
    }

    pub fn require(&mut self, key: &str) -> Result<String> {
        self.take(key).with_context(|| {
            let unknown = self.given.unknown.iter().map(|key| format!(", and `{key}` is no setting of MinIO's"));
            format!("`{key}` is not set{}", unknown.collect::<String>())
        })
    }

    pub fn switch(&mut self, key: &str) -> Result<bool> {
        let Some(value) = self.take(key) else { return Ok(false) };
        let is_on = match value.to_ascii_lowercase().as_str() {
            "on" | "true" | "t" | "1" | "enabled" => true,
            "off" | "false" | "f" | "0" | "disabled" => false,
            _ => bail!("`{key}` must be `on` or `off`"),
        };
        // To differ from MinIO here would, for one, declare an existing exchange with other flags, which fails.
        if is_on && value != "on" && key != "enable" && matches!(self.kind, Kind::Amqp | Kind::Nats) {
            self.note(format!("`{key}` is `{value}`, which MinIO reads as off, so it stays off; only `on` sets it"));
            return Ok(false);
        }
        Ok(is_on)
    }

    pub fn number(&mut self, key: &str) -> Result<u8> {
        self.take(key).map_or(Ok(0), |text| text.parse().map_err(|_| anyhow!("`{key}` must be 0, 1 or 2")))
    }

    /// The name of a key, table, topic or the like, which is plain text to MinIO.
    pub fn name(&mut self, key: &str) -> Result<String> {
        let name = self.require(key)?;
        match ["{tenant}", "{bucket}", "{event}", "{route}"].iter().find(|placeholder| name.contains(**placeholder)) {
            Some(placeholder) => bail!("`{key}` holds `{placeholder}`, which is a placeholder here"),
            None => Ok(name),
        }
    }

    pub fn format(&mut self) -> Result<String> {
        let given = self.take("format").unwrap_or_else(|| "namespace".to_owned());
        let format = given.to_ascii_lowercase();
        ensure!(matches!(&*format, "namespace" | "access"), "`format` must be `namespace` or `access`");
        if format != given {
            self.note(format!("MinIO writes nothing in the format `{given}`; it is imported as `{format}`"));
        }
        Ok(format)
    }

    /// Adds MinIO's `tls_skip_verify` to our `tls`.
    pub fn skip_verify(&mut self, tls: &mut Value) -> Result<()> {
        if self.switch("tls_skip_verify")? {
            *tls = self.unverified("tls_skip_verify", tls.take());
        }
        Ok(())
    }

    pub fn unverified(&mut self, setting: &str, mut tls: Value) -> Value {
        self.note(format!("`{setting}` becomes `tls.verify=none`, so any certificate is accepted; prefer `tls.ca`"));
        tls["verify"] = "none".into();
        tls.as_object_mut().map(|fields| fields.shift_remove("ca"));
        tls
    }

    /// Our `tls`, from pairs of a field there and the key that names its file.
    pub fn tls(&mut self, files: &[(&str, &str)]) -> Result<Value> {
        let mut tls = Map::new();
        for (field, key) in files {
            if let Some(path) = self.take(key) {
                tls.insert((*field).to_owned(), file(key, &path)?.into());
            }
        }
        Ok(if tls.is_empty() { Value::Null } else { tls.into() })
    }

    /// The notes, with one for each setting that was not taken.
    pub fn finish(self) -> Result<Vec<String>> {
        let Self { kind, given: Given { values, unknown, hidden }, mut notes } = self;
        if let Some(key) = hidden.first() {
            bail!(
                "`mc admin config get` does not show its `{key}`; use `mc admin config export`, or add `{key}=` and \
                 the value to its line"
            );
        }
        let is_default = |key: &str, value: &str| {
            DEFAULTS.contains(&value)
                || matches!((key, value), ("max_open_connections", "2") | ("sasl_mechanism", "plain"))
        };
        let unused: Vec<_> =
            values.iter().filter(|(key, value)| !is_default(key, value)).map(|(key, _)| format!("`{key}`")).collect();
        if !unused.is_empty() {
            notes.push(format!("not carried over: {}", unused.join(", ")));
        }
        notes.extend(
            unknown.iter().map(|key| format!("the unknown setting `{key}` is ignored{}", suggest(key, kind.keys()))),
        );
        Ok(notes)
    }
}

/// The text of the file that the setting `key` names.
pub fn file(key: &str, path: &str) -> Result<String> {
    ensure!(!path.contains("-----"), "`{key}` must name a file, not hold its text");
    let shown = printable(path, 200);
    let bytes = std::fs::read(path).map_err(|error| {
        anyhow!("cannot read {shown}, which `{key}` names ({}); copy it here from MinIO's machine", error.kind())
    })?;
    text::decode_file(&bytes).with_context(|| format!("cannot use {shown}, which `{key}` names"))
}
