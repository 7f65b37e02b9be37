//! The tutorial's way from nothing to a filter on a server, outside this checkout.

use bucketsieve_tests::{
    Receiver, Server, Shell, assert_mentions,
    events::{put, with},
    outside::programs,
};
use serde_json::json;

#[tokio::test]
async fn a_new_project_builds_passes_its_tests_and_runs_on_a_server() {
    let mut shell = Shell::default();
    let toolchain = programs("guest-rust");
    let path = format!("{}:{}", toolchain.display(), std::env::var("PATH").unwrap());
    let tool = |name: &str| toolchain.join(name).display().to_string();
    let target_dir = format!("{}/scaffold", env!("CARGO_TARGET_TMPDIR"));
    let variables =
        [("PATH", path), ("CARGO", tool("cargo")), ("RUSTC", tool("rustc")), ("CARGO_TARGET_DIR", target_dir)];
    shell.variables.extend(variables.map(|(name, value)| (name.to_owned(), value)));
    shell.run("filter new thumbs").await;
    shell.cwd.push("thumbs");

    for arguments in [&["test", "--lib"][..], &["clippy", "--all-targets", "--", "-D", "warnings"]] {
        let mut cargo = tokio::process::Command::new(tool("cargo"));
        let output =
            cargo.args(arguments).current_dir(&shell.cwd).envs(shell.variables.clone()).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
    assert_mentions(shell.run("filter build").await, &["Built ./filter.wasm"]);
    let results = shell.json("filter test").await["results"].take();
    assert_eq!([&results[0]["status"], &results[1]["status"]], ["ok"; 2]);
    assert!(results[0]["memory"].as_u64().unwrap() <= 192 << 10, "the stack is small");

    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.upload("thumbs", std::fs::read(shell.cwd.join("filter.wasm")).unwrap()).await.ok();
    tenant.route(hook.target(), json!([{"module": "thumbs"}])).await;
    tenant.send([with(put("a b.jpg"), json!({"size": 7}))]).await;
    assert_eq!(hook.wait_for(1).await[0].json(), json!({"bucket": "photos", "key": "a b.jpg", "size": 7}));

    shell.write(
        "src/lib.rs",
        shell
            .read("src/lib.rs")
            .replace("event.size().unwrap_or(0)", r#"event.size().filter(|_| false).expect("oops")"#),
    );
    shell.run("filter build").await;
    shell.fails("filter test", &["panicked at src/lib.rs:11:", "oops"]).await;
}
