//! The settings that can change while the server runs: admin tokens, secret keys, and what the file declares.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{Config, config::Declared, data_dir::DataDir, secrets::Secrets};
use crate::{api::List, control::Precondition, http::Services};

pub async fn reload(services: &Services, data_dir: &DataDir, config: Config) -> Result<()> {
    let secrets = Secrets::read(&config, data_dir)?;
    let admin_hashes = secrets.admin_hashes();
    services.control.replace_keyring(secrets.keyring).context("the secret keys")?;
    *services.admin_tokens.write() = admin_hashes;
    apply(services, config.declared).await
}

/// Brings what is stored in line with the settings. Nothing is written for what already agrees.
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
        // A token that is not text counts as missing, so that no error quotes it.
        let tokens = List::deserialize(token).unwrap_or_default();
        control.declare_source(&name, body, &tokens).await.with_context(|| format!("sources.{name}"))?;
    }
    Ok(())
}
