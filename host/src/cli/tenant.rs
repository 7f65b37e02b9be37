//! `tenant`.

use anyhow::Result;
use clap::Subcommand;
use hyper::Method;
use serde_json::{Value, json};

use super::{
    client::{Client, query},
    collection::{self, Collection},
    fields::Fields,
    output::text,
    resources::Basic,
};
use crate::api::{Name, SavedTenant, TenantFilter, TenantView};

#[derive(Subcommand)]
pub enum TenantAction {
    /// Create one, or replace all of its settings
    Put {
        name: Name,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change some settings and keep the rest. FIELD:=null gives a setting its default again
    Set {
        name: Name,
        #[command(flatten)]
        fields: Fields,
    },
    /// Refuse its keys and events, and hold its backlog
    Suspend { name: Name },
    /// End a suspension
    Resume { name: Name },
    /// List those with this in their name
    Find { text: String },
    #[command(flatten)]
    Basic(Basic),
}

impl TenantAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        let with_fields = async |method: Method, name: Name, fields: Fields| {
            save(client, method, &name, fields.to_json()?).await.map_err(|error| fields.advise(error))
        };
        match self {
            Self::Put { name, fields } => with_fields(Method::PUT, name, fields).await,
            Self::Set { name, fields } => with_fields(Method::PATCH, name, fields).await,
            Self::Suspend { name } => save(client, Method::PATCH, &name, json!({"suspended": true})).await,
            Self::Resume { name } => save(client, Method::PATCH, &name, json!({"suspended": false})).await,
            Self::Find { text } => {
                collection::list_where::<TenantView>(client, &query(&TenantFilter { contains: Some(text) })).await
            }
            Self::Basic(basic) => basic.run::<TenantView>(client).await,
        }
    }
}

async fn save(client: &Client, method: Method, name: &Name, body: Value) -> Result<()> {
    let replaces = method == Method::PUT;
    let saved = client.send_json::<SavedTenant>(method, &TenantView::item_path(client, name), &body).await?;
    client.output.object(&saved)?;
    if replaces && !saved.value.removed.is_empty() {
        let removed = text(&saved.value.removed);
        eprintln!(
            "warning: `put` replaces all settings, so it removed {removed}; `tenant set` keeps what it does not name"
        );
    }
    Ok(())
}
