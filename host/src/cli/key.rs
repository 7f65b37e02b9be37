//! `key`.

use anyhow::Result;
use clap::Subcommand;
use hyper::Method;
use jiff::{Span, Timestamp, tz::TimeZone};

use super::{client::Client, collection::Collection, resources::Basic};
use crate::{
    api::{KeyRequest, KeyView, Name, Secret},
    input::variables,
};

#[derive(Subcommand)]
pub enum KeyAction {
    /// Make a key. Its token and secret are shown only now
    Create {
        /// `test` may only do dry runs, `read` may also look, and `write` may also change.
        /// `consume` may only take messages from queues
        #[arg(long, default_value = "write", value_parser = ["write", "read", "test", "consume"])]
        role: String,
        /// What it is for
        #[arg(long)]
        name: Option<Name>,
        /// A time such as 2030-01-01T00:00:00Z, or a duration from now such as 90d or 12h
        #[arg(long, value_name = "TIME", value_parser = expiry)]
        expires_at: Option<Timestamp>,
        /// For the S3 API: the access key that the tenant has at its store [default: a new one]
        #[arg(long)]
        access_key: Option<String>,
        /// Its secret key. BUCKETSIEVE_S3_SECRET_KEY_FILE names a file with it
        #[arg(long, env = "BUCKETSIEVE_S3_SECRET_KEY", hide_env_values = true)]
        secret_key: Option<String>,
    },
    #[command(flatten)]
    Basic(Basic),
}

impl KeyAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Create { role, name, expires_at, access_key, secret_key } => {
                let role = serde_json::from_value(role.into())?;
                let secret_key = match secret_key {
                    None if access_key.is_some() => {
                        variables::secret("BUCKETSIEVE_S3_SECRET_KEY", variables::from_environment)?
                    }
                    given => given,
                };
                let key = KeyRequest { role, name, expires_at, access_key, secret_key: Secret::new(secret_key) };
                client.send_and_print(Method::POST, &KeyView::path(client), &key).await
            }
            Self::Basic(basic) => basic.run::<KeyView>(client).await,
        }
    }
}

fn expiry(text: &str) -> Result<Timestamp, String> {
    let from_now = |span: Span| Some(Timestamp::now().to_zoned(TimeZone::UTC).checked_add(span).ok()?.timestamp());
    let time = text.parse().ok().or_else(|| from_now(text.parse().ok()?));
    time.ok_or_else(|| "give a time such as 2030-01-01T00:00:00Z, or a duration such as 90d or 12h".to_owned())
}
