//! Signs a webhook's requests by the Standard Webhooks scheme.

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::hmac;

use crate::api::Invalid;

const MAX_SECRETS: usize = 2;
const KEY_BYTES: std::ops::RangeInclusive<usize> = 24..=64;

pub struct Signer(Vec<hmac::Key>);

impl Signer {
    /// `None` if there is no secret. Errors never quote one.
    pub fn new(secrets: &[String]) -> Result<Option<Self>, Invalid> {
        if secrets.len() > MAX_SECRETS {
            return Err(Invalid::new("signing_secrets", "takes one secret, or two during a rotation"));
        }
        let key = |(index, secret): (usize, &String)| {
            let bytes = STANDARD
                .decode(secret.strip_prefix("whsec_").unwrap_or(secret))
                .ok()
                .filter(|bytes| KEY_BYTES.contains(&bytes.len()));
            let advice = "must be `whsec_` and 24 to 64 bytes in base64, as from `openssl rand -base64 32`";
            bytes
                .map(|bytes| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
                .ok_or_else(|| Invalid::new(format!("signing_secrets[{index}]"), advice))
        };
        let keys: Vec<_> = secrets.iter().enumerate().map(key).collect::<Result<_, _>>()?;
        Ok((!keys.is_empty()).then_some(Self(keys)))
    }

    /// The value of `webhook-signature`: one signature for each secret.
    pub fn sign(&self, id: &str, timestamp: i64, body: &[u8]) -> String {
        let signed = [format!("{id}.{timestamp}.").as_bytes(), body].concat();
        let signatures: Vec<_> =
            self.0.iter().map(|key| format!("v1,{}", STANDARD.encode(hmac::sign(key, &signed)))).collect();
        signatures.join(" ")
    }
}
