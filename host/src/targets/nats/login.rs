//! The four ways to log in to NATS, and the `CONNECT` line that carries them.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use nkeys::KeyPair;
use serde_json::json;

use super::{Settings, wire::ServerInfo};
use crate::{
    api::{Invalid, Secret},
    net::Endpoint,
};

/// Seeds stay text, since deriving their keys is too slow to do for every target at start.
pub struct Login {
    user: Option<(String, String)>,
    token: Option<String>,
    jwt: Option<String>,
    seed: Option<String>,
}

impl Login {
    pub fn new(settings: &Settings, endpoint: &Endpoint) -> Result<Self, Invalid> {
        let given = |secret: &Secret<Option<String>>| secret.expose().clone().filter(|secret| !secret.is_empty());
        let mut login = Self { user: None, token: given(&settings.auth_token), jwt: None, seed: None };
        match endpoint.credentials() {
            // As in NATS's own clients, a single word before the `@` is a token.
            Some((word, _)) if endpoint.url.password().is_none() => login.token = login.token.or(Some(word)),
            user => login.user = user,
        }
        match (given(&settings.credentials), given(&settings.nkey_seed)) {
            (Some(_), Some(_)) => return Err(Invalid::new("nkey_seed", "cannot be used with `credentials`")),
            (Some(file), None) => {
                let (jwt, seed) = read_credentials(&file).ok_or_else(|| {
                    Invalid::new(
                        "credentials",
                        "must be the text of a .creds file, with its JWT and seed, not its name",
                    )
                })?;
                login.jwt = Some(jwt.to_owned());
                login.seed = Some(seed.to_owned());
            }
            (None, Some(text)) => {
                let seed = find_seed(&text).ok_or_else(|| {
                    Invalid::new("nkey_seed", "must be a user's seed, which starts with SU, not a file's name")
                })?;
                login.seed = Some(seed.to_owned());
            }
            (None, None) => {}
        }
        Ok(login)
    }

    pub fn hello(&self, server: &ServerInfo) -> Result<String, String> {
        let mut hello = json!({
            "verbose": false,
            "pedantic": false,
            // Or the server would not tell of a lower `max_payload` for this user or account.
            "protocol": 1,
            "name": "bucketsieve",
            "lang": "rust",
            "version": env!("CARGO_PKG_VERSION"),
            "headers": server.headers,
            "no_responders": server.headers,
        });
        if let Some((user, password)) = &self.user {
            hello["user"] = json!(user);
            hello["pass"] = json!(password);
        }
        if let Some(token) = &self.token {
            hello["auth_token"] = json!(token);
        }
        if let Some(seed) = &self.seed {
            let unfit = |_| "the seed cannot sign".to_owned();
            let key = KeyPair::from_seed(seed).map_err(unfit)?;
            hello["sig"] = URL_SAFE_NO_PAD.encode(key.sign(server.nonce.as_bytes()).map_err(unfit)?).into();
            match &self.jwt {
                Some(jwt) => hello["jwt"] = json!(jwt),
                None => hello["nkey"] = key.public_key().into(),
            }
        }
        Ok(format!("CONNECT {hello}\r\n"))
    }
}

/// A seed may come alone, or between the banners of its file.
fn find_seed(text: &str) -> Option<&str> {
    text.lines()
        .map(str::trim)
        .find(|line| line.starts_with("SU") && line.len() == 58 && nkeys::decode_seed(line).is_ok())
}

fn read_credentials(file: &str) -> Option<(&str, &str)> {
    let jwt = file.lines().map(str::trim).skip_while(|line| !line.contains("BEGIN NATS USER JWT")).nth(1)?;
    Some((jwt, find_seed(file)?))
}
