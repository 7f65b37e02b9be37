//! Counters and histograms. Every label has a fixed set of values, so their number does not grow with tenants.

mod rules;

use std::{fmt::Display, time::Duration};

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use serde::Serialize;
use strum::VariantArray;

pub use self::rules::*;
use crate::api::{SendResult, display_as_in_json};

pub const PREFIX: &str = "bucketsieve";

/// The values of one label.
pub trait Label: Copy + PartialEq + Display + VariantArray {}

impl<L: Copy + PartialEq + Display + VariantArray> Label for L {}

/// A counter for each value of one label.
pub struct LabelledCounter<L> {
    family: CounterFamily,
    counters: Vec<(L, Counter)>,
}

type CounterFamily = Family<Vec<(&'static str, String)>, Counter>;

impl<L: Label> LabelledCounter<L> {
    /// Each series exists from the start, so that its first increase shows in a rate.
    fn new(label: &'static str) -> Self {
        let family = CounterFamily::default();
        let counter = |value: &L| (*value, family.get_or_create(&vec![(label, value.to_string())]).clone());
        let counters = L::VARIANTS.iter().map(counter).collect();
        Self { family, counters }
    }

    pub fn add(&self, value: L, count: u64) {
        if let Some((_, counter)) = self.counters.iter().find(|(known, _)| *known == value) {
            counter.inc_by(count);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum RecordResult {
    Accepted,
    Duplicate,
    Invalid,
    Unclaimed,
}

#[derive(Clone, Copy, PartialEq, Serialize, VariantArray)]
pub enum StatusClass {
    #[serde(rename = "2xx")]
    Success,
    #[serde(rename = "4xx")]
    ClientError,
    #[serde(rename = "5xx")]
    ServerError,
}

impl From<hyper::StatusCode> for StatusClass {
    fn from(status: hyper::StatusCode) -> Self {
        match status.as_u16() {
            ..400 => Self::Success,
            400..500 => Self::ClientError,
            500.. => Self::ServerError,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryOutcome {
    Delivered,
    Dropped,
    DeadLetter,
}

display_as_in_json!(RecordResult, StatusClass, DeliveryOutcome);

pub struct Metrics {
    pub records: LabelledCounter<RecordResult>,
    pub posts: LabelledCounter<StatusClass>,
    pub requests: LabelledCounter<StatusClass>,
    pub attempts: LabelledCounter<SendResult>,
    pub settled: LabelledCounter<DeliveryOutcome>,
    pub fuel: Counter,
    pub connections_evicted: Counter,
    pub past_broken_rules: Counter,
    pub rules: RuleTally,
    ingest: Histogram,
    lag: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            records: LabelledCounter::new("result"),
            posts: LabelledCounter::new("status"),
            requests: LabelledCounter::new("status"),
            attempts: LabelledCounter::new("result"),
            settled: LabelledCounter::new("outcome"),
            fuel: Counter::default(),
            connections_evicted: Counter::default(),
            past_broken_rules: Counter::default(),
            rules: RuleTally::default(),
            ingest: Histogram::new(exponential_buckets(0.0005, 2.0, 14)),
            lag: Histogram::new(exponential_buckets(0.002, 3.0, 14)),
        }
    }
}

impl Metrics {
    pub fn ingested(&self, took: Duration) {
        self.ingest.observe(took.as_secs_f64());
    }

    pub fn delivered(&self, after_seconds: f64) {
        self.lag.observe(after_seconds);
    }

    /// A new registry, to which a scrape adds what it reads at that moment.
    pub fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix(PREFIX);
        for (name, help, family) in [
            ("ingest_records", "Records that stores posted", &self.records.family),
            ("ingest_requests", "POSTs of stores", &self.posts.family),
            ("api_requests", "Calls of the API and the S3 API", &self.requests.family),
            ("delivery_attempts", "Answers of targets", &self.attempts.family),
            ("deliveries", "Deliveries that have ended", &self.settled.family),
        ] {
            registry.register(name, help, family.clone());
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
