//! What the server has already.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::kinds::TargetId;
use crate::{
    api::{Notifications, TargetView, TenantView},
    cli::client::Client,
    rule::notification::{self, Entry},
};

pub struct Present {
    pub trusted: bool,
    /// As GET shows them.
    pub targets: Vec<TargetView>,
    pub buckets: BTreeMap<String, Vec<Entry>>,
}

impl Present {
    /// For a check without a server.
    pub fn nothing() -> Self {
        Self { trusted: true, targets: Vec::new(), buckets: BTreeMap::new() }
    }

    pub async fn fetch(client: &Client, buckets: impl Iterator<Item = &String>) -> Result<Self> {
        let tenant = client.get::<TenantView>(&format!("/v1/tenants/{}", client.tenant)).await?.value;
        let targets = client.list(&client.path("targets")).await?.value.items;
        let mut present = Self { trusted: tenant.trusted, targets, buckets: BTreeMap::new() };
        for bucket in buckets {
            let answer = client.get(&rules_path(client, bucket)).await.with_context(|| format!("bucket {bucket}"))?;
            let Notifications { xml, .. } = answer.value;
            present.buckets.insert(bucket.clone(), notification::parse(xml.as_bytes())?);
        }
        Ok(present)
    }

    pub fn target(&self, wanted: &TargetId) -> Option<&TargetView> {
        self.targets.iter().find(|view| arn_of(view).is_some_and(|(target, _)| target == *wanted))
    }

    /// The server shows its region only in its targets' ARNs.
    pub fn region(&self) -> Option<&str> {
        self.targets.iter().find_map(arn_of).map(|(_, region)| region)
    }
}

pub fn arn_of(view: &TargetView) -> Option<(TargetId, &str)> {
    TargetId::from_arn(&view.arn)
}

pub fn rules_path(client: &Client, bucket: &str) -> String {
    client.path(&format!("notifications/{bucket}"))
}
