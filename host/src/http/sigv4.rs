//! Reads and checks a request's signature, by AWS's Signature Version 4 in the `Authorization` header.

use hyper::http::request::Parts;
use jiff::{SignedDuration, Timestamp, fmt::rfc2822, tz::TimeZone};
use percent_encoding::{percent_decode_str, percent_encode};

use crate::{
    aws::sigv4::{ALGORITHM, CanonicalRequest, SigningKey, TIME_FORMAT, sha256_hex},
    net::ALL_BUT_UNRESERVED,
};

const MAX_SKEW: SignedDuration = SignedDuration::from_mins(15);
const MAX_SIGNED_HEADERS: usize = 64;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("sign the request in its Authorization header")]
    Anonymous,
    #[error("sign the request with AWS4-HMAC-SHA256")]
    OtherScheme,
    #[error("{0}")]
    Malformed(&'static str),
    #[error("the Credential must be ACCESS_KEY/DATE/REGION/{0}/aws4_request")]
    OtherService(&'static str),
    #[error("the request needs a valid X-Amz-Date or Date")]
    NoDate,
    #[error("the request's time is over 15 minutes from the server's")]
    Skewed,
}

/// A request whose signature has the right form, and has yet to be checked against a secret.
#[derive(Debug)]
pub struct Signed {
    pub access_key: String,
    /// What the client says that the SHA-256 of the body is, or `UNSIGNED-PAYLOAD`.
    pub payload: String,
    scope: String,
    header_names: String,
    /// One for each order of the query.
    to_sign: [String; 2],
    signature: Vec<u8>,
}

impl Signed {
    /// For S3, whose requests state the hash of their body.
    pub fn read(request: &Parts, now: Timestamp) -> Result<Self, Refusal> {
        let stated = request.headers.get("x-amz-content-sha256").and_then(|value| value.to_str().ok());
        Self::read_for("s3", request, stated.map_or_else(|| sha256_hex(b""), str::to_owned), now)
    }

    /// For another service, where the signature covers the body itself.
    pub fn read_with_body(
        service: &'static str,
        request: &Parts,
        body: &[u8],
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        Self::read_for(service, request, sha256_hex(body), now)
    }

    /// Any region will do: a secret here signs for this one server.
    fn read_for(service: &'static str, request: &Parts, payload: String, now: Timestamp) -> Result<Self, Refusal> {
        let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok());
        let fields = header("authorization").ok_or(Refusal::Anonymous)?;
        let fields = fields.strip_prefix(ALGORITHM).filter(|rest| rest.starts_with(' ')).ok_or(Refusal::OtherScheme)?;
        let field = |name: &str| {
            let value = fields.split(',').find_map(|field| field.trim().strip_prefix(name)?.strip_prefix('='));
            value.ok_or(Refusal::Malformed("it needs Credential, SignedHeaders and Signature"))
        };
        let credential = field("Credential")?;
        let names = field("SignedHeaders")?;
        let signature = hex::decode(field("Signature")?).map_err(|_| Refusal::Malformed("the Signature is not hex"))?;
        let (day, access_key) = match credential.rsplitn(5, '/').collect::<Vec<_>>()[..] {
            ["aws4_request", named, _region, day, access_key] if named == service => (day, access_key),
            _ => return Err(Refusal::OtherService(service)),
        };

        let time = match header("x-amz-date") {
            Some(text) => {
                jiff::civil::DateTime::strptime(TIME_FORMAT, text).and_then(|time| TimeZone::UTC.to_timestamp(time))
            }
            None => rfc2822::DateTimeParser::new().parse_timestamp(header("date").unwrap_or_default()),
        };
        let time = time.map_err(|_| Refusal::NoDate)?;
        if now.duration_since(time).abs() > MAX_SKEW {
            return Err(Refusal::Skewed);
        }
        let time = time.strftime(TIME_FORMAT).to_string();
        if time.get(..8) != Some(day) {
            return Err(Refusal::Malformed("the Credential's date is not the request's"));
        }

        let scope = &credential[access_key.len() + 1..];
        let headers = headers(request, names)?;
        let to_sign = queries(request).map(|query| {
            let canonical = CanonicalRequest {
                method: request.method.as_str(),
                path: &path(request),
                query: &query,
                headers: &headers,
                header_names: names,
                payload_hash: &payload,
            };
            canonical.string_to_sign(&time, scope)
        });
        Ok(Self {
            access_key: access_key.to_owned(),
            payload,
            scope: scope.to_owned(),
            header_names: names.to_owned(),
            to_sign,
            signature,
        })
    }

    pub fn covers(&self, header: &str) -> bool {
        self.header_names.split(';').any(|name| name == header)
    }

    /// It takes the same time wherever the signatures differ.
    pub fn is_by(&self, secret: &[u8]) -> bool {
        let key = SigningKey::new(secret, &self.scope);
        self.to_sign.iter().any(|text| key.verifies(text, &self.signature))
    }
}

fn canonical_encoding(text: &str) -> String {
    percent_encode(&percent_decode_str(text).collect::<Vec<_>>(), ALL_BUT_UNRESERVED).to_string()
}

fn path(request: &Parts) -> String {
    request.uri.path().split('/').map(canonical_encoding).collect::<Vec<_>>().join("/")
}

/// AWS sorts a repeated parameter by its values. MinIO's Go client leaves them in the order in which it sends them.
fn queries(request: &Parts) -> [String; 2] {
    let query = request.uri.query().unwrap_or_default().replace('+', " ");
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut pairs: Vec<_> = pairs.map(|(name, value)| [canonical_encoding(name), canonical_encoding(value)]).collect();
    [1, 2].map(|compared| {
        pairs.sort_by(|a, b| a[..compared].cmp(&b[..compared]));
        pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&")
    })
}

fn headers(request: &Parts, names: &str) -> Result<Vec<u8>, Refusal> {
    let names: Vec<_> = names.split(';').collect();
    if !names.contains(&"host") || names.len() > MAX_SIGNED_HEADERS || !names.is_sorted_by(|a, b| a < b) {
        return Err(Refusal::Malformed("SignedHeaders must be a sorted list that has `host`"));
    }
    let words = |value: &hyper::header::HeaderValue| {
        value.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(&b' ')
    };
    let line = |name: &str| {
        let values: Vec<_> = request.headers.get_all(name).iter().map(words).collect();
        [name.as_bytes(), b":", &values.join(&b','), b"\n"].concat()
    };
    Ok(names.into_iter().flat_map(line).collect())
}
