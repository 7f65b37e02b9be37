//! Encrypts the secrets that must be read back, and makes new ones.

use std::{error::Error, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::RwLock;
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    rand::{SecureRandom, SystemRandom},
};
use serde::de::DeserializeOwned;

use crate::digest::Digest;

/// Names a key without giving it away. What is sealed starts with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyId([u8; 8]);

impl KeyId {
    pub fn of_sealed(sealed: &str) -> Option<Self> {
        STANDARD.decode(sealed).ok()?.first_chunk().copied().map(Self)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("no key in BUCKETSIEVE_SECRET_KEYS decrypts it; add the key that it was saved under")]
pub(super) struct MissingKey;

/// The first key encrypts; all of them decrypt.
pub struct Keyring {
    current: (KeyId, LessSafeKey),
    older: Vec<(KeyId, LessSafeKey)>,
}

/// The keyring in force, which a reload may replace.
pub type SharedKeyring = Arc<RwLock<Arc<Keyring>>>;

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the operating system has a source of randomness");
    bytes
}

impl Keyring {
    /// The text of a new keyring with one key.
    pub fn generate() -> String {
        STANDARD.encode(random::<32>())
    }

    /// Keys of 32 bytes in base64, separated by commas.
    pub fn parse(text: &str) -> Result<Self, String> {
        let parse = |(index, key): (usize, &str)| {
            let key = STANDARD.decode(key.trim()).ok().and_then(|key| {
                let id = KeyId(Digest::of_parts(&[b"key id", &key]).to_u64().to_le_bytes());
                Some((id, LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &key).ok()?)))
            });
            let wrong =
                || format!("key {} is not 32 bytes in base64; make one with `openssl rand -base64 32`", index + 1);
            key.ok_or_else(wrong)
        };
        let mut older = text.split(',').enumerate().map(parse).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { current: older.remove(0), older })
    }

    /// `place` says whose secret this is, so that it cannot be opened as another's.
    pub fn seal(&self, place: &str, secret: &[u8]) -> String {
        let nonce = random::<NONCE_LEN>();
        let mut sealed = secret.to_vec();
        let (KeyId(id), key) = &self.current;
        key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(place), &mut sealed)
            .expect("a secret is far below the cipher's limit of 256 GiB");
        STANDARD.encode([&id[..], &nonce, &sealed].concat())
    }

    pub fn open(&self, place: &str, sealed: &str) -> Option<Vec<u8>> {
        let bytes = STANDARD.decode(sealed).ok()?;
        let (id, rest) = bytes.split_first_chunk()?;
        let (nonce, sealed) = rest.split_first_chunk::<NONCE_LEN>()?;
        let key = self.key(KeyId(*id))?;
        let mut buffer = sealed.to_vec();
        Some(key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(place), &mut buffer).ok()?.to_vec())
    }

    pub(super) fn open_json<T: DeserializeOwned>(&self, place: &str, sealed: &str) -> Result<T, Box<dyn Error>> {
        Ok(serde_json::from_slice(&self.open_or_explain(place, sealed)?)?)
    }

    /// Fails with [`MissingKey`] if another keyring could open it.
    pub(super) fn open_or_explain(&self, place: &str, sealed: &str) -> Result<Vec<u8>, Box<dyn Error>> {
        self.open(place, sealed).ok_or_else(|| match KeyId::of_sealed(sealed) {
            Some(id) if !self.has(id) => MissingKey.into(),
            _ => "its encrypted secrets are damaged".into(),
        })
    }

    pub fn current(&self) -> KeyId {
        self.current.0
    }

    pub fn has(&self, id: KeyId) -> bool {
        self.key(id).is_some()
    }

    fn key(&self, id: KeyId) -> Option<&LessSafeKey> {
        std::iter::once(&self.current).chain(&self.older).find(|(known, _)| *known == id).map(|(_, key)| key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_opens_only_with_its_key_and_in_its_place() {
        let old = Keyring::generate();
        let new = Keyring::generate();
        let sealed = Keyring::parse(&old).unwrap().seal("here", b"secret");
        let rotated = Keyring::parse(&format!("{new}, {old}")).unwrap();
        assert_eq!(rotated.open("here", &sealed).unwrap(), b"secret");
        assert_eq!(rotated.open("there", &sealed), None);
        assert_eq!(Keyring::parse(&new).unwrap().open("here", &sealed), None);
        assert!(Keyring::parse("c2hvcnQ=").is_err());
    }
}
