//! Starting and stopping.

use std::{os::unix::fs::PermissionsExt, time::Duration};

use bucketsieve_tests::{
    Api, Process, Receiver, Reply, Server, Shell, assert_mentions, bucketsieve, events::put, free_ports, guests,
};
use serde_json::{Value, json};

fn refusal(server: &Server, variables: &[(&str, &str)]) -> String {
    let mut command = bucketsieve();
    command
        .args(["serve", "--listen", "127.0.0.1:0", "--data-dir"])
        .arg(server.data_dir())
        .envs(variables.iter().copied());
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn a_first_start_takes_flags_variables_and_a_file_and_makes_what_is_missing() {
    let dir = tempfile::tempdir().unwrap();
    let port = free_ports();
    let config = dir.path().join("bucketsieve.toml");
    std::fs::write(&config, "data_dir = 'state'\nlisten = '127.0.0.1:1'\nregion = 'from-file'").unwrap();
    let mut command = bucketsieve();
    command.args(["serve", "--listen", &format!("127.0.0.1:{port}")]);
    command
        .env("BUCKETSIEVE_CONFIG", &config)
        .env("BUCKETSIEVE_LISTEN", "127.0.0.1:2")
        .env("BUCKETSIEVE_REGION", "from-variable");
    let mut process = Process::spawn(&mut command, &dir.path().join("log"));
    process.wait_until("it listens", async |process| process.log().contains("listening")).await;

    let secret = |name: &str| {
        let path = dir.path().join("state").join(name);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        std::fs::read_to_string(path).unwrap().trim().to_owned()
    };
    let admin = Api::new(&format!("http://127.0.0.1:{port}"), &secret("admin-token"));
    for route in ["/-/healthy", "/-/ready"] {
        admin.with_token("").get(route).await.ok();
    }
    assert_eq!(admin.get("/v1/tenants/default").await.ok()["trusted"], true);
    let target = admin.put("/v1/tenants/default/targets/hook", Receiver::closed().target()).await.ok();
    assert_eq!(target["arn"], "arn:minio:sqs:from-variable:hook:webhook");

    assert!(process.terminate().await.success());
    let log = process.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&lines.last().unwrap()["message"], &lines[0]["level"]), (&json!("stopped"), &json!("INFO")));
    assert!(!log.contains(&admin.token) && !log.contains(&secret("secret-keys")));
}

#[tokio::test]
async fn a_second_server_a_wrong_key_and_newer_data_are_refused() {
    let mut server = Server::on_sqlite().await;
    server.tenant().await.put("/targets/out", Receiver::closed().target()).await.ok();
    assert_mentions(refusal(&server, &[]), &["in use by another bucketsieve server"]);
    server.admin.get("/-/ready").await.ok();

    server.stop().await;
    let other_key = format!("{}=", "A".repeat(43));
    assert_mentions(
        refusal(&server, &[("BUCKETSIEVE_SECRET_KEYS", &other_key)]),
        &["target `out`", "no key in BUCKETSIEVE_SECRET_KEYS"],
    );
    assert_mentions(refusal(&server, &[("BUCKETSIEVE_SECRET_KEYS", "short")]), &["32 bytes in base64"]);
    rusqlite::Connection::open(server.data_dir().join("bucketsieve.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    assert_mentions(refusal(&server, &[]), &["format 99", "newer release"]);
}

#[tokio::test]
async fn a_database_file_that_has_lost_its_data_is_no_new_installation() {
    let mut server = Server::on_sqlite().await;
    let tenant = server.tenant().await;
    server.stop().await;
    let file = server.data_dir().join("bucketsieve.db");
    let whole = std::fs::read(&file).unwrap();
    let refuses =
        |cause: &str| assert_mentions(refusal(&server, &[]), &["bucketsieve.db", cause, "bucketsieve restore"]);

    // A new database that has a header, and nothing else.
    std::fs::remove_file(&file).unwrap();
    rusqlite::Connection::open(&file).unwrap().execute_batch("VACUUM").unwrap();
    refuses("holds no tenant");
    for leftover in ["bucketsieve.db-wal", "bucketsieve.db-shm"] {
        let _ = std::fs::remove_file(server.data_dir().join(leftover));
    }

    // The second round is on a directory as 0.1.0 left it.
    for has_marker in [true, false] {
        if !has_marker {
            std::fs::remove_file(server.data_dir().join("initialized")).unwrap();
        }
        for (bytes, cause) in [
            (&whole[..0], "has been emptied"),
            (&whole[..1], "has been emptied"),
            (&whole[..4096], "cut short"),
            (&whole[..whole.len() - 1], "cut short"),
            (&vec![0; whole.len()], "no longer a SQLite database"),
        ] {
            std::fs::write(&file, bytes).unwrap();
            refuses(cause);
            assert_eq!(std::fs::read(&file).unwrap(), bytes, "the file stays as it was found");
        }
        std::fs::remove_file(&file).unwrap();
        refuses("is missing");
    }

    std::fs::write(&file, "").unwrap();
    let backup = format!("backup copy --data-dir {}", server.data_dir().display());
    Shell::default().fails(&backup, &["has been emptied"]).await;

    std::fs::write(&file, whole).unwrap();
    server.restart().await;
    tenant.send([put("a")]).await;
}

#[tokio::test]
async fn a_first_start_that_was_cut_short_can_be_repeated() {
    let dir = tempfile::tempdir().unwrap();
    let data = dir.path().join("data");
    std::fs::create_dir(&data).unwrap();
    std::fs::write(data.join("secret-keys"), format!("{}=", "A".repeat(43))).unwrap();
    for name in ["lock", "bucketsieve.db"] {
        std::fs::write(data.join(name), "").unwrap();
    }
    Server::start_in(dir).await.admin.get("/v1/tenants/default").await.ok();
}

#[tokio::test]
async fn it_starts_with_every_target_down_and_keeps_their_backlogs() {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    let url = |scheme: &str| format!("{scheme}://127.0.0.1:{}", free_ports());
    let targets = [
        json!({"kind": "webhook", "url": url("http")}),
        json!({"kind": "amqp", "url": url("amqp"), "exchange": "x"}),
        json!({"kind": "redis", "url": url("redis"), "key": "k"}),
        json!({"kind": "elasticsearch", "url": url("http"), "index": "i"}),
    ];
    let names = targets.each_ref().map(|target| target["kind"].as_str().unwrap());
    for (name, target) in names.iter().zip(&targets) {
        tenant.put(&format!("/targets/{name}"), target.clone()).await.ok();
        tenant.rule(name, json!({"target": name})).await.ok();
    }
    tenant.send([put("before")]).await;
    assert!(server.stop().await.success());

    server.restart().await;
    server.admin.get("/-/ready").await.ok();
    tenant.send([put("after")]).await;
    for name in names {
        assert_eq!(tenant.down(name, "cannot connect").await["backlog"], 2);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_lets_a_send_finish_but_does_not_wait_for_ever() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    hook.reply(|got| if got.key() == "photos/slow" { Reply::Late(Duration::from_millis(500)) } else { Reply::Never });
    tenant.send([put("slow"), put("hanging")]).await;
    hook.wait_for_requests(2).await;
    assert!(server.stop().await.success());

    hook.reply(|_| Reply::Status(200));
    server.restart().await;
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["photos/slow", "photos/hanging"]);
}

#[tokio::test]
async fn a_restart_compiles_only_what_is_damaged() {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.upload("say", guests::emitting("hello")).await.ok();
    tenant.route(Receiver::closed().target(), json!([{"module": "say"}])).await;
    let compiled = server.data_dir().join("compiled");
    let mut compiles_after_restart = async || {
        server.restart().await;
        assert_eq!(tenant.dry_run(put("a")).await["message"]["body"], "hello");
        server.process.log().matches("compiled a module").count()
    };
    assert_eq!(compiles_after_restart().await, 0);

    let artifact = std::fs::read_dir(&compiled).unwrap().next().unwrap().unwrap().path();
    let mut bytes = std::fs::read(&artifact).unwrap();
    bytes[100] ^= 1;
    std::fs::write(&artifact, bytes).unwrap();
    assert_eq!([compiles_after_restart().await, compiles_after_restart().await], [1, 0]);

    let of_another_engine = compiled.join(format!("0{}", artifact.file_name().unwrap().to_str().unwrap()));
    std::fs::rename(&artifact, &of_another_engine).unwrap();
    assert_eq!((compiles_after_restart().await, of_another_engine.exists()), (1, false));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn what_cannot_be_written_is_not_acknowledged_and_the_server_recovers() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let server = Server::on_sqlite().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    // To the server, a limit on the size of its files is a disk that takes no more.
    let limit_files = |bytes| {
        prlimit(Pid::from_raw(server.process.pid() as i32), Resource::Fsize, Rlimit { current: bytes, maximum: None })
    };
    limit_files(Some(0)).unwrap();
    tenant.native.ingest(put("refused")).await.refused(503, &["database"]);
    tenant.put("/sources/new", json!({"kind": "minio"})).await.refused(503, &["database"]);
    server.admin.get("/-/ready").await.refused(503, &["cannot be written"]);

    limit_files(None).unwrap();
    bucketsieve_tests::eventually("readiness", async || {
        (server.admin.get("/-/ready").await.status == 200).then_some(())
    })
    .await;
    tenant.get("/sources/new").await.refused(404, &[]);
    tenant.send([put("accepted")]).await;
    tenant.drained("out").await;
    assert_eq!(hook.keys(), ["photos/accepted"]);
}
