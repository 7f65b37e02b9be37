//! A bucket's notification XML, also for callers with a bearer token.

use std::sync::Arc;

use axum::{Json, extract::State};

use crate::{
    api::{Invalid, Name, Notifications},
    catalog::{Resource, Tenant},
    http::{
        App, Result, Services,
        account::Account,
        auth::{Access, Bucket, By},
        body::{self, LargeBody},
        signature::Xml,
    },
    rule::{
        Rule,
        notification::{self, MAX_XML_BYTES},
    },
    stores::check_bucket_name,
};

/// The XML, and the rule behind each of its entries.
pub async fn render(app: &Services, account: &Account, tenant: &Arc<Tenant>, bucket: &str) -> (String, Vec<Name>) {
    let control = app.control.clone();
    let tenant = Arc::clone(tenant);
    let bucket = bucket.to_owned();
    let bytes = tenant.footprints.of_kind(Rule::KIND).stored_bytes;
    let render = move || {
        let (rules, entries): (Vec<_>, Vec<_>) = control.notifications(&tenant, &bucket).into_iter().unzip();
        (notification::render(&entries), rules)
    };
    account.work(bytes, render).await
}

pub async fn get_notifications(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    Bucket(bucket): Bucket,
) -> Result<Json<Notifications>> {
    check_bucket_name(&bucket)?;
    let (xml, rules) = render(&app, &account, &tenant, &bucket).await;
    Ok(Json(Notifications { xml, rules }))
}

pub async fn put_notifications(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    account: Account,
    Bucket(bucket): Bucket,
    body: LargeBody<Xml>,
) -> Result<Json<Notifications>> {
    check_bucket_name(&bucket)?;
    let xml = body::read(&account, body.request, MAX_XML_BYTES, "for XML").await?;
    let entries = account.parse(xml, |xml| Ok(notification::parse(xml))).await?;
    let entries = entries.map_err(|error| Invalid::whole(error.to_string()))?;
    let tenant = control.put_notifications(&tenant, &bucket, entries).await?;
    app.stores.subscribe_for_rules(tenant.id, &bucket).await;
    get_notifications(State(app), Access(tenant), account, Bucket(bucket)).await
}
