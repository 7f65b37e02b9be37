//! What a filter may say about a message besides its bytes.

use std::collections::BTreeMap;

use crate::printable::printable;

const MAX_HEADERS: usize = 16;

/// Every value has been checked, so targets can put it on the wire as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub route: Option<String>,
    pub key: Option<String>,
    pub content_type: Option<String>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
}

impl Attributes {
    /// The guest's `set`.
    pub fn set(&mut self, name: &[u8], value: &[u8]) -> Result<(), String> {
        let ascii = |c: char| matches!(c, ' '..='~');
        let routable = |c: char| c.is_ascii_alphanumeric() || "-_./:=@".contains(c);
        match name {
            b"route" => self.route = Some(text("route", value, 0..=128, routable, "letters, digits and -_./:=@")?),
            b"key" => self.key = Some(text("key", value, 1..=8192, |c| c != '\0', "UTF-8 without NUL")?),
            b"content-type" => {
                self.content_type = Some(text("content-type", value, 1..=255, ascii, "printable ASCII")?)
            }
            _ => {
                let header = header_name(name)?;
                let value = text(&format!("header:{header}"), value, 0..=1024, ascii, "printable ASCII")?;
                self.headers.insert(header, value);
            }
        }
        self.check_count()
    }

    /// Lays the attributes of a later filter over these.
    pub fn extend(&mut self, later: Self) -> Result<(), String> {
        let mut merged = Self {
            route: later.route.or_else(|| self.route.clone()),
            key: later.key.or_else(|| self.key.clone()),
            content_type: later.content_type.or_else(|| self.content_type.clone()),
            headers: self.headers.clone(),
        };
        merged.headers.extend(later.headers);
        merged.check_count()?;
        *self = merged;
        Ok(())
    }

    fn check_count(&self) -> Result<(), String> {
        if self.headers.len() > MAX_HEADERS {
            return Err(format!("a message takes at most {MAX_HEADERS} headers"));
        }
        Ok(())
    }
}

fn text(
    what: &str,
    value: &[u8],
    length: std::ops::RangeInclusive<usize>,
    allowed: impl Fn(char) -> bool,
    alphabet: &str,
) -> Result<String, String> {
    let text = length.contains(&value.len()).then(|| str::from_utf8(value).ok()).flatten();
    let text = text.filter(|text| text.chars().all(allowed));
    text.map(str::to_owned)
        .ok_or_else(|| format!("`{what}` takes {} to {} bytes of {alphabet}", length.start(), length.end()))
}

fn header_name(attribute: &[u8]) -> Result<String, String> {
    let Some(name) = attribute.strip_prefix(b"header:") else {
        let shown = printable(&String::from_utf8_lossy(&attribute[..attribute.len().min(80)]), 80);
        return Err(format!("`{shown}` is not an attribute; use `route`, `key`, `content-type` or `header:NAME`"));
    };
    // No `_` or `.`: some servers read them as `-`, which would get around the reserved names.
    let token = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let name = text("header:NAME", name, 1..=64, token, "letters, digits and - as its name")?.to_ascii_lowercase();
    if is_framing_header(&name) || matches!(&*name, "authorization" | "proxy-authorization" | "cookie") {
        return Err(format!("the header `{name}` is reserved"));
    }
    Ok(name)
}

/// Whether this lower-case header is one that only the host may write.
pub fn is_framing_header(name: &str) -> bool {
    const NAMES: [&str; 11] = [
        "connection",
        "content-encoding",
        "content-length",
        "content-type",
        "expect",
        "host",
        "keep-alive",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ];
    NAMES.contains(&name) || ["webhook-", "bucketsieve-", "x-bucketsieve-"].iter().any(|ours| name.starts_with(ours))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_could_break_out_are_refused() {
        for (name, value) in [
            ("route", "a\r\nb"),
            ("route", "a.#"),
            ("key", ""),
            ("content-type", "a\nb"),
            ("header:x-a", "1\r\nHost: other"),
            ("header:x a", "1"),
            ("header:webhook_id", "1"),
            ("header:Webhook-Id", "1"),
            ("header:Authorization", "1"),
            ("header:content-length", "1"),
            ("topic", "1"),
        ] {
            assert!(Attributes::default().set(name.as_bytes(), value.as_bytes()).is_err(), "{name}={value}");
        }
    }

    #[test]
    fn the_last_value_wins() {
        let mut first = Attributes::default();
        let mut second = Attributes::default();
        first.set(b"route", b"a").unwrap();
        first.set(b"header:X-A", b"1").unwrap();
        second.set(b"header:x-a", b"2").unwrap();
        first.extend(second).unwrap();
        assert_eq!((first.route.as_deref(), &*first.headers["x-a"]), (Some("a"), "2"));
    }
}
