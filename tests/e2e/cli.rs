//! The command line, as the manual uses it.

use std::path::Path;

use bucketsieve_tests::{ADMIN_TOKEN, Process, Receiver, Server, Shell, assert_mentions, bucketsieve, guests};

#[tokio::test]
async fn from_an_empty_server_to_a_delivery() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let mut shell = Shell::default();
    shell.export("URL", &server.admin.url);
    shell.fails("tenant list", &["set BUCKETSIEVE_TOKEN"]).await;
    shell.export("TOKEN", ADMIN_TOKEN);
    shell.fails("tenant put acme limits.fuel=1000", &["expected a whole number", "write limits.fuel:=1000"]).await;
    shell.run("tenant put acme allow_egress=127.0.0.0/8 limits.fuel:=1000000").await;
    assert_mentions(shell.run("tenant list").await, &["NAME", "acme", "127.0.0.0/8", "default"]);
    shell.export("TOKEN", shell.json("key create --name ci --tenant acme").await["token"].as_str().unwrap());
    shell.fails("rule list", &["set BUCKETSIEVE_TENANT"]).await;
    shell.export("TENANT", "acme");
    shell.fails("send --source-token= event=put bucket=photos key=a", &["the source's token is empty"]).await;
    shell.export("SOURCE_TOKEN", shell.json("source put store kind=native").await["token"].as_str().unwrap());

    shell.write("say.wasm", guests::emitting("hello"));
    shell.write("fail.wasm", guests::filter("(call $fail «not today»)"));
    shell.write("rule.toml", b"bucket = 'photos'\ntarget = 'hook'\n[[filters]]\nmodule = 'say'\n");
    shell.run(&format!("target put hook kind=webhook url={}", hook.url())).await;
    assert_eq!(shell.json("target replay hook --since 2020-01-01 --check").await["replayed"], 0);
    shell.fails("rule put images --file rule.toml", &["filters[0].module: unknown module `say`"]).await;
    assert_eq!(shell.json("module put say say.wasm").await["version"], 1);
    assert_eq!(shell.json("rule put images --file rule.toml suffix=.jpg suffix=.png").await["suffix"][1], ".png");

    let event = "event=put bucket=photos key=a.jpg size:=5";
    assert_mentions(
        shell.run(&format!("dry-run {event}")).await,
        &["images: deliver to hook", "filter say@1: emit", "body: hello"],
    );
    assert_mentions(
        shell.run(&format!("dry-run {event} --module say=fail.wasm")).await,
        &["images: error", "not today"],
    );
    assert_mentions(shell.run(&format!("send {event}")).await, &["1 accepted"]);
    assert_eq!(hook.wait_for(1).await[0].body, "hello");
    shell.write("events.jsonl", r#"{"event":"put"}"#);
    shell.fails("dry-run --file events.jsonl", &["invalid record: bucket"]).await;
    shell.fails("send event=put bucket=photos", &["1 invalid", "key: this field is required"]).await;
    assert_eq!(shell.json("source status store").await["invalid"], 1);

    shell.run("module put say fail.wasm").await;
    shell.run("rule put images --file rule.toml").await;
    shell.run(&format!("send {event}")).await;
    bucketsieve_tests::eventually("an idle target", async || shell.run("status").await.contains("idle").then_some(()))
        .await;
    assert_mentions(shell.run("dead-letters list --rule images").await, &["a.jpg", "not today"]);
    assert_mentions(shell.run("rule revisions images").await, &["say@1", "say@2"]);
    shell.fails("dead-letters purge", &["--all"]).await;
    assert_eq!(shell.run("dead-letters purge --all").await, "purged  1\n");
    shell.fails("target delete hook", &["used by the rule `images`", "409"]).await;
    shell.run("rule delete images").await;
    assert_eq!(shell.json("rule list").await["items"], serde_json::json!([]));
}

#[tokio::test]
async fn the_demo_shows_each_fate_and_its_suggestions_work() {
    let dir = tempfile::tempdir().unwrap();
    let mut demo = Process::spawn(bucketsieve().args(["demo", "--listen", "127.0.0.1:0"]), &dir.path().join("out"));
    demo.wait_until("the demo's advice", async |demo| demo.log().contains("Ctrl-C")).await;
    let shown = demo.log();
    assert_mentions(&shown, &["reshaped  photos/red flower.jpg", r#"{"image":"photos/red flower.jpg","bytes":48213}"#]);
    assert_mentions(
        &shown,
        &["dropped   photos/favicon.png", "kept      photos/contract.pdf", "no match  logs/today.log"],
    );

    let exports = shown.lines().filter_map(|line| line.strip_prefix("  export ")).flat_map(|line| line.split(' '));
    let mut shell = Shell::default();
    shell.variables.extend(
        exports.map(|pair| pair.split_once('=').unwrap()).map(|(name, value)| (name.to_owned(), value.to_owned())),
    );
    for line in shown.lines().filter_map(|line| Some(line.split_once("bucketsieve-under-test ")?.1)) {
        shell.run(line).await;
    }
    demo.wait_until("the suggested event", async |demo| {
        demo.log().contains(r#"{"image":"photos/cat.png","bytes":2048}"#)
    })
    .await;

    let data = shown.split_once("with its data in ").unwrap().1.split_once(".\n").unwrap().0;
    assert!(Path::new(data).exists() && demo.terminate().await.success() && !Path::new(data).exists());
}

#[tokio::test]
async fn a_reader_that_has_gone_changes_no_exit_code() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    for (key, code) in [("key=a", 0), ("size:=1", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = tokio::process::Command::from(bucketsieve());
        command.args(["send", "--url", &server.admin.url, "--source-token", &tenant.native.token]);
        let status = command.args(["event=put", "bucket=photos", key]).stdout(writer).status().await.unwrap();
        assert_eq!(status.code(), Some(code), "{key}");
    }
}
