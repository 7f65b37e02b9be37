//! Billing a month.

use bucketsieve_tests::{Server, Shell, assert_mentions, events::put, sum_of};
use jiff::Timestamp;
use serde_json::json;

#[tokio::test]
async fn a_deleted_tenant_and_a_new_one_of_its_name_are_summed_apart() {
    let server = Server::start().await;
    let from = Timestamp::now();
    let events = |count: u32| (0..count).map(|number| put(&number.to_string()));
    server.tenant_with("initech", json!({})).await.send(events(7)).await;
    server.admin.delete("/v1/tenants/initech").await.ok();
    let tenant = server.tenant_with("initech", json!({})).await;
    tenant.send(events(2)).await;

    let totals = server.admin.get(&format!("/v1/usage/totals?from={from}&zone=Asia/Tokyo")).await.ok();
    let [old, new] = [0, 1].map(|index| &totals["tenants"][index]);
    assert_eq!(
        [&old["events"], &old["deleted"], &new["events"], &new["deleted"]],
        [&json!(7), &json!(true), &json!(2), &json!(false)]
    );
    assert!(old["tenant_id"] != new["tenant_id"] && new["tenant_id"] == tenant.get("").await.ok()["tenant_id"]);
    assert_eq!((&totals["total"]["events"], &totals["zone"]), (&json!(9), &json!("Asia/Tokyo")));
    assert_eq!(sum_of(totals["days"].as_array().unwrap(), "events"), 9);
    assert_eq!(tenant.get(&format!("/usage/totals?from={from}")).await.ok()["total"]["events"], 2);

    let shell = Shell::admin(&server);
    let csv = shell.run(&format!("usage --totals --from {from} --all-tenants --csv")).await;
    assert_mentions(
        csv,
        &[
            "from,to,zone,tenant,tenant_id,deleted,events",
            &format!(",UTC,initech,{},true,7,", old["tenant_id"].as_str().unwrap()),
        ],
    );
    let month = shell.run("usage --month 2020-11 --zone America/New_York --all-tenants").await;
    assert_mentions(month, &["From 2020-11-01T04:00:00Z until 2020-12-01T05:00:00Z", "America/New_York"]);
    for (query, field) in [
        ("month=2030-13", "month"),
        ("zone=Berlin", "zone"),
        ("month=2030-01&from=2030-01-01", "month"),
        ("from=2030-02-01&to=2030-01-01", "from"),
    ] {
        assert_eq!(tenant.get(&format!("/usage/totals?{query}")).await.refused(422, &[])["field"], field);
    }
}
