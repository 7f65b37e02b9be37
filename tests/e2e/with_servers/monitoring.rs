//! The dashboard and the alert rules of the manual, against a real Prometheus that scrapes a server.

use std::process::Command;

use bucketsieve_tests::{
    ADMIN_TOKEN, Api, Process, Receiver, Server, events::put, eventually, free_ports, outside::programs, repository,
};
use serde_json::{Value, json};

#[tokio::test]
async fn every_panel_and_alert_finds_its_series() {
    let server = Server::start().await;
    let folder = repository().join("docs/monitoring");
    let tenant = server.tenant().await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    tenant.send([put("a")]).await;
    let job = json!({
        "job_name": "bucketsieve", "metrics_path": "/-/metrics", "params": {"per_tenant": ["true"]},
        "authorization": {"credentials": ADMIN_TOKEN}, "static_configs": [{"targets": [server.address()]}],
    });
    let config = json!({"global": {"scrape_interval": "1s"}, "rule_files": [folder.join("alerts.yml")], "scrape_configs": [job]});
    std::fs::write(server.file("prometheus.yml"), config.to_string()).unwrap();
    let address = format!("127.0.0.1:{}", free_ports());
    let mut command = Command::new(programs("clients").join("prometheus"));
    command
        .current_dir(server.file(""))
        .env_clear()
        .args(["--storage.tsdb.path=tsdb", &format!("--web.listen-address={address}")]);
    let mut process = Process::spawn(&mut command, &server.file("prometheus.log"));
    let prometheus = Api::new(&format!("http://{address}"), "");
    process.wait_until("Prometheus is ready", async |process| process.log().contains("ready to receive")).await;

    let dashboard: Value = serde_json::from_slice(&std::fs::read(folder.join("dashboard.json")).unwrap()).unwrap();
    let rules = prometheus.get("/api/v1/rules").await.ok()["data"]["groups"][0]["rules"].take();
    let of_panels =
        dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    // Without its threshold, an alert has a value even when all is well.
    let of_alerts =
        rules.as_array().unwrap().iter().map(|rule| rule["query"].as_str().unwrap().rsplitn(3, ' ').last().unwrap());
    let queries: Vec<_> = of_panels.map(|target| target["expr"].as_str().unwrap()).chain(of_alerts).collect();
    assert!(queries.len() > 15);
    for query in queries {
        let escaped: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let found = async || {
            prometheus.get(&format!("/api/v1/query?query={escaped}")).await.ok()["data"]["result"][0].is_object()
        };
        eventually(query, async || found().await.then_some(())).await;
    }
}
