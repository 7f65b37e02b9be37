//! `tenant`, `key`, `source`, `module` and `rule`, and what `target` shares with them.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use hyper::Method;
use serde_json::{Value, json};

use super::{
    broken,
    client::{Client, ClientArgs},
    fields::{self, Fields},
    output::items,
    progress::Progress,
    setup::{self, SetupArgs},
};
use crate::model::Name;

/// A kind of resource: its place in the API, and the columns of its list.
pub struct Collection {
    name: &'static str,
    columns: &'static [&'static str],
}

impl Collection {
    pub const TENANTS: Self = Self { name: "tenants", columns: &["name", "trusted", "suspended", "allow_egress"] };
    const KEYS: Self = Self { name: "keys", columns: &["id", "name", "role", "expires_at", "access_key"] };
    const SOURCES: Self = Self { name: "sources", columns: &["name", "kind", "on_full"] };
    pub const TARGETS: Self = Self { name: "targets", columns: &["name", "kind", "url_display", "enabled"] };
    const MODULES: Self = Self { name: "modules", columns: &["name", "version", "size", "sha256"] };
    const RULES: Self = Self { name: "rules", columns: &["name", "revision", "bucket", "events", "target", "enabled"] };

    fn path(&self, client: &Client) -> String {
        if self.name == Self::TENANTS.name { "/v1/tenants".to_owned() } else { client.path(self.name) }
    }

    async fn list(&self, client: &Client) -> Result<()> {
        let page = client.list(&self.path(client)).await?;
        client.output.table(&page, self.columns)?;
        if self.name != Self::TENANTS.name {
            broken::warn(client, self.name.strip_suffix('s')).await;
            return Ok(());
        }
        // Unlike a resource, a broken tenant is in its list.
        for tenant in items(&page["items"]).filter(|tenant| tenant["broken"].is_string()) {
            broken::print_warning("tenant", &tenant["name"], &tenant["broken"]);
        }
        Ok(())
    }

    pub fn item(&self, client: &Client, name: &Name) -> String {
        format!("{}/{name}", self.path(client))
    }
}

#[derive(Subcommand)]
pub enum Basic {
    /// List all
    List,
    /// Show one
    Get {
        #[arg(value_parser = Name::reference)]
        name: Name,
    },
    /// Delete one
    Delete { name: Name },
}

#[derive(Subcommand)]
pub enum Common {
    /// Create one, or replace its settings
    #[command(after_help = PUT_EXAMPLES)]
    Put {
        name: Name,
        #[command(flatten)]
        fields: Fields,
    },
    #[command(flatten)]
    Basic(Basic),
}

const PUT_EXAMPLES: &str = "Examples:
  bucketsieve tenant put acme limits.fuel:=50000000
  bucketsieve source put store kind=minio
  bucketsieve target put hook kind=webhook url=https://example.com/events
  bucketsieve rule put images bucket=photos suffix=.jpg suffix=.png target=hook";

#[derive(Subcommand)]
pub enum KeyAction {
    /// Make a key. Its token and secret are shown only now
    Create {
        /// `test` may only do dry runs, `read` may also look, and `write` may also change
        #[arg(long, default_value = "write", value_parser = ["write", "read", "test"])]
        role: String,
        /// What it is for
        #[arg(long)]
        name: Option<Name>,
        /// A time such as 2030-01-01T00:00:00Z
        #[arg(long, value_name = "TIME")]
        expires_at: Option<jiff::Timestamp>,
        /// For the S3 API: the access key that the tenant has at its store [default: a new one]
        #[arg(long, requires = "secret_key")]
        access_key: Option<String>,
        /// Its secret key
        #[arg(long, env = "BUCKETSIEVE_S3_SECRET_KEY", hide_env_values = true)]
        secret_key: Option<String>,
    },
    #[command(flatten)]
    Basic(Basic),
}

#[derive(Subcommand)]
pub enum SourceAction {
    #[command(flatten)]
    Common(Common),
    /// Make a new token. The one before works until the next rotation
    Rotate {
        name: Name,
        /// End the one before at once
        #[arg(long)]
        revoke_previous: bool,
    },
    /// Show when it last spoke, how much it sent and what it last got wrong
    Status { name: Name },
    /// Print the commands that point a store at this server
    Setup(SetupArgs),
}

#[derive(Subcommand)]
pub enum ModuleAction {
    /// Upload a new version. Rules keep the version that they were saved with
    Put {
        name: Name,
        /// The .wasm file
        file: PathBuf,
    },
    #[command(flatten)]
    Basic(Basic),
    /// List the versions that are kept
    Versions { name: Name },
}

#[derive(Subcommand)]
pub enum RuleAction {
    #[command(flatten)]
    Common(Common),
    /// List the revisions that are kept
    Revisions { name: Name },
}

impl Basic {
    async fn run(self, client: &Client, of: &Collection) -> Result<()> {
        match self {
            Self::List => of.list(client).await,
            Self::Get { name } => client.output.object(&client.get(&of.item(client, &name)).await?),
            Self::Delete { name } => {
                client.call(Method::DELETE, &of.item(client, &name), Default::default()).await?;
                client.output.show(&json!({"deleted": name}), || format!("deleted {name}"))
            }
        }
    }
}

impl Common {
    pub async fn run(self, client: &Client, of: &Collection) -> Result<()> {
        match self {
            Self::Put { name, fields } => write(client, Method::PUT, &of.item(client, &name), &fields.to_json()?)
                .await
                .map_err(|error| fields.advise(error)),
            Self::Basic(basic) => basic.run(client, of).await,
        }
    }
}

pub async fn write(client: &Client, method: Method, path: &str, body: &Value) -> Result<()> {
    client.output.object(&client.send_json(method, path, body).await?)
}

pub async fn status(client: &Client, of: &Collection, name: &Name) -> Result<()> {
    client.output.object(&client.get(&format!("{}/status", of.item(client, name))).await?)
}

impl KeyAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Create { role, name, expires_at, access_key, secret_key } => {
                let key = json!({"role": role, "name": name, "expires_at": expires_at, "access_key": access_key, "secret_key": secret_key});
                write(client, Method::POST, &Collection::KEYS.path(client), &key).await
            }
            Self::Basic(basic) => basic.run(client, &Collection::KEYS).await,
        }
    }
}

impl SourceAction {
    pub async fn run(self, args: ClientArgs, shared: bool) -> Result<()> {
        let client = &Client::new(args.clone())?.shared(shared);
        let of = &Collection::SOURCES;
        match self {
            Self::Common(common) => common.run(client, of).await,
            Self::Rotate { name, revoke_previous } => {
                let path = format!("{}/tokens", of.item(client, &name));
                write(client, Method::POST, &path, &json!({"revoke_previous": revoke_previous})).await
            }
            Self::Status { name } => status(client, of, &name).await,
            Self::Setup(setup) => setup::run(setup, client, &args.url, shared).await,
        }
    }
}

impl ModuleAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        let of = &Collection::MODULES;
        match self {
            Self::Put { name, file } => {
                let path = of.item(client, &name);
                let upload = client.call(Method::PUT, &path, fields::read(&file)?.into());
                client.output.object(&Progress::during("uploading and compiling", upload).await?)
            }
            Self::Basic(basic) => basic.run(client, of).await,
            Self::Versions { name } => {
                let versions = client.get(&format!("{}/versions", of.item(client, &name))).await?;
                client.output.table(&versions, &["version", "created_at", "size", "sha256"])
            }
        }
    }
}

impl RuleAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Common(common) => common.run(client, &Collection::RULES).await,
            Self::Revisions { name } => {
                let revisions = client.get(&format!("{}/revisions", Collection::RULES.item(client, &name))).await?;
                client.output.table(&revisions, &["revision", "saved_at", "bucket", "target", "filters"])
            }
        }
    }
}
