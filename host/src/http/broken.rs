//! The list of what cannot be loaded.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Json, extract::State};

use super::{App, auth::Access, query::ListQuery};
use crate::api::{BrokenView, Listing};

/// The operator's list has those of every tenant too.
pub async fn list(
    State(app): App,
    Access(asked): Access,
    ListQuery { paging, .. }: ListQuery,
) -> Json<Listing<BrokenView>> {
    let found = match asked.is_operator() {
        true => app.catalog.all_broken(),
        false => app.catalog.broken_of(&asked).into_iter().map(|broken| (Arc::clone(&asked), broken)).collect(),
    };
    let mut items = BTreeMap::new();
    for (owner, broken) in found {
        let tenant = (!owner.is_operator()).then_some(&owner.name);
        let cursor = format!("{}/{}/{}", tenant.map_or("", |name| name), broken.kind, broken.name);
        if paging.after.as_ref().is_none_or(|after| cursor > *after) {
            let item =
                BrokenView { tenant: tenant.cloned(), kind: broken.kind, name: broken.name, error: broken.cause };
            items.insert(cursor, item);
        }
    }
    Json(paging.page(items.into_iter()))
}
