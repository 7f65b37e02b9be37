//! Knowing what rules will do before they go live: comparisons, rule files and offline cases.

mod apply;
mod cases;
mod ci;
mod compare;
mod export;
mod files;
mod manual;
mod terminal;

use bucketsieve_tests::{Server, Shell, Tenant};

/// The tenant `name`, and a shell that has its key.
async fn signed_in(server: &Server, name: &str) -> (Tenant, Shell) {
    let tenant = server.tenant_with(name, serde_json::json!({})).await;
    let shell = Shell::signed_in(server, name, &tenant);
    (tenant, shell)
}

fn set(shell: &mut Shell, name: &str, value: &str) {
    shell.variables.push((name.to_owned(), value.to_owned()));
}

async fn exit_code(shell: &Shell, line: &str) -> i32 {
    let mut command = bucketsieve_tests::bucketsieve();
    command.args(line.split(' ')).envs(shell.variables.clone()).current_dir(&shell.cwd);
    tokio::process::Command::from(command).output().await.unwrap().status.code().unwrap()
}
