//! A data directory and a PostgreSQL dump. Beside each is a file with its tokens and with what the API showed of it.

use std::{collections::BTreeSet, fs, path::Path};

use bucketsieve_tests::{
    Database, Postgres, Receiver, Reply, Server,
    events::{put, with},
    guests,
    outside::{programs, trusted_tenant},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use super::{format_4, loss, own_files, read_json, releases_and, write_json};

const T: &str = "/v1/tenants/acme";
const WAITING: usize = 30;
/// Usage and the audit log are deleted a day after this.
const LEDGERS_LAST: SignedDuration = SignedDuration::from_hours(399 * 24);

fn target_of_each_kind() -> [Value; 8] {
    [
        json!({"kind": "amqp", "url": "amqp://ann:pw@127.0.0.1:1", "exchange": "events", "routing_key": "{bucket}"}),
        json!({"kind": "redis", "url": "redis://127.0.0.1:1", "key": "files", "format": "mirror"}),
        json!({"kind": "elasticsearch", "url": "http://127.0.0.1:1", "index": "files", "envelope": "aws"}),
        json!({"kind": "postgresql", "url": "postgres://ann@127.0.0.1:1/app", "table": "files"}),
        json!({"kind": "mysql", "url": "mysql://ann@127.0.0.1:1/app", "table": "files", "format": "access"}),
        json!({"kind": "nats", "url": "nats://127.0.0.1:1", "subject": "events", "jetstream": true}),
        json!({"kind": "kafka", "brokers": "127.0.0.1:1", "topic": "events", "sasl": {"username": "ann", "password": "pw"}}),
        json!({"kind": "mqtt", "url": "mqtt://127.0.0.1:1", "topic": "events", "qos": 2}),
    ]
}

/// Stores one of everything, and returns what [`check`] needs.
async fn fill(server: &Server) -> Value {
    let hook = Receiver::start().await;
    let tenant = trusted_tenant(server).await;
    let lasting = json!({"journal_seconds": 36_500_u64 * 86_400});
    let redaction = json!([{"module": "builtin:redact", "params": {"remove": "source"}}]);
    server.configure("acme", json!({"trusted": true, "limits": lasting, "filters": redaction})).await.ok();
    let shared = server.shared_source("store").await;
    server.claim("store", "photos", "acme").await.ok();
    server.admin.put("/v1/targets/all", with(hook.target(), json!({"tenants": "*"}))).await.ok();
    server.admin.call("PUT", "/v1/modules/keep", guests::filter("(call $keep)")).await.ok();
    for target in target_of_each_kind() {
        tenant.put(&format!("/targets/{}", target["kind"].as_str().unwrap()), target).await.ok();
    }

    hook.reply(|got| Reply::Status(if got.json()["key"] == "bad" { 400 } else { 200 }));
    tenant.upload("pick", guests::example("pick")).await.ok();
    let filters = json!([{"module": "shared:keep"}, {"module": "pick"}]);
    tenant.route(with(hook.target(), json!({"auth_token": "secret"})), filters).await;
    tenant.send([put("bad"), put("good")]).await;
    tenant.native.ingest(json!({"event": "put"})).await.ok();
    tenant.drained("out").await;
    tenant.act("pause", json!({})).await;
    tenant.send((0..WAITING).map(|number| put(&format!("waits/{number}")))).await;
    // What waits is now under an old revision, and an old version of its module.
    tenant.upload("pick", guests::emitting(r#"{"key":"anew"}"#)).await.ok();
    tenant.rule("all", json!({"filters": [{"module": "pick"}]})).await.ok();
    let entry = "<Queue>arn:minio:sqs::redis:redis</Queue><Event>s3:ObjectCreated:*</Event>";
    let xml = format!(
        "<NotificationConfiguration><QueueConfiguration>{entry}</QueueConfiguration></NotificationConfiguration>"
    );
    tenant.call("PUT", "/notifications/logs", xml).await.ok();

    let format_4 = format_4::fill(server, lasting.clone()).await;

    let mut paths = Vec::from(
        ["tenants", "sources", "sources/store/buckets", "targets", "modules"].map(|path| format!("/v1/{path}")),
    );
    let own = [
        "keys",
        "sources",
        "sources/native/status",
        "targets",
        "modules/pick/versions",
        "rules",
        "rules/all/revisions",
    ];
    paths.extend(
        own.iter()
            .chain(&["notifications/logs", "dead-letters", "events", "usage", "audit"])
            .map(|path| format!("{T}/{path}")),
    );
    paths.extend(format_4::PATHS.map(str::to_owned));
    let mut answers = Map::new();
    for path in paths {
        answers.insert(path.clone(), steady(server.admin.get(&path).await.ok()));
    }
    // The last write, so that a kill leaves it in SQLite's log.
    server.tenant_with("late", lasting).await.send([put("last")]).await;
    json!({
        "made_at": Timestamp::now(),
        "key": tenant.token,
        "source": tenant.native.token,
        "shared": shared.token,
        "format_4": format_4,
        "answers": answers,
    })
}

/// Without what may change: the cost of a filter, the defaults of the limits, and the port in a queue's URL.
fn steady(answer: Value) -> Value {
    match answer {
        Value::Object(mut members) => {
            let is_run = members.contains_key("verdict");
            let unsteady: &[&str] =
                if is_run { &["fuel", "memory"] } else { &["limits_in_force", "filter_microseconds", "queue_url"] };
            members.retain(|name, _| !unsteady.contains(&&**name));
            Value::Object(members.into_iter().map(|(name, value)| (name, steady(value))).collect())
        }
        Value::Array(items) => items.into_iter().map(steady).collect(),
        other => other,
    }
}

async fn check(server: &Server, record: &Value) {
    let made_at: Timestamp = record["made_at"].as_str().unwrap().parse().unwrap();
    for (path, old) in record["answers"].as_object().unwrap() {
        let new = server.admin.get(path).await.ok();
        let may_be_gone =
            made_at + LEDGERS_LAST < Timestamp::now() && ["usage", "audit"].iter().any(|end| path.ends_with(end));
        assert!(may_be_gone || loss(old, &new).is_none(), "{path}{}", loss(old, &new).unwrap());
    }
    assert_eq!(server.admin.items("/v1/tenants/late/events").await[0]["event"]["key"], "last");

    if let Some(record) = record.get("format_4") {
        format_4::check(server, record).await;
    }

    let [key, native, shared] =
        ["key", "source", "shared"].map(|name| server.admin.with_token(record[name].as_str().unwrap()));
    let tenant = key.under(T);
    let hook = Receiver::start().await;
    tenant.put("/targets/out", with(hook.target(), json!({"auth_token": null}))).await.ok();
    tenant.post("/targets/out/resume", json!({})).await.ok();
    let arrived = hook
        .wait_for(WAITING)
        .await
        .into_iter()
        .map(|got| (got.header("webhook-id").to_owned(), got.json()["key"].to_string()));
    let traces = record["answers"][format!("{T}/events")]["items"].as_array().unwrap().iter();
    let waited = traces.filter_map(|trace| {
        let pending = trace["rules"].as_array()?.iter().find(|rule| rule["outcome"] == "pending")?;
        Some((pending["delivery_id"].as_str()?.to_owned(), trace["event"]["key"].to_string()))
    });
    assert_eq!(BTreeSet::from_iter(arrived), BTreeSet::from_iter(waited));

    assert_eq!(tenant.post("/dead-letters/replay", json!({})).await.ok()["replayed"], 1);
    for source in [native, shared] {
        assert_eq!(source.ingest(put("new")).await.ok()["accepted"], 1);
    }
    assert!(hook.wait_for(WAITING + 3).await[WAITING..].iter().all(|got| got.json()["key"] == "anew"));
}

fn copy_data(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    ["bucketsieve.db", "secret-keys"].iter().for_each(|name| _ = fs::copy(from.join(name), to.join(name)).unwrap());
}

#[tokio::test]
async fn a_data_directory_opens_whole() {
    let (own, _scratch) = own_files();
    let mut server = Server::on_sqlite().await;
    let record = fill(&server).await;
    server.process.kill();
    write_json(&own.join("data.json"), &record);
    let file = rusqlite::Connection::open(server.data_dir().join("bucketsieve.db")).unwrap();
    file.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).unwrap();
    copy_data(&server.data_dir(), &own.join("data"));

    for release in releases_and(&own) {
        let dir = tempfile::tempdir().unwrap();
        copy_data(&release.join("data"), &dir.path().join("data"));
        check(&Server::start_in(dir).await, &read_json(&release.join("data.json"))).await;
    }
}

#[tokio::test]
async fn a_dump_opens_whole() {
    let (own, _scratch) = own_files();
    let postgres = Postgres::alone(tempfile::tempdir().unwrap(), &[]).await;
    let run = async |program: &str, flags: [&str; 2], file: &Path, database: &Database| {
        let mut command = tokio::process::Command::new(programs("servers").join(program));
        let output = command.args(flags).arg("--file").arg(file).arg(&database.url).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    let first = Database::on(&[&postgres]);
    let mut server = Server::node_of(&first).await;
    write_json(&own.join("postgres.json"), &fill(&server).await);
    server.stop().await;
    run("pg_dump", ["--no-owner", "--no-privileges"], &own.join("postgres.sql"), &first).await;

    for (number, release) in releases_and(&own).iter().enumerate() {
        first.execute(&format!("CREATE DATABASE release{number}")).await;
        let restored = Database { url: first.url.replace("/postgres", &format!("/release{number}")) };
        run("psql", ["--no-psqlrc", "--set=ON_ERROR_STOP=1"], &release.join("postgres.sql"), &restored).await;
        check(&Server::node_of(&restored).await, &read_json(&release.join("postgres.json"))).await;
    }
}
