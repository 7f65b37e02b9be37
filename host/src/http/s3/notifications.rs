//! A bucket's notification XML, also for callers with a bearer token.

use axum::{Json, extract::State};

use super::super::{body::LargeBody, signature::Xml};
use crate::{
    api::{Invalid, Name, Notifications},
    catalog::Tenant,
    http::{
        App, Result, Services,
        auth::{Access, Bucket, By},
        body,
    },
    rule::notification::{self, MAX_XML_BYTES},
};

/// As lenient as any store is, but a `*` would make a rule's bucket a pattern.
pub fn check_name(bucket: &str) -> Result<(), Invalid> {
    if !(1..=255).contains(&bucket.len()) || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(Invalid::new("bucket", "a bucket's name has only letters, digits, `-`, `.` and `_`"));
    }
    Ok(())
}

/// The XML, and the rule behind each of its entries.
pub fn render(app: &Services, tenant: &Tenant, bucket: &str) -> (String, Vec<Name>) {
    let (rules, entries): (Vec<_>, Vec<_>) = app.control.notifications(tenant, bucket).into_iter().unzip();
    (notification::render(&entries), rules)
}

pub async fn get_notifications(
    State(app): App,
    Access(tenant): Access,
    Bucket(bucket): Bucket,
) -> Result<Json<Notifications>> {
    check_name(&bucket)?;
    let (xml, rules) = render(&app, &tenant, &bucket);
    Ok(Json(Notifications { xml, rules }))
}

pub async fn put_notifications(
    State(app): App,
    Access(tenant): Access,
    By(control): By,
    Bucket(bucket): Bucket,
    body: LargeBody<Xml>,
) -> Result<Json<Notifications>> {
    check_name(&bucket)?;
    let entries = notification::parse(&body::read(body.request, MAX_XML_BYTES, "for XML").await?);
    let entries = entries.map_err(|error| Invalid::whole(error.to_string()))?;
    let tenant = control.put_notifications(&tenant, &bucket, entries).await?;
    get_notifications(State(app), Access(tenant), Bucket(bucket)).await
}
