//! From one machine into PostgreSQL, and from there into a dump and back.

use bucketsieve_tests::{
    Database, Postgres, Receiver, Reply, Server, Shell, Tenant,
    events::{bulky, put},
    guests,
    outside::postgres_program,
};
use serde_json::{Value, json};

/// All that the API shows of a tenant's data.
async fn everything(tenant: &Tenant) -> Vec<Value> {
    let mut all = Vec::new();
    for path in ["", "/keys", "/targets", "/modules", "/rules", "/rules/all/revisions", "/sources/native/status"] {
        all.push(tenant.get(path).await.ok());
    }
    for path in ["/dead-letters", "/usage", "/audit", "/events"] {
        all.push(tenant.items(&format!("{path}?limit=1000")).await.into());
    }
    all.push(tenant.status("out").await["backlog_bytes"].take());
    all
}

/// A tenant with a dead letter, and a backlog that reaches beyond its journal and is under an old revision.
async fn lived_in(server: &Server, hook: &Receiver) -> Tenant {
    let tenant = server.tenant_with("acme", json!({"journal_bytes": 200_000})).await;
    hook.reply(|got| Reply::Status(if got.key() == "photos/bad" { 400 } else { 200 }));
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    tenant.route(hook.target(), json!([{"module": "keep"}])).await;
    tenant.send([put("bad"), put("good")]).await;
    tenant.drained("out").await;
    tenant.act("pause", json!({})).await;
    tenant.send((0..300).map(|number| bulky(&format!("waits-{number}"), 1000))).await;
    tenant.rule("all", json!({"prefix": "b"})).await.ok();
    tenant
}

async fn goes_on(tenant: &Tenant, hook: &Receiver) {
    hook.reply(|_| Reply::Status(200));
    tenant.send([put("brand-new")]).await;
    assert_eq!(tenant.post("/dead-letters/replay", json!({})).await.ok()["replayed"], 1);
    tenant.act("resume", json!({})).await;
    tenant.drained("out").await;
    let mut keys = hook.keys();
    keys.sort();
    keys.dedup();
    assert_eq!((keys.len(), hook.keys().len(), tenant.dead_letters().await.len()), (303, 303, 0));
    assert_eq!(tenant.items("/audit?limit=1").await[0]["action"], "resume");
}

#[tokio::test]
async fn an_installation_moves_whole() {
    let mut server = Server::on_sqlite().await;
    let hook = Receiver::start().await;
    let shell = Shell::default();
    let tenant = lived_in(&server, &hook).await;
    let database = Database::fresh().await;
    let small = server.tenant_with("small", json!({})).await;
    hook.reply(|_| Reply::Status(500));
    small.route(hook.target(), json!([])).await;
    small.send([put("retried")]).await;
    small.down("out", "500").await;
    small.act("pause", json!({})).await;
    server.stop().await;
    server.restart().await;
    let before = [everything(&tenant).await, everything(&small).await];

    let migrate = format!("migrate --data-dir {} --database {}", server.data_dir().display(), database.url);
    shell.fails(&migrate, &["stop the server"]).await;
    // This one is only in the log.
    let late = server.tenant_with("late", json!({})).await;
    late.send([put("a")]).await;
    server.process.kill();
    let printed = shell.run(&migrate).await;
    assert!(printed.contains("Tenants: 4. Waiting deliveries: 301. Dead letters: 1."), "{printed}");
    shell.fails(&migrate, &["holds an installation already"]).await;
    shell.fails(&format!("serve --data-dir {}", server.data_dir().display()), &["has moved to PostgreSQL"]).await;

    server.restart_on(&database).await;
    assert_eq!([everything(&tenant).await, everything(&small).await], before);
    assert_eq!(late.items("/events").await.len(), 1);
    goes_on(&tenant, &hook).await;
}

#[tokio::test]
async fn a_dump_is_restored_with_its_targets_paused() {
    let postgres = Postgres::alone(tempfile::tempdir().unwrap(), &[]).await;
    let hook = Receiver::start().await;
    let shell = Shell::default();
    let old = Database::on(&[&postgres]);
    let mut server = Server::node_of(&Database::on(&[&postgres])).await;
    let tenant = lived_in(&server, &hook).await;
    tenant.put("/targets/idle", hook.target()).await.ok();
    let new = Database { url: old.url.replace("/postgres", "/restored") };
    old.execute("CREATE DATABASE restored").await;
    // Neither may make tables, or `pg_restore` would fail on them.
    for command in ["restore", "check"] {
        shell.fails(&format!("{command} --database {}", new.url), &["no tables of bucketsieve"]).await;
    }
    for (program, arguments) in [("pg_dump", ["-Fc", "-fdump", &old.url]), ("pg_restore", ["dump", "-d", &new.url])] {
        let mut command = tokio::process::Command::new(postgres_program(program));
        assert!(command.args(arguments).current_dir(&shell.cwd).status().await.unwrap().success(), "{program}");
    }
    assert!(shell.run(&format!("restore --database {}", new.url)).await.contains("Targets paused: 2"));

    server.restart_on(&new).await;
    assert_eq!(tenant.status("idle").await["state"], "paused");
    goes_on(&tenant, &hook).await;
}
