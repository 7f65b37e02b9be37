//! What is saved on one node holds on all.

use bucketsieve_tests::{Database, Receiver, Server, assert_mentions, events::put, guests, stored_crc};
use futures_util::future::join_all;
use serde_json::json;

use super::{agree, without_notifications};

#[tokio::test]
async fn a_write_is_in_force_everywhere_once_it_is_answered() {
    let nodes = Server::nodes_of::<3>(&without_notifications().await).await;
    let hook = Receiver::start().await;
    let migrations = nodes.iter().filter(|node| node.process.log().contains("migrated the database"));
    assert_eq!(migrations.count(), 1);

    let tenant = nodes[0].tenant().await;
    let doors = nodes.each_ref().map(|node| node.door_to(&tenant));
    for round in 0..6 {
        let [first, second, third] = [0, 1, 2].map(|step| &doors[(round + step) % 3]);
        let name = format!("t{round}");
        first.upload(&name, guests::emitting(&name)).await.ok();
        second.put(&format!("/targets/{name}"), hook.target()).await.ok();
        third.rule("only", json!({"target": name, "filters": [{"module": name}]})).await.ok();
        first.send([put("a")]).await;
        assert_eq!(hook.wait_for(round + 1).await[round].body, name);

        let key = first.post("/keys", json!({"role": "read"})).await.ok();
        let [here, there] = [second, third].map(|door| door.with_token(key["token"].as_str().unwrap()));
        here.get("/rules").await.ok();
        second.delete(&format!("/keys/{}", key["id"].as_str().unwrap())).await.ok();
        there.get("/rules").await.refused(401, &[]);
    }
    assert_eq!(tenant.dead_letters().await.len(), 0);

    let store = nodes[0].shared_source("store").await;
    nodes[1].claim("store", "photos", "acme").await.ok();
    assert_eq!(nodes[2].admin.with_token(&store.token).ingest(put("b")).await.ok()["accepted"], 1);
    nodes[2].admin.delete("/v1/tenants/acme").await.ok();
    doors[0].native.ingest(put("c")).await.refused(401, &[]);
    assert_eq!(store.ingest(put("d")).await.ok()["unclaimed"], 1);
}

#[tokio::test]
async fn writes_on_different_nodes_take_turns() {
    let nodes = Server::nodes_of::<3>(&Database::fresh().await).await;
    let made = join_all(nodes.iter().map(|node| node.configure("twin", json!({})))).await;
    assert_eq!(made.iter().map(|answer| answer.status).sum::<u16>(), 201 + 200 + 200);

    let tenant = nodes[0].tenant_with("acme", json!({"rules": 5})).await;
    tenant.put("/targets/out", Receiver::closed().target()).await.ok();
    let doors = nodes.each_ref().map(|node| node.door_to(&tenant));
    let revise = async |number: usize| doors[number % 3].rule("one", json!({"prefix": number.to_string()})).await.ok();
    let mut revisions =
        Vec::from_iter(join_all((0..18).map(revise)).await.iter().map(|it| it["revision"].as_u64().unwrap()));
    revisions.sort_unstable();
    assert_eq!(revisions, Vec::from_iter(1..=18));

    let add = async |number: usize| doors[number % 3].rule(&format!("r{number}"), json!({})).await.status;
    let statuses = join_all((0..12).map(add)).await;
    assert_eq!([201, 409].map(|wanted| statuses.iter().filter(|status| **status == wanted).count()), [4, 8]);
}

#[tokio::test]
async fn a_listener_gets_what_every_node_ingests() {
    for database in [Database::fresh().await, without_notifications().await] {
        let nodes = Server::nodes_of::<2>(&database).await;
        agree(&nodes.each_ref()).await;
        let tenant = nodes[0].tenant().await;
        let elsewhere = nodes[1].door_to(&tenant);
        let mut listener = tenant.listen("cursor=now").await;
        for (door, key) in [(&elsewhere, "a"), (&tenant, "b"), (&elsewhere, "c")] {
            door.send([put(key)]).await;
            assert_eq!(listener.key().await, key);
        }
        let cursor = listener.line().await.unwrap()["Cursor"].take();
        tenant.send([put("d")]).await;
        assert_eq!(elsewhere.listen(&format!("cursor={}", cursor.as_str().unwrap())).await.key().await, "d");

        assert_eq!(listener.key().await, "d");
        nodes[1].configure("acme", json!({"suspended": true})).await.ok();
        assert_eq!(listener.news().await, None);
    }
}

#[tokio::test]
async fn a_node_that_has_missed_too_much_reads_the_catalog_again() {
    let database = Database::fresh().await;
    let [busy, absent] = Server::nodes_of(&database).await;
    let kept = busy.tenant().await;
    let gone = busy.tenant_with("gone", json!({})).await;
    let mut listener = absent.door_to(&kept).listen("cursor=now").await;

    absent.process.freeze(true);
    busy.admin.delete("/v1/tenants/gone").await.ok();
    kept.put("/targets/out", Receiver::closed().target()).await.ok();
    database.execute("UPDATE bucketsieve SET catalog = catalog + 20000; DELETE FROM changes").await;
    absent.process.freeze(false);

    absent.door_to(&kept).get("/targets/out").await.ok();
    absent.door_to(&gone).get("/targets").await.refused(401, &[]);
    absent.door_to(&kept).send([put("a")]).await;
    assert_eq!(listener.key().await, "a");
}

#[tokio::test]
async fn a_large_change_holds_for_the_next_event_on_another_node() {
    let database = Database::fresh().await;
    let [first, second] = Server::nodes_of(&database).await;
    let hook = Receiver::start().await;
    let store = second.admin.with_token(&first.shared_source("store").await.token);
    let large = first.tenant().await;
    let quiet = first.tenant_with("quiet", json!({})).await;
    first.claim("store", "photos", "acme").await.ok();
    quiet.route(hook.target(), json!([])).await;
    let apply = async |round: usize| {
        let rule = |number: usize| json!({"name": format!("r{number}"), "bucket": "photos", "target": format!("t{round}"), "glob": format!("{round}/**/{number}.jpg")});
        let request = json!({"targets": {format!("t{round}"): hook.target()}, "rules": Vec::from_iter((0..300).map(rule)), "prune": true});
        large.post("/apply", request).await.ok();
    };

    for (round, source) in [second.door_to(&large).native, store].into_iter().enumerate() {
        // It hears of the change only with the event.
        second.process.freeze(true);
        apply(round).await;
        second.process.freeze(false);
        let elsewhere = second.door_to(&quiet);
        let (posted, ()) =
            tokio::join!(source.ingest(put(&format!("{round}/a/7.jpg"))), elsewhere.send([put("quiet")]));
        posted.ok();
        hook.wait_for(2 * round + 2).await;
        large.drained(&format!("t{round}")).await;
    }
    assert_eq!(second.door_to(&large).items("/rules?limit=1000").await, large.items("/rules?limit=1000").await);
    assert_eq!(large.dead_letters().await.len(), 0);
}

#[tokio::test]
async fn a_field_from_a_newer_release_stops_only_its_tenant() {
    let database = Database::fresh().await;
    let [newer, older] = Server::nodes_of::<2>(&database).await;
    let tenant = newer.tenant().await;
    let other = newer.tenant_with("other", json!({})).await;
    older.door_to(&tenant).get("/rules").await.ok();

    // From now on, saving the tenant stores a field that this release does not know.
    let stored = "SELECT tenant, body FROM documents WHERE kind = 'tenant' AND name = 'acme'";
    let row = database.connect().await.query_one(stored, &[]).await.unwrap();
    let body = row.get::<_, &str>(1).replacen(r#""spec":{"#, r#""spec":{"teleport":true,"#, 1);
    let crc = stored_crc(row.get(0), &[b"tenant", b"acme", body.as_bytes()]);
    let trigger = format!(
        "CREATE FUNCTION newer() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN NEW.body = '{body}'; NEW.crc = {crc}; RETURN NEW; END $$;
         CREATE TRIGGER newer BEFORE UPDATE ON documents FOR EACH ROW WHEN (NEW.name = 'acme') EXECUTE FUNCTION newer()"
    );
    database.execute(&trigger).await;
    newer.admin.patch("/v1/tenants/acme", json!({"limits": {"rules": 7}})).await.ok();

    older.door_to(&tenant).get("/events").await.refused(403, &["the tenant is broken"]);
    assert_mentions(older.admin.get("/v1/tenants/acme").await.ok(), &["teleport"]);
    older.admin.get("/-/ready").await.ok();
    older.door_to(&other).send([put("a")]).await;
    assert_eq!(older.door_to(&other).items("/events").await.len(), 1);
}
