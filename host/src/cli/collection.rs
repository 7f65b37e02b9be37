//! The kinds of resource as the command line sees them: where each is in the API, and what its list shows.

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::{
    broken,
    client::Client,
    output::{Column, Row, columns},
};
use crate::api::{KeyView, ModuleView, Name, RuleView, SourceView, TargetView, TenantView};

pub trait Collection: Row + DeserializeOwned {
    /// What one of them is called. Its path has the plural.
    const KIND: &str;

    fn path(client: &Client) -> String {
        client.path(&format!("{}s", Self::KIND))
    }

    fn item_path(client: &Client, name: &Name) -> String {
        format!("{}/{name}", Self::path(client))
    }

    /// Names on standard error those that the server cannot load.
    async fn warn_of_broken(client: &Client, _listed: &[Self]) {
        broken::warn(client, Some(Self::KIND)).await;
    }
}

pub async fn list<C: Collection>(client: &Client) -> Result<()> {
    list_where::<C>(client, "").await
}

pub async fn list_where<C: Collection>(client: &Client, query: &str) -> Result<()> {
    let page = client.list::<C>(&format!("{}?{query}", C::path(client))).await?;
    client.output.table(&page)?;
    C::warn_of_broken(client, &page.value.items).await;
    Ok(())
}

impl Collection for TenantView {
    const KIND: &str = "tenant";

    fn path(_: &Client) -> String {
        "/v1/tenants".to_owned()
    }

    /// Unlike a resource, a broken tenant is in its list.
    async fn warn_of_broken(_: &Client, listed: &[Self]) {
        for tenant in listed {
            if let Some(cause) = &tenant.broken {
                broken::print_warning(Self::KIND, &tenant.name, cause);
            }
        }
    }
}

impl Row for TenantView {
    fn columns() -> Vec<Column<Self>> {
        columns![name, trusted, suspended, allow_egress]
    }
}

impl Collection for KeyView {
    const KIND: &str = "key";
}

impl Row for KeyView {
    fn columns() -> Vec<Column<Self>> {
        columns![id, spec.name, spec.role, spec.expires_at, access_key, created_by, created_by_name]
    }
}

impl Collection for SourceView {
    const KIND: &str = "source";
}

impl Row for SourceView {
    fn columns() -> Vec<Column<Self>> {
        columns![name, spec.kind, spec.on_full]
    }
}

impl Collection for TargetView {
    const KIND: &str = "target";
}

impl Row for TargetView {
    fn columns() -> Vec<Column<Self>> {
        columns![name, kind, url_display, enabled]
    }
}

impl Collection for ModuleView {
    const KIND: &str = "module";
}

impl Row for ModuleView {
    fn columns() -> Vec<Column<Self>> {
        columns![name, newest.version, newest.size, newest.sha256]
    }
}

impl Collection for RuleView {
    const KIND: &str = "rule";
}

impl Row for RuleView {
    fn columns() -> Vec<Column<Self>> {
        columns![name, revision, spec.bucket, spec.events, spec.target, spec.enabled]
    }
}
