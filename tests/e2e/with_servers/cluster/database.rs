//! Reaching the database, and losing it.

use bucketsieve_tests::{
    ADMIN_TOKEN, Database, Postgres, Process, Receiver, Server, Shell, assert_mentions, bucketsieve, events::put,
    eventually, free_ports, outside::Address,
};
use serde_json::json;

async fn is_ready(node: &Server, wanted: u16) {
    eventually("readiness", async || (node.admin.get("/-/ready").await.status == wanted).then_some(())).await;
}

fn shell_with_secrets() -> Shell {
    let mut shell = Shell::default();
    shell.export("ADMIN_TOKEN", ADMIN_TOKEN);
    shell.export("SECRET_KEYS", &format!("{}=", "A".repeat(43)));
    shell
}

fn serve(url: &str) -> String {
    format!("serve --listen 127.0.0.1:0 --database {url}")
}

#[tokio::test]
async fn events_are_refused_while_it_is_away_and_taken_by_the_new_primary() {
    let [mut primary, standby] = Postgres::pair().await;
    let hook = Receiver::start().await;
    let node = Server::node_of(&Database::on(&[&standby, &primary])).await;
    assert!(!node.process.log().contains("can lose"));
    let tenant = node.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    tenant.act("pause", json!({})).await;
    tenant.send([put("before")]).await;

    primary.kill();
    is_ready(&node, 503).await;
    let refusal = tenant.native.ingest(put("refused")).await;
    assert!(
        !refusal.refused(503, &["database"]).to_string().contains("127.0.0.1")
            && refusal.headers.contains_key("retry-after")
    );
    assert_mentions(node.admin.get("/photos?notification").await.text(), &["<Error>", "database"]);
    node.admin.get("/-/healthy").await.ok();
    assert_eq!(node.metric("ready").await, 0.0);

    standby.promote().await;
    let _next = standby.add_standby(free_ports()).await;
    // The old primary comes back, and must not be taken for the new one.
    primary.restart().await;
    is_ready(&node, 200).await;
    tenant.act("resume", json!({})).await;
    tenant.send([put("after")]).await;
    tenant.drained("out").await;
    let mut keys = hook.keys();
    keys.sort();
    assert_eq!(keys, ["photos/after", "photos/before"]);

    for hosts in [[&primary, &standby], [&standby, &primary]] {
        let newcomer = Server::node_of(&Database::on(&hosts)).await;
        assert_eq!(newcomer.door_to(&tenant).items("/events").await.len(), 2);
    }

    drop(standby);
    eventually("a refusal", async || node.process.log().contains("before another was promoted").then_some(())).await;
    is_ready(&node, 503).await;
}

#[tokio::test]
async fn a_node_goes_on_after_pg_upgrade() {
    let [mut old, mut primary] = Postgres::pair().await;
    old.kill();
    primary.promote().await;
    let standby = primary.add_standby(free_ports()).await;
    let node = Server::node_of(&Database::on(&[&primary])).await;
    let tenant = node.tenant().await;
    let hook = Receiver::start().await;
    tenant.route(hook.target(), json!([])).await;
    tenant.act("pause", json!({})).await;
    tenant.send([put("before")]).await;

    drop(standby);
    primary.upgrade().await;
    let _standby = primary.add_standby(free_ports()).await;
    assert_eq!(Database::on(&[&primary]).number("SELECT timeline_id FROM pg_control_checkpoint()").await, 1.0);
    is_ready(&node, 200).await;
    tenant.act("resume", json!({})).await;
    assert_eq!(hook.wait_for(1).await[0].key(), "photos/before");
}

#[tokio::test]
async fn a_node_works_where_questions_about_the_wal_are_refused() {
    let mut postgres = Postgres::alone(tempfile::tempdir().unwrap(), &[]).await;
    let refuse = "
        CREATE ROLE sieve LOGIN; CREATE SCHEMA AUTHORIZATION sieve;
        REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn, pg_control_system FROM PUBLIC";
    let database = Database::on(&[&postgres]);
    database.execute(refuse).await;
    let nodes = Server::nodes_of::<2>(&Database { url: database.url.replace("tester", "sieve") }).await;
    let tenant = nodes[0].tenant().await;
    let hook = Receiver::start().await;
    tenant.route(hook.target(), json!([])).await;

    postgres.restart().await;
    is_ready(&nodes[1], 200).await;
    nodes[1].door_to(&tenant).send([put("a")]).await;
    assert_eq!(hook.wait_for(1).await[0].key(), "photos/a");
}

#[tokio::test]
async fn a_node_waits_at_its_start_and_can_be_stopped_meanwhile() {
    let mut postgres = Postgres::alone(tempfile::tempdir().unwrap(), &[]).await;
    postgres.kill();
    let url = Database::on(&[&postgres]).url;
    let dir = tempfile::tempdir().unwrap();
    let waiting = async |name: &str| {
        let mut command = bucketsieve();
        command.args(serve(&url).split(' ')).arg("--data-dir").arg(dir.path().join(name));
        command.envs(shell_with_secrets().variables.clone());
        let mut node = Process::spawn(&mut command, &dir.path().join(format!("{name}.log")));
        node.wait_until("the node waits", async |node| node.log().contains("waiting for the database")).await;
        node
    };
    assert!(waiting("stopped").await.terminate().await.success());

    let mut node = waiting("patient").await;
    postgres.restart().await;
    node.wait_until("the node is up", async |node| node.log().contains("listening")).await;
}

#[tokio::test]
async fn settings_that_can_lose_events_are_warned_of() {
    let careless = Postgres::alone(tempfile::tempdir().unwrap(), &["fsync=off", "synchronous_commit=off"]).await;
    let node = Server::node_of(&Database::on(&[&careless, &careless])).await;
    assert_mentions(
        node.process.log(),
        &["`fsync` is off", "`synchronous_commit` is off", "`synchronous_standby_names` is empty"],
    );
    assert!(!Server::node_of(&Database::fresh().await).await.process.log().contains("can lose"));
}

#[tokio::test]
async fn tls_is_checked_as_sslmode_says() {
    let database = Database::fresh().await;
    let shared = Address::shared("postgresql");
    let shell = shell_with_secrets();
    for name in ["ca.pem", "client.pem", "client.key"] {
        shell.write(name, shared.pem(name));
    }
    let files = format!("sslrootcert={0}/ca.pem&sslcert={0}/client.pem&sslkey={0}/client.key", shell.cwd.display());
    // This user can log in only with a certificate.
    let certified = database.url.replace("tester:p%40ss", "certified");
    let node = Server::node_of(&Database { url: format!("{certified}&sslmode=verify-full&{files}") }).await;
    node.tenant().await.send([put("a")]).await;

    shell
        .fails(&serve(&format!("{}&sslmode=verify-full", database.url)), &["TLS", "not signed by a trusted authority"])
        .await;
    shell.fails(&serve(&format!("{certified}&sslmode=require")), &["certificate"]).await;

    let bound = Server::node_of(&Database { url: format!("{}&channel_binding=require", database.url) }).await;
    bound.admin.get("/v1/tenants/acme").await.ok();
    shell.fails(&serve(&format!("{}&channel_binding=require&sslmode=disable", database.url)), &["needs TLS"]).await;
}

#[tokio::test]
async fn a_start_that_cannot_work_names_the_cause() {
    let database = Database::fresh().await;
    let shell = shell_with_secrets();
    Shell::default().fails(&serve(&database.url), &["BUCKETSIEVE_ADMIN_TOKEN", "every node"]).await;
    let (_, printed) = shell.try_run(&serve(&database.url.replace("p%40ss", "hunter2"))).await;
    assert!(printed.contains("password authentication failed") && !printed.contains("hunter2"), "{printed}");
    shell.fails(&serve(&database.url.replace("/postgres?", "/absent?")), &["does not exist"]).await;
    shell.fails(&serve("events.db"), &["postgres://USER"]).await;
    shell.fails(&format!("backup copy --database {}", database.url), &["pg_dump"]).await;

    let occupied = Database::fresh().await;
    occupied.execute("CREATE TABLE tenants ()").await;
    shell.fails(&serve(&occupied.url), &["tenants", "of its own"]).await;

    let node = Server::node_of(&database).await;
    node.tenant().await.put("/targets/out", Receiver::closed().target()).await.ok();
    shell.fails(&serve(&database.url), &["no key in BUCKETSIEVE_SECRET_KEYS"]).await;
    database.execute("UPDATE bucketsieve SET format = 99").await;
    shell.fails(&serve(&database.url), &["format 99", "newer release"]).await;
    // One that is running stops working on it too.
    eventually("a refusal", async || node.process.log().contains("format 99").then_some(())).await;
    is_ready(&node, 503).await;
}
