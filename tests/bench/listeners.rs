//! What a thousand idle listeners cost.

use std::time::Duration;

use bucketsieve_tests::{Server, events::put};
use serde_json::json;

use crate::{
    load::{runtime, scratch},
    report::{Report, head},
    usage::{idle_percent, resident_mb},
};

const TENANTS: usize = 50;
const EACH: usize = 20;

pub fn run(report: &mut Report) {
    runtime().block_on(async {
        let server = Server::start_in(scratch()).await;
        let mut tenants = Vec::new();
        let mut listeners = Vec::new();
        for number in 0..TENANTS {
            tenants.push(server.tenant_with(&format!("t{number}"), json!({})).await);
        }
        let pid = server.process.pid();
        let watched = Duration::from_secs(10);
        let before = resident_mb(pid);
        let cpu_before = idle_percent(pid, watched).await;
        for tenant in &tenants {
            for number in 0..EACH {
                // Half as mc asks, and half as minio-py does.
                listeners.push(tenant.listen(if number % 2 == 0 { "ping=10" } else { "" }).await);
            }
            tenant.send([put("a")]).await;
        }
        for listener in &mut listeners {
            assert_eq!(listener.key().await, "a");
        }
        let cpu = idle_percent(pid, watched).await;
        let after = resident_mb(pid);
        head(&["listeners", "resident MB", "% of a core"]);
        println!("| 0 | {before:.0} | {cpu_before:.1} |\n| {} | {after:.0} | {cpu:.1} |", listeners.len());
        report.at_most("MB for 1,000 idle listeners", after - before, 50.0);
    });
}
