//! The settings that can change while the server runs: admin tokens, secret keys, and what the file declares.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::{
    Config,
    config::Declared,
    data_dir::{ADMIN_TOKEN, DataDir, SECRET_KEYS},
};
use crate::{
    api::List,
    catalog::{Keyring, Token},
    control::Precondition,
    digest::Digest,
    http::Services,
};

pub struct Secrets {
    /// There is at least one.
    pub admin_tokens: Vec<String>,
    pub keyring: Keyring,
}

impl Secrets {
    /// Those that are configured, or else those in the data directory.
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

/// A file may have one on each line.
fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty())
}

pub async fn reload(services: &Services, data_dir: &DataDir, config: Config) -> Result<()> {
    let secrets = Secrets::read(&config, data_dir)?;
    let admin_hashes = secrets.admin_hashes();
    services.control.replace_keyring(secrets.keyring).context("the secret keys")?;
    *services.admin_tokens.write() = admin_hashes;
    apply(services, config.declared).await
}

/// Brings what is stored in line with the settings. What is already so costs no write.
pub async fn apply(services: &Services, declared: Declared) -> Result<()> {
    let tenants = services.control.reseal().await.context("cannot encrypt the secrets with the first secret key")?;
    if tenants > 0 {
        tracing::info!(tenants, "every secret is now encrypted with the first secret key");
    }
    let control = services.control.by("config");
    let operator = services.catalog.operator();
    let always = Precondition::default();
    for (name, path) in declared.modules {
        let wasm =
            tokio::fs::read(&path).await.with_context(|| format!("modules.{name}: cannot read {}", path.display()))?;
        let is_script = crate::sandbox::is_script(&wasm);
        control
            .put_module(&operator, &name, wasm.into(), is_script, &always)
            .await
            .with_context(|| format!("modules.{name}"))?;
    }
    for (name, body) in declared.targets {
        control.put_target(&operator, &name, body, &always).await.with_context(|| format!("targets.{name}"))?;
    }
    for (name, mut body) in declared.sources {
        let token = body.as_object_mut().and_then(|fields| fields.shift_remove("token")).unwrap_or_default();
        // What is no text counts as missing, so that no error quotes it.
        let tokens = List::deserialize(token).unwrap_or_default();
        control.declare_source(&name, body, &tokens).await.with_context(|| format!("sources.{name}"))?;
    }
    Ok(())
}
