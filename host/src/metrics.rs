//! Counters and histograms. Every label has a fixed set of values, so their number does not grow with tenants.

use std::time::Duration;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub const PREFIX: &str = "bucketsieve";

/// A counter for each value of one label.
pub struct Tally {
    label: &'static str,
    family: Family<Vec<(&'static str, &'static str)>, Counter>,
    counters: Vec<(&'static str, Counter)>,
}

impl Tally {
    /// Each series exists from the start, so that its first increase shows in a rate.
    fn new(label: &'static str, values: &[&'static str]) -> Self {
        let family = Family::<_, Counter>::default();
        let counters =
            values.iter().map(|value| (*value, family.get_or_create(&vec![(label, *value)]).clone())).collect();
        Self { label, family, counters }
    }

    pub fn add(&self, value: &str, count: u64) {
        let counter = self.counters.iter().find(|(known, _)| *known == value);
        debug_assert!(counter.is_some(), "`{value}` is no value of `{}`", self.label);
        counter.into_iter().for_each(|(_, counter)| _ = counter.inc_by(count));
    }
}

pub struct Metrics {
    pub records: Tally,
    pub posts: Tally,
    pub requests: Tally,
    pub attempts: Tally,
    pub settled: Tally,
    pub fuel: Counter,
    pub connections_evicted: Counter,
    pub past_broken_rules: Counter,
    ingest: Histogram,
    lag: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let statuses = ["2xx", "4xx", "5xx"];
        Self {
            records: Tally::new("result", &["accepted", "duplicate", "invalid", "unclaimed"]),
            posts: Tally::new("status", &statuses),
            requests: Tally::new("status", &statuses),
            attempts: Tally::new("result", &["done", "retry", "down", "rejected"]),
            settled: Tally::new("outcome", &["delivered", "dropped", "dead_letter"]),
            fuel: Counter::default(),
            connections_evicted: Counter::default(),
            past_broken_rules: Counter::default(),
            ingest: Histogram::new(exponential_buckets(0.0005, 2.0, 14)),
            lag: Histogram::new(exponential_buckets(0.002, 3.0, 14)),
        }
    }
}

impl Metrics {
    pub fn class_of(status: u16) -> &'static str {
        match status {
            ..400 => "2xx",
            400..500 => "4xx",
            500.. => "5xx",
        }
    }

    pub fn ingested(&self, took: Duration) {
        self.ingest.observe(took.as_secs_f64());
    }

    pub fn delivered(&self, after_seconds: f64) {
        self.lag.observe(after_seconds);
    }

    /// A new registry, to which a scrape adds what it reads at that moment.
    pub fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix(PREFIX);
        for (name, help, tally) in [
            ("ingest_records", "Records that stores posted", &self.records),
            ("ingest_requests", "POSTs of stores", &self.posts),
            ("api_requests", "Calls of the API and the S3 API", &self.requests),
            ("delivery_attempts", "Answers of targets", &self.attempts),
            ("deliveries", "Deliveries that have ended", &self.settled),
        ] {
            registry.register(name, help, tally.family.clone());
        }
        registry.register(
            "filter_fuel",
            "Fuel that rules' filters burnt on deliveries that have ended",
            self.fuel.clone(),
        );
        registry.register("connections_evicted", "Connections closed to make room", self.connections_evicted.clone());
        registry.register(
            "events_past_broken_rules",
            "Events accepted while a rule of their tenant was broken",
            self.past_broken_rules.clone(),
        );
        registry.register("ingest_seconds", "From a whole POST to its synced commit", self.ingest.clone());
        registry.register(
            "delivery_lag_seconds",
            "From an event's arrival to its target's confirmation",
            self.lag.clone(),
        );
        registry
    }
}
