//! A server's URL, taken apart here so that no client library gets to read socket paths or options into it.

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str};
use url::{Host, Url};

use super::{TlsSettings, tls::Tls};
use crate::api::Invalid;

/// What to escape in text that is to stay one part of a URL: all but the unreserved characters of RFC 3986.
pub const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A protocol's two URL schemes, each with its default port.
#[derive(Clone, Copy)]
pub struct Schemes {
    pub plain: (&'static str, u16),
    pub secure: (&'static str, u16),
}

/// Holds credentials, so it has no `Debug`.
#[derive(Clone)]
pub struct Endpoint {
    pub url: Url,
    /// A name or an address, without brackets.
    pub host: String,
    pub port: u16,
    pub secure: bool,
    pub(super) tls: Tls,
}

impl Endpoint {
    /// Errors never quote `url`, which may hold a password.
    pub fn new(url: &str, schemes: Schemes, tls: &TlsSettings) -> Result<Self, Invalid> {
        let Schemes { plain, secure } = schemes;
        let wrong =
            |cause: &str| Invalid::new("url", format!("{cause}; write {}://HOST or {}://HOST", plain.0, secure.0));
        let advice =
            if url.contains('@') { "; in a password, write `/` as %2F, `?` as %3F and `#` as %23" } else { "" };
        let url = Url::parse(url).map_err(|error| wrong(&format!("not a URL ({error}){advice}")))?;
        let scheme = [plain, secure].into_iter().find(|(scheme, _)| *scheme == url.scheme());
        let (_, default_port) = scheme.ok_or_else(|| wrong("wrong scheme"))?;
        let host = match url.host().ok_or_else(|| wrong("no host"))? {
            Host::Ipv6(address) => address.to_string(),
            other => other.to_string(),
        };
        let is_secure = url.scheme() == secure.0;
        if !is_secure && *tls != TlsSettings::default() {
            return Err(Invalid::new("tls", format!("has no effect unless `url` starts with {}://", secure.0)));
        }
        let tls = Tls::new(tls).map_err(|error| error.under("tls"))?;
        Ok(Self { host, port: url.port().unwrap_or(default_port), secure: is_secure, tls, url })
    }

    /// For a protocol whose URL does not say by its scheme whether there is TLS. The schemes mean the same.
    pub fn negotiating(url: &str, schemes: Schemes, tls: &TlsSettings) -> Result<Self, Invalid> {
        let endpoint = Self::new(url, schemes, &TlsSettings::default())?;
        Ok(Self { secure: false, tls: Tls::new(tls).map_err(|error| error.under("tls"))?, ..endpoint })
    }

    /// Another server of the same cluster, with the same TLS settings.
    pub fn sibling(&self, host: &str, port: u16) -> Option<Self> {
        let mut url = self.url.clone();
        url.set_host(Some(&if host.contains(':') { format!("[{host}]") } else { host.to_owned() })).ok()?;
        url.set_port(Some(port)).ok()?;
        Some(Self { url, host: host.to_owned(), port, secure: self.secure, tls: self.tls.clone() })
    }

    /// The same for `HOST` or `HOST:PORT`. The default port is this one's.
    pub fn at(&self, address: &str) -> Option<Self> {
        // With this scheme, no port counts as the default and is dropped.
        let url = Url::parse(&format!("host://{address}")).ok().filter(|_| !address.contains(['/', '@', '?', '#']))?;
        self.sibling(url.host_str()?.trim_matches(['[', ']']), url.port().unwrap_or(self.port))
    }

    /// With the TLS settings of a target for which this server only helps out.
    pub fn with_borrowed_tls(self, tls: &TlsSettings) -> Result<Self, Invalid> {
        Ok(Self { tls: Tls::new(tls).map_err(|error| error.under("tls"))?.for_other_server(), ..self })
    }

    /// The host and, if the URL gives one, the port.
    pub fn authority(&self) -> String {
        self.url[url::Position::BeforeHost..url::Position::AfterPort].to_owned()
    }

    /// The part of the URL that is never secret. A webhook's path often is.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.url.scheme(), self.authority())
    }

    /// The decoded user and password, if the URL has either.
    pub fn credentials(&self) -> Option<(String, String)> {
        let user = self.url.username();
        let password = self.url.password().unwrap_or_default();
        (!user.is_empty() || !password.is_empty()).then(|| (decode(user), decode(password)))
    }

    /// The credentials as the value of an `Authorization` header.
    pub fn basic_auth(&self) -> Option<String> {
        self.credentials().map(|(user, password)| format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))))
    }

    /// The decoded path without its first slash. Refuses a query, whose options would be ignored in silence.
    pub fn sole_path(&self) -> Result<String, Invalid> {
        if self.url.query().is_some() {
            return Err(Invalid::new("url", "takes no options after `?`"));
        }
        Ok(self.path())
    }

    /// The decoded path without its first slash.
    pub fn path(&self) -> String {
        decode(self.url.path().strip_prefix('/').unwrap_or_default())
    }

    /// Refuses a path too, which the user may have meant as the setting `instead`.
    pub fn no_path(&self, instead: &str) -> Result<(), Invalid> {
        if !self.sole_path()?.is_empty() {
            return Err(Invalid::new("url", format!("takes no path; use `{instead}`")));
        }
        Ok(())
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::HTTP;

    #[test]
    fn a_url_is_taken_apart() {
        let endpoint = Endpoint::new("https://ann:p%40ss@[::1]/secret?x=1", HTTP, &TlsSettings::default()).unwrap();
        assert_eq!((&*endpoint.host, endpoint.port, endpoint.secure), ("::1", 443, true));
        assert_eq!(endpoint.origin(), "https://[::1]");
        assert_eq!(endpoint.credentials(), Some(("ann".to_owned(), "p@ss".to_owned())));
    }

    #[test]
    fn files_and_sockets_are_refused_without_quoting_the_url() {
        for url in ["file:///etc/hunter2", "unix:/run/hunter2", "hunter2", "http://ann:hunter2@"] {
            let error = Endpoint::new(url, HTTP, &TlsSettings::default()).err().unwrap();
            assert!(error.field == "url" && !error.message.contains("hunter2"), "{error}");
        }
    }
}
