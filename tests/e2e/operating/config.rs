//! Secrets from files and variables, and who may frame the console.

use std::path::Path;

use bucketsieve_tests::{Api, Process, Shell, assert_mentions, bucketsieve, free_ports};

fn serve(dir: &Path, toml: &str, variables: &[(&str, &str)]) -> (Process, String) {
    let address = format!("127.0.0.1:{}", free_ports());
    std::fs::write(dir.join("config.toml"), format!("data_dir = 'data'\nlisten = '{address}'\n{toml}")).unwrap();
    let mut command = bucketsieve();
    command.arg("serve").arg("--config").arg(dir.join("config.toml")).envs(variables.iter().copied());
    (Process::spawn(&mut command, &dir.join("log")), format!("http://{address}"))
}

async fn listening(process: &mut Process) {
    process.wait_until("the server listens", async |process| process.log().contains(r#""listening""#)).await;
}

#[tokio::test]
async fn the_config_file_takes_secrets_from_files_and_variables() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("token"), "\u{feff}from-a-file\r\n").unwrap();
    let toml = "admin_token = '${file:token}'\nframe_ancestors = 'https://portal.example.com'\n\
                [sources.store]\nkind = 'native'\ntoken = 'store-${STORE_TOKEN}'";
    let (mut process, url) = serve(dir.path(), toml, &[("STORE_TOKEN", "from-a-variable")]);
    listening(&mut process).await;
    let admin = Api::new(&url, "from-a-file");
    admin.get("/v1/tenants").await.ok();
    admin.with_token("${file:token}").get("/v1/tenants").await.refused(401, &[]);
    admin.with_token("store-from-a-variable").ingest("[]").await.ok();
    let policy = admin.get("/ui/").await.headers["content-security-policy"].to_str().unwrap().to_owned();
    assert!(policy.ends_with("; frame-ancestors https://portal.example.com"), "{policy}");

    // A backup needs none of them.
    std::fs::remove_file(dir.path().join("token")).unwrap();
    Shell::default().run(&format!("backup copy --config {}", dir.path().join("config.toml").display())).await;
}

#[tokio::test]
async fn a_variable_may_name_a_file_for_the_server_and_for_the_command_line() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("token");
    std::fs::write(&file, "new-token\nold-token\n").unwrap();
    let (mut process, url) = serve(dir.path(), "", &[("BUCKETSIEVE_ADMIN_TOKEN_FILE", file.to_str().unwrap())]);
    listening(&mut process).await;
    Api::new(&url, "old-token").get("/v1/tenants").await.ok();
    let mut shell = Shell::default();
    shell.export("URL", &url);
    shell.export("TOKEN_FILE", file.to_str().unwrap());
    assert_mentions(shell.run("tenant list").await, &["default"]);
}

#[tokio::test]
async fn a_secret_that_is_missing_stops_the_start_and_is_named() {
    let both = [("BUCKETSIEVE_ADMIN_TOKEN", "x"), ("BUCKETSIEVE_ADMIN_TOKEN_FILE", "y")];
    for (toml, variables, cause) in [
        ("admin_token = '${NO_SUCH}'", &[][..], "admin_token: the variable NO_SUCH is not set"),
        ("secret_keys = ['${file:empty}']", &[], "empty is empty"),
        ("", &[("BUCKETSIEVE_DATABASE_FILE", "no-such-file")], "BUCKETSIEVE_DATABASE_FILE: cannot read no-such-file"),
        ("", &both, "unset one"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("empty"), "\n").unwrap();
        let (mut process, _) = serve(dir.path(), toml, variables);
        assert!(!process.wait().await.success());
        assert_mentions(process.log(), &[cause]);
    }
}
