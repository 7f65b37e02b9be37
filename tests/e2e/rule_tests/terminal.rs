//! The command line in a shell: help, completions and progress.

use std::process::Command;

use bucketsieve_tests::{Receiver, Reply, Server, Shell, assert_mentions, bucketsieve};

use super::signed_in;

#[tokio::test]
async fn every_command_has_examples() {
    let shell = Shell::default();
    let help = shell.run("--help").await;
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.len() > 20);
    assert_mentions(shell.run("key create --help").await, &["Examples:\n  bucketsieve key create"]);
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        assert_mentions(
            shell.run(&format!("{command} --help")).await,
            &["Examples:\n", &format!("bucketsieve {command}")],
        );
    }
}

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let shell = Shell::default();
    shell.write("completions", shell.run("completions bash").await);
    let complete = |words: &str| {
        let script = format!(
            "source completions; COMP_WORDS=(bucketsieve {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _bucketsieve bucketsieve ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        String::from_utf8(Command::new("bash").args(["-c", &script]).current_dir(&shell.cwd).output().unwrap().stdout)
    };
    let completed = ["dr", "apply --pr", "dead-letters re", "export --format y"].map(|words| complete(words).unwrap());
    assert_eq!(completed, ["dry-run\n", "--prune\n", "replay\n", "yaml\n"]);
    assert_mentions(shell.run("completions zsh").await, &["#compdef bucketsieve", "--offline"]);
    assert_mentions(shell.run("completions fish").await, &["complete -c bucketsieve", "offline"]);
}

#[tokio::test]
async fn long_work_shows_progress_only_at_a_terminal() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let (tenant, shell) = signed_in(&server, "acme").await;
    hook.reply(|_| Reply::Never);
    let target = serde_json::json!({"kind": "webhook", "url": hook.url(), "timeout_seconds": 3});
    tenant.put("/targets/out", target).await.ok();
    let line = format!("'{}' target test out", bucketsieve().get_program().display());
    let mut in_terminal = tokio::process::Command::new("script");
    in_terminal.args(["-qc", &line, "/dev/null"]).envs(shell.variables.clone()).env("TERM", "xterm");
    let (in_terminal, (_, piped)) =
        tokio::join!(in_terminal.stdin(std::process::Stdio::null()).output(), shell.try_run("target test out"));
    assert_mentions(String::from_utf8_lossy(&in_terminal.unwrap().stdout), &[" sending ", "no answer"]);
    assert!(piped.contains("no answer") && !piped.contains("sending") && !piped.contains('\u{1b}'), "{piped}");
}
