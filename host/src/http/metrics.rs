//! `/-/metrics`: the counters, and gauges that are read at the time of the scrape.

use std::collections::BTreeMap;

use axum::{extract::State, http::header};
use jiff::Timestamp;
use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use super::{
    App, Problem, Result, Services,
    query::ListQuery,
    signature::{Encoded, OpenMetrics},
    usage::start_of_hour,
};
use crate::{
    api::{MetricsQuery, TargetState, TargetStatus, Usage},
    storage::UsageQuery,
};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A gauge's name, its help, and its value for a set of lanes.
type OfLanes = (&'static str, &'static str, fn(&[TargetStatus]) -> u64);

const OF_LANES: [OfLanes; 8] = [
    ("backlog", "Deliveries that wait", |lanes| lanes.iter().map(|lane| lane.backlog).sum()),
    ("backlog_bytes", "Their events' size", |lanes| lanes.iter().map(|lane| lane.backlog_bytes).sum()),
    ("backlog_age_seconds", "The age of the oldest that is not paused", |lanes| {
        let running = lanes.iter().filter(|lane| lane.state != TargetState::Paused);
        running.filter_map(|lane| lane.oldest_age_seconds).max().unwrap_or(0)
    }),
    ("lanes_down", "Lanes whose target is failing", |lanes| {
        lanes.iter().filter(|lane| lane.state == TargetState::Down).count() as u64
    }),
    ("failing", "Messages that wait for a retry", |lanes| lanes.iter().map(|lane| lane.failing).sum()),
    ("dead_letters", "Dead letters that are stored", |lanes| lanes.iter().map(|lane| lane.dead_letters).sum()),
    ("dead_letters_last_hour", "Those of them that were given up in the last hour", |lanes| {
        lanes.iter().map(|lane| lane.dead_letters_last_hour).sum()
    }),
    ("shed", "Deliveries that were skipped for a full backlog", |lanes| lanes.iter().map(|lane| lane.shed).sum()),
];

fn add<'a>(registry: &mut Registry, name: &str, help: &str, values: impl IntoIterator<Item = (Option<&'a str>, u64)>) {
    let family = Family::<Vec<(&str, String)>, Gauge>::default();
    for (tenant, value) in values {
        let labels = tenant.map(|tenant| ("tenant", tenant.to_owned())).into_iter().collect();
        family.get_or_create(&labels).set(value.try_into().unwrap_or(i64::MAX));
    }
    registry.register(name, help, family);
}

pub async fn get(
    State(app): App,
    // The answer has no pages, but clients of 0.1.0 may send a list's `after` and `limit`.
    ListQuery { filter: MetricsQuery { per_tenant }, .. }: ListQuery<MetricsQuery>,
) -> Result<Encoded<OpenMetrics>> {
    let mut registry = app.metrics.registry();
    let tenants = app.catalog.tenants(None, usize::MAX);
    // While the database is away its gauges are left out, and `ready` says so.
    let reports = app.delivery.reports().await;
    let is_known = reports.is_ok();
    let (owners, lanes): (Vec<_>, Vec<_>) =
        reports.unwrap_or_default().into_iter().map(|report| (report.tenant.name.clone(), report.status)).unzip();
    let of_lanes = OF_LANES.into_iter().filter(|_| is_known).map(|(name, help, of)| (name, help, of(&lanes)));
    for (name, help, value) in of_lanes.chain([
        ("nodes", "Nodes that share the database", app.cluster.size() as u64),
        ("damaged_rows", "Damaged rows that this node has met since it started", app.storage.damaged()),
        ("lanes_running", "Lanes that this node delivers", app.delivery.running() as u64),
        ("ready", "Whether events are taken", (is_known && app.storage.check_ready().is_ok()).into()),
        ("tenants", "Tenants", tenants.len() as u64),
        ("broken", "Tenants and resources that cannot be loaded", app.catalog.all_broken().len() as u64),
        ("listeners", "Open listeners", tenants.iter().map(|tenant| tenant.listeners()).sum()),
    ]) {
        add(&mut registry, name, help, [(None, value)]);
    }
    if per_tenant && is_known {
        let mut by_tenant = BTreeMap::<_, Vec<_>>::new();
        owners.into_iter().zip(lanes).for_each(|(owner, lane)| by_tenant.entry(owner).or_default().push(lane));
        let registry = registry.sub_registry_with_prefix("tenant");
        for (name, help, of) in OF_LANES {
            add(registry, name, help, by_tenant.iter().map(|(tenant, lanes)| (Some(&**tenant), of(lanes))));
        }
        add_usage(&app, registry).await?;
    }
    let mut text = String::new();
    encode(&mut text, &registry).map_err(|error| Problem::internal(&error))?;
    Ok(Encoded::new(([(header::CONTENT_TYPE, CONTENT_TYPE)], text)))
}

async fn add_usage(app: &Services, registry: &mut Registry) -> Result<()> {
    let hours = start_of_hour(Timestamp::now())..Timestamp::MAX;
    let rows = app.storage.usage(UsageQuery { tenant: None, hours, after: None, limit: usize::MAX }).await?.items;
    let mut add_one = |name: &str, of: fn(&Usage) -> u64| {
        add(registry, name, "So far in this hour", rows.iter().map(|row| (Some(&*row.tenant), of(&row.used))));
    };
    add_one("hour_events", |used| used.events);
    add_one("hour_deliveries", |used| used.deliveries);
    add_one("hour_bytes", |used| used.bytes);
    add_one("hour_fuel", |used| used.fuel);
    Ok(())
}
