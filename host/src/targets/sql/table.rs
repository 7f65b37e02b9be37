//! A table's name, from what the user wrote to the quoted form that alone goes into SQL.

use crate::{
    api::{Invalid, Name},
    targets::{settings::Format, template},
};

const VERSIONS_SUFFIX: &str = "_versions";

pub struct Dialect {
    quote: char,
    /// Whether a name without quotes means its lower-case form.
    folds: bool,
    /// PostgreSQL would cut a longer name in silence.
    max_bytes: usize,
}

pub const POSTGRES: Dialect = Dialect { quote: '"', folds: true, max_bytes: 63 };
pub const MYSQL: Dialect = Dialect { quote: '`', folds: false, max_bytes: 64 };

pub struct Table {
    pub format: Format,
    /// Quoted, with its schema if it has one.
    pub name: String,
    /// The quoted name of the table in which a mirror keeps each key's newest version.
    pub versions: String,
}

impl Table {
    pub(super) fn new(text: &str, format: Format, dialect: &Dialect, tenant: &Name) -> Result<Self, Invalid> {
        let Dialect { quote, max_bytes, .. } = *dialect;
        if format == Format::Stream {
            return Err(Invalid::new("format", "`stream` is for Redis; `access` keeps a row for each event"));
        }
        let (schema, name) = dialect.split(&template::fixed("table", text, tenant)?).ok_or_else(|| {
            let message =
                format!("must be NAME or SCHEMA.NAME, each of letters, digits and `_$-`, or inside {quote}{quote}");
            Invalid::new("table", message)
        })?;
        let max = max_bytes - if format == Format::Mirror { VERSIONS_SUFFIX.len() } else { 0 };
        if name.len() > max || schema.as_ref().is_some_and(|schema| schema.len() > max_bytes) {
            return Err(Invalid::new(
                "table",
                format!("must have at most {max} bytes, with the tenant's name filled in"),
            ));
        }
        let schema = schema.map(|schema| dialect.quoted(&schema) + ".").unwrap_or_default();
        let full = |suffix: &str| format!("{schema}{}", dialect.quoted(&format!("{name}{suffix}")));
        Ok(Self { format, name: full(""), versions: full(VERSIONS_SUFFIX) })
    }
}

impl Dialect {
    fn quoted(&self, name: &str) -> String {
        let quote = self.quote;
        format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
    }

    fn split(&self, text: &str) -> Option<(Option<String>, String)> {
        match self.identifier(text)? {
            (name, "") => Some((None, name)),
            (schema, rest) => match self.identifier(rest.strip_prefix('.')?)? {
                (name, "") => Some((Some(schema), name)),
                _ => None,
            },
        }
    }

    /// The name at the front, and what follows it.
    fn identifier<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
        let mut name = String::new();
        let mut rest = text;
        if text.starts_with(self.quote) {
            // A doubled quote stands for one.
            while let Some(inside) = rest.strip_prefix(self.quote) {
                name.extend((rest.len() < text.len()).then_some(self.quote));
                let (piece, after) = inside.split_once(self.quote)?;
                name.push_str(piece);
                rest = after;
            }
        } else {
            let plain = |c: char| c.is_alphanumeric() || "_$-".contains(c);
            rest = text.trim_start_matches(plain);
            name.push_str(&text[..text.len() - rest.len()]);
            if self.folds {
                name.make_ascii_lowercase();
            }
        }
        let fit = !name.is_empty() && !name.contains(char::is_control) && !name.ends_with(' ');
        fit.then_some((name, rest))
    }
}

/// Both tables of a mirror, as a server that ignores case tells them apart.
#[cfg(test)]
pub fn names(kind: crate::targets::KindName, text: &str, tenant: &Name) -> Vec<String> {
    let dialect = if kind == crate::targets::KindName::Mysql { MYSQL } else { POSTGRES };
    let table = Table::new(text, Format::Mirror, &dialect, tenant).unwrap();
    vec![table.name.to_lowercase(), table.versions.to_lowercase()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(dialect: &Dialect, text: &str, format: Format) -> Result<Table, Invalid> {
        Table::new(text, format, dialect, &"acme-2".parse().unwrap())
    }

    #[test]
    fn names_are_read_as_the_server_reads_them_and_always_quoted() {
        for (dialect, text, quoted) in [
            (&POSTGRES, "Events", r#""events""#),
            (&POSTGRES, r#""My ""own""; --""#, r#""My ""own""; --""#),
            (&POSTGRES, r#"{tenant}."a.b""#, r#""acme-2"."a.b""#),
            (&MYSQL, "db.Events_{tenant}", "`db`.`Events_acme-2`"),
            (&MYSQL, "```a`", "```a`"),
        ] {
            assert_eq!(table(dialect, text, Format::Namespace).unwrap().name, quoted);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in
            ["", "a b", "a;drop table b", "a.b.c", "a.", r#""a"b"#, r#""a"#, r#""""#, "\"a\0\"", "`a`", "{route}"]
        {
            assert_eq!(table(&POSTGRES, text, Format::Namespace).err().unwrap().field, "table", "{text}");
        }
        assert!(table(&POSTGRES, &"x".repeat(63), Format::Access).is_ok());
        assert!(table(&POSTGRES, &"x".repeat(64), Format::Access).is_err());
        assert!(table(&POSTGRES, &"x".repeat(55), Format::Mirror).is_err());
    }
}
