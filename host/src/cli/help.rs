//! The examples in `--help`, and shell completions.

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

use super::output::print;

/// By command, each line without the program's name. A command that has its own examples is not here.
const EXAMPLES: &[(&str, &[&str])] = &[
    ("", &["demo", "apply rules.toml --check", "dry-run --recent 100 --draft rules.toml", "trace photos/cat.jpg"]),
    ("serve", &["serve --data-dir /var/lib/bucketsieve --listen 0.0.0.0:9400", "serve --config bucketsieve.toml"]),
    ("demo", &["demo"]),
    (
        "filter",
        &[
            "filter new thumbs",
            "filter new thumbs --lang ts",
            "filter build thumbs",
            "filter test thumbs/filter.wasm thumbs/events",
        ],
    ),
    (
        "tenant",
        &[
            "tenant put acme limits.fuel:=50000000",
            "tenant set acme limits.backlog_bytes=2GiB",
            "tenant suspend acme",
            "tenant find acm",
            "tenant list",
        ],
    ),
    (
        "key",
        &[
            "key create --role test --name ci --tenant acme --expires-at 90d",
            "key create --shared --role read --name prometheus",
            "key list",
        ],
    ),
    ("source", &["source put store kind=minio", "source setup store", "source status store"]),
    (
        "target",
        &[
            "target put hook kind=webhook url=https://example.com/events",
            "target set hook headers.X-Env=prod",
            "target test hook",
            "target pause --all",
            "target replay hook --since 2030-01-01T09:00:00Z",
        ],
    ),
    ("module", &["module put thumbs filter.wasm", "module put thumbs filter.js", "module versions thumbs"]),
    (
        "rule",
        &[
            "rule put images bucket=photos suffix=.jpg target=hook",
            "rule stats images",
            "rule revisions images",
            "rule rollback images 3",
            "rule list --json",
        ],
    ),
    (
        "dead-letters",
        &[
            "dead-letters summary",
            "dead-letters list --rule images",
            "dead-letters get 17",
            "dead-letters replay --rule images",
        ],
    ),
    (
        "apply",
        &["apply rules.toml --check", "apply rules.toml --prune", "apply rules.yaml --check --prune --exit-code"],
    ),
    ("alert", &["alert list", "alert status ops"]),
    ("erase", &["erase photos --prefix users/ada/ --check", "erase photos --key users/ada/face.jpg"]),
    ("export", &["export rules.toml", "export --format yaml"]),
    (
        "dry-run",
        &[
            "dry-run event=put bucket=photos key=a.jpg size:=5000 --explain",
            "dry-run --file event.json --source-kind minio --module mine=filter.wasm",
            "dry-run --recent 1000 --rule images=images.toml",
            "dry-run --recent 1000 --draft rules.toml --prune",
            "dry-run --offline rules.toml",
            "dry-run --offline rules.toml --cases cases.toml --junit report.xml",
            "dry-run --recent 20 --capture cases.yaml",
            "dry-run --offline rules/ --cases cases/ --update",
        ],
    ),
    ("schema", &["schema rules > rules.schema.json", "schema cases > cases.schema.json"]),
    ("send", &["send event=put bucket=photos key=a.jpg size:=5000", "send --file events.jsonl"]),
    ("status", &["status --tenant acme", "status --exit-code", "status --all-tenants"]),
    ("broken", &["broken --tenant acme", "broken --all-tenants"]),
    (
        "trace",
        &[
            "trace photos/cat.jpg",
            "trace photos --limit 5",
            "trace --contains invoice --since 2030-01-01 --outcome dead_letter",
        ],
    ),
    ("claim", &["claim put store 'acme-*' --tenant acme", "claim list store", "claim owner acme-photos"]),
    ("shared", &["shared --tenant acme"]),
    (
        "usage",
        &["usage --month 2030-01 --zone Europe/Berlin --all-tenants --csv", "usage --from 2030-01-01 --to 2030-01-02"],
    ),
    ("audit", &["audit --limit 20", "audit --actor ci-deploy --since 2030-01-01"]),
    ("backup", &["backup nightly.backup --data-dir /var/lib/bucketsieve"]),
    ("restore", &["restore nightly.backup --data-dir /var/lib/bucketsieve"]),
    ("check", &["check --data-dir /var/lib/bucketsieve", "check --repair --database postgres://sieve@db1/bucketsieve"]),
    ("migrate", &["migrate --data-dir /var/lib/bucketsieve --database postgres://sieve@db1,db2/bucketsieve"]),
    (
        "completions",
        &[
            "completions bash > ~/.local/share/bash-completion/completions/bucketsieve",
            "completions zsh > ~/.zfunc/_bucketsieve",
            "completions fish > ~/.config/fish/completions/bucketsieve.fish",
        ],
    ),
];

pub fn with_examples(mut root: Command) -> Command {
    for (name, lines) in EXAMPLES {
        root = match *name {
            "" => add(root, lines.iter()),
            _ => root.mut_subcommand(name, |command| {
                // An action that has no examples of its own gets those of its command that use it.
                let own = |action: Command| {
                    let name = action.get_after_help().is_none().then(|| action.get_name().to_owned());
                    add(action, lines.iter().filter(|line| name.is_some() && line.split(' ').nth(1) == name.as_deref()))
                };
                add(command.mut_subcommands(own), lines.iter())
            }),
        };
    }
    root
}

fn add(command: Command, lines: impl Iterator<Item = &'static &'static str>) -> Command {
    let own = command.get_after_help().map(|own| format!("{own}\n\n")).unwrap_or_default();
    let lines: String = lines.map(|line| format!("\n  bucketsieve {line}")).collect();
    if lines.is_empty() { command } else { command.after_help(format!("{own}Examples:{lines}")) }
}

pub fn completions(shell: Shell, mut root: Command) -> Result<()> {
    // Into memory, since the generator panics when it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "bucketsieve", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_is_a_valid_command_line() {
        let root = crate::cli::command();
        for line in EXAMPLES.iter().flat_map(|(_, lines)| *lines) {
            let words = line.split(' ').take_while(|word| *word != ">").map(|word| word.trim_matches('\''));
            let parsed = root.clone().try_get_matches_from(std::iter::once("bucketsieve").chain(words));
            assert!(parsed.is_ok(), "{line}: {}", parsed.unwrap_err());
        }
    }
}
