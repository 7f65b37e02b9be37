//! Each page's examples, run from top to bottom by one shell in an empty directory. `setting.sh` provides what a page
//! takes for granted, and checks what it promises.

use std::{fmt::Write, process::Command};

use bucketsieve_tests::{
    Process, Receiver, bucketsieve, free_ports,
    manual::{Block, Page},
    outside::programs,
    repository,
};
use futures_util::{StreamExt, stream};

fn step(block: &Block) -> Option<String> {
    let text = &block.text;
    match (&*block.language, block.file_name()) {
        _ if block.skipped => None,
        ("sh", _) => Some(text.clone()),
        ("rust", _) => Some(format!("cat >>examples.rs <<'BLOCK'\n{text}BLOCK\n")),
        (_, Some(name)) => Some(format!("install -D /dev/stdin {name} <<'BLOCK'\n{text}BLOCK\n")),
        _ => None,
    }
}

fn script(page: &Page) -> String {
    let mut script = String::new();
    let mut section = "";
    for (block, step) in page.blocks.iter().filter_map(|block| Some((block, step(block)?))) {
        if std::mem::replace(&mut section, &block.section) != block.section {
            writeln!(script, "hook before:{}:{section}", page.name()).unwrap();
        }
        script += &step;
    }
    script
}

/// Puts its files into `dir`, and every server that it names on loopback.
fn confine(script: &str, dir: &str, server: &str, other: &str) -> String {
    let mut script = script.replace("127.0.0.1:9000", "127.0.0.1:$OTHER_PORT");
    script = script.replace("--listen :9400", &format!("--listen {server}"));
    script = script.replace("postgres://sieve:PASSWORD@db1,db2/bucketsieve?sslmode=verify-full", "'$POSTGRES/cluster'");
    for address in ["127.0.0.1:9400", "sieve.example.com:9400", "sieve.example.com"] {
        script = script.replace(address, server);
    }
    let hosts =
        ["127.0.0.1:8080", "10.0.0.5", "db.example.com", "broker.example.com", "nats.example.com", "hub.example.com"];
    for address in hosts.into_iter().chain(["k1:9092", "k2:9092", "broker2.example.com"]) {
        script = script.replace(address, other);
    }
    script = script
        .replace("sqs.eu-north-1.amazonaws.com/111122223333/uploads", &format!("{other}/1/uploads region=eu-north-1"));
    for path in ["/etc/", "/safe/", "/var/lib/"] {
        script = script.replace(path, &format!("{dir}{path}"));
    }
    for rest in script.split("://").skip(1) {
        let authority = rest.split(['/', ' ', '\n']).next().unwrap();
        assert!(authority.rsplit('@').next().unwrap().starts_with("127.0.0.1:"), "{authority} is not on loopback");
    }
    script
}

async fn follow(page: &Page) {
    let dir = tempfile::tempdir().unwrap();
    let hook = Receiver::start().await;
    let port = free_ports();
    let server = format!("127.0.0.1:{port}");
    let name = page.name();
    let steps = confine(&script(page), dir.path().to_str().unwrap(), &server, &format!("127.0.0.1:{}", hook.port));
    let setting = repository().join("tests/e2e/with_servers/manual/setting.sh");
    let whole = format!("source '{}'\nbefore {name}\n{steps}hook after:{name}\n", setting.display());

    let product = bucketsieve();
    let mut bash = Command::new("bash");
    product.get_envs().for_each(|(variable, _)| _ = bash.env_remove(variable));
    let path = [programs("clients"), programs("servers")].map(|dir| dir.display().to_string()).join(":");
    bash.args(["-euvo", "pipefail", "-c", &whole]).current_dir(&dir).env("PROGRAMS", path);
    bash.env("BINARY", product.get_program())
        .env("REPOSITORY", repository())
        .env("BUILDS", env!("CARGO_TARGET_TMPDIR"));
    bash.env("HOOK", hook.url()).env("OTHER_PORT", (port + 1).to_string());
    bash.env("BUCKETSIEVE_LISTEN", &server).env("BUCKETSIEVE_URL", format!("http://{server}"));
    let mut process = Process::spawn(&mut bash, &dir.path().join(format!("{name}.log")));
    assert!(process.wait().await.success(), "{name}");
}

#[tokio::test]
async fn every_example_works() {
    // `rule_tests/manual.rs` runs that one, and compares what it prints.
    let mut pages = Page::all();
    pages.retain(|page| page.name() != "rule-testing" && !script(page).is_empty());
    assert!(pages.len() > 10);
    stream::iter(&pages).for_each_concurrent(3, follow).await;
}
