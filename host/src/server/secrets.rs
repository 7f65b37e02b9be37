//! The admin tokens and the secret keys, from the settings or from the data directory.

use anyhow::{Context, Result, anyhow, ensure};

use super::{
    Config,
    data_dir::{ADMIN_TOKEN, DataDir, SECRET_KEYS},
};
use crate::{
    catalog::{Keyring, Token},
    digest::Digest,
};

pub struct Secrets {
    /// There is at least one.
    pub admin_tokens: Vec<String>,
    pub keyring: Keyring,
}

impl Secrets {
    /// The configured secrets, or else the data directory's, which are made if they are missing.
    pub fn read(config: &Config, data_dir: &DataDir) -> Result<Self> {
        for (variable, configured, file) in [
            ("BUCKETSIEVE_ADMIN_TOKEN", &config.admin_token, ADMIN_TOKEN),
            ("BUCKETSIEVE_SECRET_KEYS", &config.secret_keys, SECRET_KEYS),
        ] {
            ensure!(
                config.database.is_none() || configured.is_some() || data_dir.path(file).exists(),
                "with a database, set {variable} to the same on every node; `openssl rand -base64 32` makes one"
            );
        }
        let tokens = data_dir.secret(ADMIN_TOKEN, config.admin_token.clone(), || Token::generate("bsa").0)?;
        let admin_tokens: Vec<_> = items(&tokens).map(str::to_owned).collect();
        ensure!(!admin_tokens.is_empty(), "the admin token is empty");
        let keys = data_dir.secret(SECRET_KEYS, config.secret_keys.clone(), Keyring::generate)?;
        Ok(Self { admin_tokens, keyring: parse_keyring(&keys)? })
    }

    pub fn admin_hashes(&self) -> Vec<Digest> {
        self.admin_tokens.iter().map(|token| Digest::of(token.as_bytes())).collect()
    }
}

/// The server's secret keys, for a command that must not make any. Without them it gives a keyring that opens nothing.
pub fn existing_keyring(config: &Config) -> Result<Keyring> {
    if let Some(keys) = &config.secret_keys {
        return parse_keyring(keys);
    }
    let file = config.data_dir.join(SECRET_KEYS);
    match std::fs::read_to_string(&file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => parse_keyring(&Keyring::generate()),
        read => parse_keyring(&read.with_context(|| format!("cannot read {}", file.display()))?),
    }
}

fn parse_keyring(keys: &str) -> Result<Keyring> {
    let keyring = Keyring::parse(&items(keys).collect::<Vec<_>>().join(","));
    keyring.map_err(|error| anyhow!("BUCKETSIEVE_SECRET_KEYS: {error}"))
}

/// The items of a list. A file may have one on each line, in place of commas.
fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty())
}
