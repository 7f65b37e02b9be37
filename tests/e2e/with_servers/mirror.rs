//! Targets with one entry for each object: the `mirror` format, and replays into either format.

use std::collections::BTreeMap;

use bucketsieve_tests::{
    Server, Tenant,
    events::{delete, number_of, numbered, put, with},
    guests,
    outside::trusted_tenant,
};
use serde_json::{Value, json};

use crate::sinks::{
    Sink,
    outside::{Index, RedisKey},
    table::Table,
};

pub enum Rows {
    Redis(RedisKey),
    Search(Index),
    Sql(Table),
}

impl Rows {
    pub async fn all() -> [Self; 4] {
        let [postgresql, mysql] = Table::both().map(Self::Sql);
        [Self::Redis(RedisKey::new()), Self::Search(Index::new().await), postgresql, mysql]
    }

    pub fn target(&self, format: &str) -> Value {
        let target = match self {
            Self::Redis(key) => key.target(),
            Self::Search(index) => index.target(),
            Self::Sql(table) => table.target(),
        };
        with(target, json!({"format": format}))
    }

    /// Once all has settled: the record of each entry.
    pub async fn records(&self, tenant: &Tenant) -> Vec<Value> {
        tenant.drained("out").await;
        let values: Vec<String> = match self {
            Self::Redis(key) => key.hash().await.into_values().collect(),
            Self::Search(index) => index.documents().await.into_iter().map(|(_, source)| source).collect(),
            Self::Sql(table) => table.entries().await.into_values().collect(),
        };
        values.iter().map(|value| serde_json::from_str::<Value>(value).unwrap()["Records"][0].take()).collect()
    }

    /// Each live object's key, with the number of the event that it holds.
    async fn live(&self, tenant: &Tenant) -> Value {
        let records = self.records(tenant).await.into_iter();
        json!(
            records
                .map(|record| (record["s3"]["object"]["key"].as_str().unwrap().to_owned(), number_of(&record)))
                .collect::<BTreeMap<_, _>>()
        )
    }
}

fn named(event: &str, key: &str, number: u64) -> Value {
    numbered(with(put(key), json!({"event": event})), number)
}

#[tokio::test]
async fn after_1000_pairs_in_any_order_a_mirror_holds_no_live_object() {
    for rows in Rows::all().await {
        let server = Server::start().await;
        let tenant = trusted_tenant(&server).await;
        tenant.route(rows.target("mirror"), json!([])).await;
        // Sequencers as MinIO's are, which Lua's numbers cannot tell apart.
        let pair = |n: u64| {
            [put, delete]
                .into_iter()
                .zip(0x18F4_0000_0000_0000 + 2 * n..)
                .map(move |(event, at)| numbered(event(&format!("k{}", n % 400)), at))
        };
        let mut events: Vec<_> = (0..1000).flat_map(pair).chain([numbered(put("stays"), 1)]).collect();
        fastrand::Rng::with_seed(4).shuffle(&mut events);
        tenant.send(events).await;
        assert_eq!((rows.live(&tenant).await, tenant.dead_letters().await), (json!({"stays": 1}), vec![]));
    }
}

#[tokio::test]
async fn only_newer_creations_and_removals_change_a_mirror() {
    for rows in Rows::all().await {
        let server = Server::start().await;
        let tenant = trusted_tenant(&server).await;
        tenant.put("/targets/out", rows.target("mirror")).await.ok();
        tenant.rule("all", json!({"events": ["put", "delete", "get"]})).await.ok();
        tenant
            .send([
                named("put", "read", 1),
                named("head", "read", 2),
                named("put", "no-op", 1),
                named("ObjectRemoved:NoOP", "no-op", 2),
                named("ObjectRemoved:NoOP", "never", 2),
                named("put", "marked", 1),
                named("ObjectRemoved:DeleteMarkerCreated", "marked", 2),
                named("put", "late-put", 5),
                named("put", "late-put", 4),
                named("put", "late-delete", 5),
                named("delete", "late-delete", 4),
                named("delete", "tie", 3),
                named("put", "tie", 3),
                named("delete", "again", 1),
                named("put", "again", 2),
            ])
            .await;
        let tested = tenant.act("test", json!({})).await;
        assert_eq!(tested["ok"], true, "{tested}");
        assert_eq!(
            rows.live(&tenant).await,
            json!({"read": 1, "no-op": 1, "late-put": 5, "late-delete": 5, "again": 2})
        );
        assert_eq!(tenant.trace("read").await["rules"][0]["reason_code"], "no_change");
    }
}

#[tokio::test]
async fn a_replay_never_revives_a_deleted_object() {
    // Without a journal, the dead letters and the backlog alone must tell what came later.
    for (format, journal_bytes) in [("namespace", 0), ("namespace", 1 << 20), ("mirror", 1 << 20)] {
        for rows in Rows::all().await {
            let server = Server::start().await;
            let tenant = server.tenant().await;
            let settings = json!({"trusted": true, "limits": {"journal_bytes": journal_bytes}});
            server.admin.put("/v1/tenants/acme", settings).await.ok();
            tenant.upload("fail", guests::filter("(call $fail «no»)")).await.ok();
            tenant.route(rows.target(format), json!([{"module": "fail"}])).await;
            tenant.send(["alive", "deleted", "deleted-in-backlog", "updated"].map(|key| numbered(put(key), 1))).await;
            tenant.drained("out").await;

            tenant.rule("all", json!({})).await.ok();
            tenant.send([numbered(delete("deleted"), 2), numbered(put("updated"), 2)]).await;
            tenant.drained("out").await;
            tenant.act("pause", json!({})).await;
            tenant.send([numbered(delete("deleted-in-backlog"), 2)]).await;
            let replayed = tenant.post("/dead-letters/replay", json!({})).await.ok();
            assert_eq!((&replayed["replayed"], &replayed["skipped"]), (&json!(1), &json!(3)));
            tenant.act("resume", json!({})).await;
            assert_eq!(rows.live(&tenant).await, json!({"alive": 1, "updated": 2}));

            // Now the removals do not even match, so nothing would undo a revival.
            tenant.rule("all", json!({"events": "put"})).await.ok();
            assert_eq!(tenant.act("replay", json!({})).await["replayed"], if journal_bytes > 0 { 2 } else { 0 });
            assert_eq!(rows.live(&tenant).await, json!({"alive": 1, "updated": 2}));
        }
    }
}

#[tokio::test]
async fn an_expiry_removes_an_entry_unless_it_is_of_an_old_version() {
    const EXPIRY: &str = "LifecycleExpiration:Delete";
    for (format, rows) in ["mirror", "namespace"].into_iter().zip([Rows::all().await, Rows::all().await]) {
        for rows in rows {
            let server = Server::start().await;
            let tenant = trusted_tenant(&server).await;
            tenant.route(rows.target(format), json!([])).await;
            let of = |version: &str, event: Value| with(event, json!({"version_id": version}));
            // The first finds no table or index.
            tenant.send([of("v1", named(EXPIRY, "never", 1))]).await;
            tenant.drained("out").await;
            let keys = ["expired", "marked", "old-expired", "old-deleted", "current-expired"];
            tenant.send(keys.map(|key| of("v2", named("put", key, 2)))).await;
            let removals = [
                named(EXPIRY, "expired", 3),
                of("v3", named("LifecycleExpiration:DeleteMarkerCreated", "marked", 3)),
                of("v1", named(EXPIRY, "old-expired", 3)),
                of("v1", named("delete", "old-deleted", 3)),
                of("v2", named(EXPIRY, "current-expired", 3)),
            ];
            tenant.send(removals).await;
            // In a `namespace`, MinIO's own removal does what it does in MinIO.
            let left = if format == "mirror" {
                json!({"old-expired": 2, "old-deleted": 2})
            } else {
                json!({"old-expired": 2})
            };
            assert_eq!(
                (rows.live(&tenant).await, tenant.dead_letters().await),
                (left, vec![]),
                "{}",
                rows.target(format)
            );
        }
    }
}
