//! The core of AWS's Signature Version 4, which serves both to sign a request and to verify one.

use std::collections::BTreeMap;

use bytes::Bytes;
use hyper::{
    Request,
    header::AUTHORIZATION,
    http::{self, request::Builder},
};
use jiff::Timestamp;
use ring::{digest, hmac};

pub const ALGORITHM: &str = "AWS4-HMAC-SHA256";
pub const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

/// The parts of a request that a signature covers, each in its canonical form.
pub struct CanonicalRequest<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    /// A line `name:value` for each signed header. A value need not be UTF-8.
    pub headers: &'a [u8],
    /// The names of the signed headers, separated by `;`.
    pub header_names: &'a str,
    pub payload_hash: &'a str,
}

impl CanonicalRequest<'_> {
    /// `time` is in [`TIME_FORMAT`], and `scope` is `DATE/REGION/SERVICE/aws4_request`.
    pub fn string_to_sign(&self, time: &str, scope: &str) -> String {
        let Self { method, path, query, headers, header_names, payload_hash } = self;
        let before = format!("{method}\n{path}\n{query}\n");
        let after = format!("\n{header_names}\n{payload_hash}");
        let hash = sha256_hex(&[before.as_bytes(), headers, after.as_bytes()].concat());
        format!("{ALGORITHM}\n{time}\n{scope}\n{hash}")
    }
}

/// The key that a secret gives for one scope.
pub struct SigningKey(hmac::Key);

impl SigningKey {
    pub fn new(secret: &[u8], scope: &str) -> Self {
        let key = |bytes: &[u8]| hmac::Key::new(hmac::HMAC_SHA256, bytes);
        let derive = |parent: hmac::Key, part: &str| key(hmac::sign(&parent, part.as_bytes()).as_ref());
        Self(scope.split('/').fold(key(&[b"AWS4", secret].concat()), derive))
    }

    /// The signature, in hex.
    pub fn sign(&self, string_to_sign: &str) -> String {
        hex::encode(hmac::sign(&self.0, string_to_sign.as_bytes()))
    }

    /// The time that this takes does not depend on where the signatures differ.
    pub fn verifies(&self, string_to_sign: &str, signature: &[u8]) -> bool {
        hmac::verify(&self.0, string_to_sign.as_bytes(), signature).is_ok()
    }
}

/// Who signs requests, and for which service.
pub struct Signer<'a> {
    pub access_key: &'a str,
    pub secret_key: &'a str,
    pub region: &'a str,
    pub service: &'a str,
}

impl Signer<'_> {
    /// Adds `x-amz-date` and a signature over all headers. The request must have `host`, and a path and a query that are
    /// in canonical form.
    pub fn sign(&self, request: Builder, body: Bytes, now: Timestamp) -> http::Result<Request<Bytes>> {
        let time = now.strftime(TIME_FORMAT).to_string();
        let mut request = request.header("x-amz-date", &time).body(body)?;
        let headers =
            BTreeMap::from_iter(request.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes())));
        let names = Vec::from_iter(headers.keys().copied()).join(";");
        let lines = Vec::from_iter(headers.iter().flat_map(|(name, value)| [name.as_bytes(), b":", value, b"\n"]));
        let canonical = CanonicalRequest {
            method: request.method().as_str(),
            path: request.uri().path(),
            query: request.uri().query().unwrap_or_default(),
            headers: &lines.concat(),
            header_names: &names,
            payload_hash: &sha256_hex(request.body()),
        };
        let scope = format!("{}/{}/{}/aws4_request", &time[..8], self.region, self.service);
        let signature =
            SigningKey::new(self.secret_key.as_bytes(), &scope).sign(&canonical.string_to_sign(&time, &scope));
        let credential = format!("{}/{scope}", self.access_key);
        let authorization =
            format!("{ALGORITHM} Credential={credential}, SignedHeaders={names}, Signature={signature}");
        request.headers_mut().insert(AUTHORIZATION, authorization.try_into()?);
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The request and its signature are the case `get-vanilla` of AWS's test suite.
    #[test]
    fn a_published_signature_is_made_and_verified() {
        let request = CanonicalRequest {
            method: "GET",
            path: "/",
            query: "",
            headers: b"host:example.amazonaws.com\nx-amz-date:20150830T123600Z\n",
            header_names: "host;x-amz-date",
            payload_hash: &sha256_hex(b""),
        };
        let scope = "20150830/us-east-1/service/aws4_request";
        let to_sign = request.string_to_sign("20150830T123600Z", scope);
        let key = SigningKey::new(b"wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", scope);
        let signature = key.sign(&to_sign);
        assert_eq!(signature, "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31");
        assert!(key.verifies(&to_sign, &hex::decode(&signature).unwrap()));
        assert!(!SigningKey::new(b"another", scope).verifies(&to_sign, &hex::decode(&signature).unwrap()));
    }
}
