//! PostgreSQL and MySQL. `differential.rs` holds their layouts against MinIO's, and `mirror.rs` tries that format.

use bucketsieve_tests::{
    Server, Tenant, assert_mentions,
    events::{delete, numbered, put, with},
    eventually, guests,
    outside::{Address, Own, trusted_tenant},
    unique,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use crate::{
    contract::{assert_complete_and_ordered, padded, send_together},
    sinks::{Sink, table::Table},
};

/// A server whose target `out` is the table.
async fn start(table: &Table, format: &str) -> (Server, Tenant) {
    let server = Server::start().await;
    let tenant = trusted_tenant(&server).await;
    tenant.route(with(table.target(), json!({"format": format})), json!([])).await;
    (server, tenant)
}

async fn deliver_together(tenant: &Tenant, events: impl IntoIterator<Item = Value>) {
    send_together(tenant, events).await;
    tenant.drained("out").await;
}

#[tokio::test]
async fn awkward_table_names_and_keys_are_stored_as_they_are() {
    for mut table in Table::both() {
        let quote = table.pick('"', '`');
        table.name = format!("{quote}{} a{quote}{quote};--'\\?:x é$1{quote}", table.name);
        let (_server, tenant) = start(&table, "mirror").await;
        let keys = ["'); DROP TABLE x; --", "A", "a", "a ", "back\\slash\"{,}", "日本語😀"];
        deliver_together(&tenant, keys.map(put).into_iter().chain([put("NULL"), delete("NULL")])).await;
        assert_eq!(table.keys().await, keys.map(|key| format!("photos/{key}")), "{}", table.kind);
    }
}

#[tokio::test]
async fn a_table_may_be_in_a_schema_and_is_made_again_if_it_is_dropped() {
    for mut table in Table::both() {
        let schema = unique("s").replace('-', "_");
        table.query(&format!("CREATE SCHEMA {schema}")).await;
        table.name = format!("{schema}.Batch_{{tenant}}");
        let (_server, tenant) = start(&table, "namespace").await;
        table.name = format!("{schema}.Batch_acme");
        for key in ["first", "second"] {
            deliver_together(&tenant, [put(key)]).await;
            assert_eq!(table.keys().await, [format!("photos/{key}")]);
            table.query("DROP TABLE $T").await;
        }
    }
}

#[tokio::test]
async fn rows_that_the_server_cannot_store_are_the_only_dead_letters() {
    for (table, format) in
        Table::both().into_iter().zip(["namespace"; 2]).chain(Table::both().into_iter().zip(["mirror"; 2]))
    {
        let (_server, tenant) = start(&table, format).await;
        tenant.rule("all", json!({"prefix": "plain"})).await.ok();
        let deep = format!("{}{}", "[".repeat(120), "]".repeat(120));
        for (name, emitted) in [("text", "no JSON"), ("unfit", table.pick("1e999999", &deep))] {
            tenant.upload(name, guests::emitting(emitted)).await.ok();
            tenant.rule(name, json!({"prefix": name, "filters": [{"module": name}]})).await.ok();
        }
        let long: String = std::iter::repeat_with(fastrand::alphanumeric).take(4000).collect();
        let mut bad = vec![put("text"), put("unfit"), put(&format!("plain{long}"))];
        // MySQL takes these.
        bad.extend(table.pick(vec![put("plain\0"), with(put("plain"), json!({"user_agent": "a\0b"}))], vec![]));
        let mut events: Vec<_> = (0..40).map(|number| put(&format!("plain-{number}"))).chain(bad.clone()).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut events);
        deliver_together(&tenant, events).await;

        let letters = tenant.dead_letters().await;
        assert_eq!((table.keys().await.len(), letters.len()), (40, bad.len()), "{}", table.kind);
        assert!(letters.iter().all(|letter| letter["reason_code"] == "rejected" || letter["rule"] == "text"));
        let reasons =
            table.pick(["index row", "Unicode escape", "overflows"], ["Data too long", "depth", "MySQL refused"]);
        assert_mentions(json!(letters), &[&reasons[..], &["stores JSON"]].concat());
    }
}

#[tokio::test]
async fn a_batch_is_cut_to_mysqls_largest_packet() {
    let database = Own::start("mysql", &[]).await;
    let table = Table::on("mysql", &database.address);
    table.query("SET GLOBAL max_allowed_packet = 32768").await;
    let (_server, tenant) = start(&table, "mirror").await;
    let large = padded("large", 40_000);
    deliver_together(&tenant, [large].into_iter().chain((0..200).map(|number| put(&number.to_string())))).await;
    assert_eq!(table.keys().await.len(), 200);
    assert_mentions(&tenant.dead_letters().await[0]["reason"], &["max_allowed_packet"]);
}

#[tokio::test]
async fn a_row_that_a_constraint_refuses_waits_alone() {
    for table in Table::both() {
        let (_server, tenant) = start(&table, "namespace").await;
        deliver_together(&tenant, [put("first")]).await;
        let key = table.pick("key", "key_name");
        table.query(&format!("ALTER TABLE $T ADD CONSTRAINT $T_c CHECK ({key} <> 'photos/b')")).await;
        tenant.send(["a", "b", "c"].map(put)).await;
        eventually("the others", async || (tenant.status("out").await["backlog"] == 1).then_some(())).await;
        tenant.down("out", "constraint").await;

        table.query("ALTER TABLE $T DROP CONSTRAINT $T_c").await;
        tenant.drained("out").await;
        assert_eq!(table.keys().await.len(), 4);
    }
}

#[tokio::test]
async fn a_counter_that_has_run_out_holds_the_lane_until_it_is_mended() {
    for table in Table::both() {
        let mut table = table.numbered().await;
        let narrow = table.pick(
            "ALTER SEQUENCE $T_n_seq MAXVALUE 127 RESTART 127",
            "ALTER TABLE $T MODIFY n TINYINT AUTO_INCREMENT, AUTO_INCREMENT = 127",
        );
        table.query(narrow).await;
        let (_server, tenant) = start(&table, "access").await;
        deliver_together(&tenant, [put("last")]).await;
        send_together(&tenant, (0..10).map(|number| put(&number.to_string()))).await;
        assert_eq!(tenant.down("out", "refused the write").await["backlog"], 10);

        table
            .query(table.pick("ALTER SEQUENCE $T_n_seq NO MAXVALUE", "ALTER TABLE $T MODIFY n INT AUTO_INCREMENT"))
            .await;
        tenant.drained("out").await;
        assert_eq!(table.bodies().await.len(), 11, "{}", table.kind);
    }
}

/// A trigger stands in for a server that has run out of transaction ids, by raising the same state.
#[tokio::test]
async fn a_limit_of_the_whole_postgresql_server_gives_up_no_row() {
    let mut table = Table::new("postgresql").numbered().await;
    let stop =
        "CREATE FUNCTION $T_stop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE program_limit_exceeded; END';
        CREATE TRIGGER stop BEFORE INSERT ON $T EXECUTE FUNCTION $T_stop()";
    table.query(stop).await;
    let (_server, tenant) = start(&table, "access").await;
    send_together(&tenant, ["a", "b", "c"].map(put)).await;
    assert_eq!(tenant.down("out", "54000").await["backlog"], 3);

    table.query("DROP TRIGGER stop ON $T").await;
    tenant.drained("out").await;
    assert_eq!(table.bodies().await.len(), 3);
}

#[tokio::test]
async fn objects_that_a_filter_gives_one_key_share_a_row() {
    for table in Table::both() {
        let (_server, tenant) = start(&table, "mirror").await;
        tenant.upload("key", guests::filter("(call $set «key» «one») (call $keep)")).await.ok();
        tenant.rule("all", json!({"filters": [{"module": "key"}]})).await.ok();
        let mut events: Vec<_> = (0..600).map(|number| numbered(put(&format!("k{number}")), number)).collect();
        fastrand::Rng::with_seed(2).shuffle(&mut events);
        deliver_together(&tenant, events).await;
        assert_eq!(Table::record(table.entries().await["one"].as_bytes())["s3"]["object"]["key"], "k599");
    }
}

#[tokio::test]
async fn a_mirror_forgets_removals_after_a_week_and_nothing_else() {
    for table in Table::both() {
        let (_server, tenant) = start(&table, "mirror").await;
        deliver_together(&tenant, [numbered(put("live"), 1), numbered(delete("old"), 2), numbered(delete("new"), 3)])
            .await;
        table.query("UPDATE $T_versions SET removed_at = '2020-01-01' WHERE version = 5").await;
        deliver_together(&tenant, [numbered(delete("another"), 4)]).await;
        assert_eq!(table.query("SELECT version FROM $T_versions ORDER BY 1").await.concat(), ["2", "7", "9"]);
    }
}

#[tokio::test]
async fn a_mysql_table_from_before_2022_carries_on() {
    for format in ["namespace", "mirror"] {
        let table = Table::new("mysql");
        table.query("CREATE TABLE $T (key_name VARCHAR(2048) PRIMARY KEY, value JSON) CHARACTER SET latin1").await;
        table.query("INSERT INTO $T VALUES ('photos/gone', '1'), ('photos/kept', '1'), ('photos/é', '1')").await;
        let layout = table.layout().await;
        let (_server, tenant) = start(&table, format).await;
        deliver_together(&tenant, [delete("gone"), put("é"), put("new"), put("😀"), delete("日本")]).await;

        let entries = table.entries().await;
        assert_eq!(entries.keys().collect::<Vec<_>>(), ["photos/kept", "photos/new", "photos/é"]);
        assert_mentions(&entries["photos/é"], &["Records"]);
        assert_mentions(json!(tenant.dead_letters().await), &["😀"]);
        assert_eq!(table.layout().await, layout);
    }
}

#[tokio::test]
async fn a_wrong_password_right_or_layout_holds_the_lane_until_it_is_mended() {
    for table in Table::both() {
        let user = unique("u").replace('-', "_");
        table.query(&format!("CREATE USER {user} {} 'secret'", table.pick("PASSWORD", "IDENTIFIED BY"))).await;
        table.query(&table.pick(String::from("SELECT 1"), format!("GRANT INSERT ON events.* TO {user}"))).await;
        let (server, tenant) = start(&table, "access").await;
        let login = |password: &str| {
            with(table.target(), json!({"url": table.url().replace("tester:p%40ss", &format!("{user}:{password}"))}))
        };
        tenant.put("/targets/out", login("hunter2")).await.ok();
        tenant.send([numbered(put("a"), 1), put("b")]).await;
        let status = tenant.down("out", "refused the connection").await;
        assert!(!format!("{status}{}", server.process.log()).contains("hunter2"));

        tenant.put("/targets/out", login("secret")).await.ok();
        tenant.down("out", "cannot create the table").await;
        let columns = table.pick("event_time timestamptz, event_data jsonb", "event_time DATETIME, event_data JSON");
        table.query(&format!("CREATE TABLE $T ({columns}, extra int NOT NULL)")).await;
        table.query(&format!("GRANT INSERT ON $T TO {user}")).await;
        assert_eq!(tenant.down("out", "extra").await["backlog"], 2);

        table.query("ALTER TABLE $T DROP COLUMN extra").await;
        tenant.drained("out").await;
        let times =
            table.query(table.pick("SELECT event_time AT TIME ZONE 'UTC' FROM $T", "SELECT event_time FROM $T")).await;
        assert_eq!(times.len(), 2);
        assert_mentions(times.concat().join(","), &[table.pick("2026-05-06 07:08:09.01", "2026-05-06 07:08:09")]);
    }
}

#[tokio::test]
async fn a_write_that_was_given_up_behind_a_lock_never_lands() {
    for table in Table::both() {
        let mut table = table.numbered().await;
        let (_server, tenant) = start(&table, "access").await;
        tenant.put("/targets/out", with(table.target(), json!({"timeout_seconds": 1}))).await.ok();
        let mut holder = table.session().await;
        holder.query(&table.pick("BEGIN; LOCK TABLE $T", "LOCK TABLES $T WRITE").replace("$T", &table.name)).await;
        tenant.send([put("a")]).await;
        tenant.down("out", "").await;
        tenant.act("purge", json!({})).await;

        drop(holder);
        tenant.put("/targets/out", table.target()).await.ok();
        deliver_together(&tenant, [put("b")]).await;
        let keys: Vec<_> =
            table.bodies().await.iter().map(|body| Table::record(body)["s3"]["object"]["key"].take()).collect();
        assert_eq!(keys, ["b"]);
    }
}

#[tokio::test]
async fn a_server_that_is_killed_in_mid_stream_loses_nothing() {
    for kind in ["postgresql", "mysql"] {
        let mut database = Own::start(kind, &[]).await;
        let mut table = Table::on(kind, &database.address).numbered().await;
        let (_server, tenant) = start(&table, "access").await;
        tenant.send((0..2000).map(|number| numbered(put(&format!("k{}", number % 10)), number))).await;
        eventually("a first part", async || (tenant.status("out").await["backlog"] != 2000).then_some(())).await;
        database.restart().await;
        tenant.drained("out").await;
        assert_complete_and_ordered(table.bodies().await.iter().map(|body| Table::record(body)), 2000);
        assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
    }
}

#[tokio::test]
async fn each_sslmode_checks_as_much_as_it_does_in_libpq() {
    let table = Table::new("postgresql");
    let database = Address::shared("postgresql");
    let (_server, tenant) = start(&table, "access").await;
    let [own, other] = ["ca.pem", "client.pem"].map(|name| json!({"ca": database.pem(name)}));
    // The certificate does not have this spelling of the address.
    let named = "127.0.0.1";
    let unnamed = "[::ffff:127.0.0.1]";
    for (host, mode, tls, refusal) in [
        (named, "?sslmode=disable", &Value::Null, None),
        (named, "?sslmode=require", &Value::Null, None),
        (named, "?sslmode=require", &other, Some("not signed by a trusted authority")),
        (named, "?sslmode=verify-ca", &Value::Null, Some("not signed by a trusted authority")),
        (unnamed, "?sslmode=verify-ca", &own, None),
        (unnamed, "?sslmode=verify-full", &own, Some("`tls.server_name`")),
        (unnamed, "", &own, Some("`tls.server_name`")),
        (named, "", &own, None),
        (unnamed, "", &with(own.clone(), json!({"verify": "ca"})), None),
        (unnamed, "", &with(own.clone(), json!({"server_name": "localhost"})), None),
        (named, "?sslmode=require&channel_binding=require", &Value::Null, None),
        (named, "?channel_binding=disable", &Value::Null, None),
    ] {
        let url = table.url().replace(named, host) + mode;
        tenant.put("/targets/out", with(table.target(), json!({"url": url, "tls": tls}))).await.ok();
        let answer = tenant.act("test", json!({})).await;
        assert_eq!(answer["ok"], refusal.is_none(), "{url}: {answer}");
        assert_mentions(answer, refusal.as_slice());
    }
}

#[tokio::test]
async fn a_tenants_postgresql_is_held_to_the_egress_guard_and_the_read_budget() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://u@{}/d", listener.local_addr().unwrap());
    let target = |url: &str| json!({"kind": "postgresql", "url": url, "table": "t"});
    // It offers no TLS, and then starts on an answer of a gigabyte, of which it sends 16 MiB.
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            client.read_u64().await.unwrap();
            let _ = client.write_all(&[&b"NR\x40\0\0\0"[..], &vec![0; 16 << 20]].concat()).await;
        }
    });
    for (options, reason) in [("?sslmode=require", "does not offer TLS"), ("", "answer is too long")] {
        tenant.put("/targets/out", target(&format!("{url}{options}"))).await.ok();
        assert_mentions(tenant.act("test", json!({})).await, &[reason]);
    }
    server.admin.put("/v1/tenants/acme", json!({})).await.ok();
    assert_mentions(tenant.act("test", json!({})).await, &["loopback"]);
}

#[tokio::test]
async fn mariadb_gets_every_format_and_so_does_a_server_that_requires_primary_keys() {
    let (mariadb, mysql) = tokio::join!(Own::start("mariadb", &[]), Own::start("mysql", &[]));
    for (server, demand) in [
        (&mariadb, "innodb_force_primary_key = OFF"),
        (&mariadb, "innodb_force_primary_key = ON"),
        (&mysql, "sql_require_primary_key = ON"),
    ] {
        Table::on("mysql", &server.address).query(&format!("SET GLOBAL {demand}")).await;
        for format in ["namespace", "mirror", "access"] {
            let table = Table::on("mysql", &server.address);
            let (_server, tenant) = start(&table, format).await;
            tenant.send([put("a"), put("A"), put("b"), put("a"), delete("b")]).await;
            tenant.drained("out").await;
            match format {
                "access" => assert_eq!(table.query("SELECT event_data FROM $T").await.len(), 5, "{demand}"),
                _ => assert_eq!(table.keys().await, ["photos/A", "photos/a"], "{demand}: {format}"),
            }
        }
    }
    let table = Table::on("mysql", &mariadb.address).numbered().await;
    let secure = json!({"url": table.url().replace("mysql:", "mysqls:"), "tls": {"ca": mariadb.address.pem("ca.pem")}});
    crate::contract::contract(crate::sinks::With(table, secure)).await;
}
