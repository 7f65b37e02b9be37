//! Events a second from ingest to a target, beside proxies that store nothing.

use std::time::Instant;

use bucketsieve_tests::{Receiver, Tenant, events, eventually, guests, outside::Own};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::{
    chart::{self, Bar},
    load::{FILTERS, Setup, runtime},
    peers::{Peer, has_envoy},
    report::{Report, median},
    round::{Arrivals, Meter, Round, chosen_rows, flood, table},
    uploads::{self, upload},
};

/// About twice the default journal, so that trimming it is part of the work.
pub const EVENTS: u64 = 100_000;
const ROUNDS: usize = 5;
const TENANTS: usize = 10_000;
const ACTIVE: usize = 200;
const PER_POST: u64 = 100;

const OURS: [&str; 5] =
    [FILTERS[0], FILTERS[1], "1,000 prefix rules", "200 active tenants of 10,000", "100 to a POST, to Redis"];
const PEERS: [&str; 2] = ["nginx with njs", "Envoy with a WASM filter"];

fn round(row: &str) -> Round {
    runtime().block_on(async {
        match row {
            _ if row == OURS[2] => many_rules().await,
            _ if row == OURS[3] => many_tenants().await,
            _ if row == OURS[4] => batches().await,
            _ if row == PEERS[0] => through(Peer::nginx).await,
            _ if row == PEERS[1] => through(Peer::envoy).await,
            filter => plain(filter).await,
        }
    })
}

pub fn run(report: &mut Report) {
    let names = OURS.into_iter().chain(PEERS).filter(|name| *name != PEERS[1] || has_envoy());
    if let Some(wanted) = chosen_rows(names.clone()) {
        return drop(table(&Vec::from_iter(wanted.into_iter().map(|name| (name, vec![round(name)])))));
    }
    let mut rows = Vec::from_iter(names.map(|name| (name, Vec::new())));
    // In turn, so that a noisy minute hits all alike.
    for _ in 0..ROUNDS {
        rows.iter_mut().for_each(|(name, rounds)| rounds.push(round(name)));
    }
    let rates = table(&rows);
    if !has_envoy() {
        println!("\nEnvoy is not on the PATH, and was left out.");
    }
    let bars = rows.iter().zip(&rates).map(|((name, _), rate)| Bar { name, rate: *rate, is_ours: OURS.contains(name) });
    println!("\nThe chart is in {}.", chart::save(&Vec::from_iter(bars)).display());

    let [_, one, rules, tenants, batches, nginx, ..] = rates[..] else { unreachable!() };
    let peak = median(&Vec::from_iter(rows[1].1.iter().map(|round| round.peak_mb)));
    report.at_least("the Rust filter's rate, over nginx's", one / nginx, 0.9);
    report.at_most("its peak MB", peak, 150.0);
    report.at_least("the rate with 1,000 rules, over that with one", rules / one, 0.9);
    report.at_least("the rate with 200 tenants, over that with one", tenants / one, 0.75);
    report.at_least("the rate in batches to Redis, over nginx's", batches / nginx, 3.0);
}

async fn through(start: impl AsyncFn(u16) -> Peer) -> Round {
    let hook = Receiver::start().await;
    let peer = start(hook.port).await;
    let arrivals = Arrivals::expect(&hook, EVENTS);
    let meter = Meter::start(peer.pids());
    let waits = flood(&peer.address, &["none".to_owned()], EVENTS, upload).await;
    meter.finish(EVENTS, arrivals.span().await.1, waits)
}

pub async fn to_webhook(setup: &Setup, tenants: &[Tenant]) -> Round {
    let tokens = Vec::from_iter(tenants.iter().map(|tenant| tenant.minio.token.clone()));
    let arrivals = Arrivals::expect(&setup.hook, EVENTS);
    let meter = Meter::start(vec![setup.server.process.pid()]);
    let waits = flood(setup.server.address(), &tokens, EVENTS, upload).await;
    let (_, last) = arrivals.span().await;
    for tenant in tenants {
        tenant.drained("out").await;
    }
    meter.finish(EVENTS, last, waits)
}

async fn plain(filter: &str) -> Round {
    let setup = Setup::new(filter).await;
    to_webhook(&setup, std::slice::from_ref(&setup.tenant)).await
}

async fn many_rules() -> Round {
    let setup = Setup::new(FILTERS[1]).await;
    let matching = events::with(setup.tenant.get("/rules/all").await.ok(), json!({"prefix": uploads::FOLDER}));
    setup.tenant.put("/rules/all", matching).await.ok();
    for number in 1..1000 {
        setup.tenant.rule(&format!("rule-{number}"), json!({"prefix": format!("folder-{number}/")})).await.ok();
    }
    to_webhook(&setup, std::slice::from_ref(&setup.tenant)).await
}

async fn many_tenants() -> Round {
    let setup = Setup::new(FILTERS[1]).await;
    to_webhook(&setup, &with_many_tenants(&setup).await).await
}

/// Returns the active ones.
pub async fn with_many_tenants(setup: &Setup) -> Vec<Tenant> {
    let idle = async |number| drop(setup.server.configure(&format!("idle-{number}"), json!({})).await.ok());
    stream::iter(ACTIVE..TENANTS).for_each_concurrent(64, idle).await;
    active_tenants(setup, ACTIVE).await
}

/// Each has the Rust filter, with params of its own.
pub async fn active_tenants(setup: &Setup, count: usize) -> Vec<Tenant> {
    let module = guests::example("pick");
    let active = async |number: usize| {
        let tenant = setup.server.tenant_with(&format!("active-{number}"), json!({})).await;
        tenant.upload("pick", module.clone()).await.ok();
        tenant.route(setup.hook.target(), json!([{"module": "pick", "params": {"min_size": 1000 + number}}])).await;
        tenant
    };
    stream::iter(0..count).map(active).buffered(16).collect().await
}

async fn batches() -> Round {
    let setup = Setup::new(FILTERS[1]).await;
    let valkey = Own::start("valkey", &[]).await;
    let events = 5 * EVENTS;
    let url = format!("redis://:secret@127.0.0.1:{}", valkey.address.port);
    let mut redis = redis::Client::open(&*url).unwrap().get_connection().unwrap();
    // Its default, which the tests change.
    redis::cmd("CONFIG").arg(&["SET", "appendonly", "no"]).exec(&mut redis).unwrap();
    setup.tenant.delete("/rules/all").await.ok();
    setup.tenant.delete("/targets/out").await.ok();
    let filters = json!([{"module": "pick", "params": {"min_size": 1000}}]);
    setup.tenant.route(json!({"kind": "redis", "url": url, "key": "objects"}), filters).await;

    let meter = Meter::start(vec![setup.server.process.pid()]);
    let body = |number: u64| uploads::batch(number * PER_POST..(number + 1) * PER_POST);
    let waits =
        flood(setup.server.address(), std::slice::from_ref(&setup.tenant.minio.token), events / PER_POST, body).await;
    let mut stored = || redis::cmd("HLEN").arg("objects").query::<u64>(&mut redis).unwrap();
    let last = eventually("every event", async || (stored() == events).then(Instant::now)).await;
    setup.tenant.drained("out").await;
    meter.finish(events, last, waits)
}
