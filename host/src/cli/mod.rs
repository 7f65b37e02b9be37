//! The command line. Most commands are clients of the HTTP API.

mod alert;
mod apply;
mod audit;
mod backup;
mod broken;
mod check;
mod client;
mod collection;
mod consumer;
mod dead_letters;
mod demo;
mod document;
mod dry_run;
mod erase;
mod export;
mod fields;
mod files;
mod filter;
mod help;
mod import;
mod key;
mod migrate;
mod operator;
mod output;
mod positions;
mod problems;
mod progress;
mod resources;
mod rule;
mod rule_file;
mod schema;
mod send;
mod setup;
mod status;
mod sync;
mod target;
mod tenant;
mod trace;
mod usage;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use self::client::{Client, ClientArgs};
use crate::{
    sandbox,
    server::{self, Config, ServeArgs, Server},
};

/// Routes object-store events through sandboxed WebAssembly filters to queues, databases and webhooks.
#[derive(Parser)]
#[command(name = "bucketsieve", bin_name = "bucketsieve", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// A command that talks to a server.
#[derive(clap::Args)]
struct Remote<C: Subcommand> {
    #[command(flatten)]
    client: ClientArgs,
    #[command(subcommand)]
    action: C,
}

/// The same, about something that the operator can have too.
#[derive(clap::Args)]
struct Shareable<C: Subcommand> {
    /// Work on those that the operator shares (takes the admin token)
    #[arg(long, global = true)]
    shared: bool,
    #[command(flatten)]
    client: ClientArgs,
    #[command(subcommand)]
    action: C,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    #[command(
        after_help = "BUCKETSIEVE_ADMIN_TOKEN and BUCKETSIEVE_SECRET_KEYS are made in the data directory if unset.\nFor those two and for BUCKETSIEVE_DATABASE, the same name with _FILE names a file that has the value."
    )]
    Serve(ServeArgs),
    /// Run a server on a scratch directory and show a filtered rule at work
    Demo(demo::DemoArgs),
    /// Write, build and test a filter, without a server
    #[command(subcommand)]
    Filter(filter::FilterAction),
    /// Manage tenants (takes the admin token)
    Tenant(Remote<tenant::TenantAction>),
    /// Manage a tenant's API keys, or with --shared the operator's
    Key(Shareable<key::KeyAction>),
    /// Manage sources: the stores that post events
    Source(Shareable<resources::SourceAction>),
    /// Manage targets: where events are delivered
    Target(Shareable<target::TargetAction>),
    /// Manage uploaded filters: WebAssembly modules and scripts
    Module(Shareable<resources::ModuleAction>),
    /// Manage rules: which events go where, through which filters
    Rule(Remote<rule::RuleAction>),
    /// List, replay or purge the deliveries that were given up
    DeadLetters(Remote<dead_letters::DeadLetterAction>),
    /// Manage alerts, which tell a target of trouble. With --shared they watch every tenant
    Alert(Shareable<alert::AlertAction>),
    /// Remove the stored events of some objects from the journal, the backlogs and the dead letters
    Erase(erase::EraseArgs),
    /// Save the targets, modules and rules of a file, all or nothing
    Apply(apply::ApplyArgs),
    /// Write the tenant's targets, modules and rules to a file, without secrets
    Export(export::ExportArgs),
    /// Take over MinIO's notification targets and rules
    ImportMinio(import::ImportArgs),
    /// Show what the rules would do with events, without storing or sending anything
    DryRun(dry_run::DryRunArgs),
    /// Print the JSON Schema of a rule file or of a file of cases, for an editor
    Schema { of: schema::FileKind },
    /// Post events, as a store would
    Send(send::SendArgs),
    /// Show the state of each target, and what is in trouble
    Status(status::StatusArgs),
    /// List the rules, targets and other settings that the server cannot load
    Broken(broken::BrokenArgs),
    /// Show what became of recent events: why each rule matched or not, what its filters said, and every attempt
    Trace(trace::TraceArgs),
    /// Print events as they come
    Watch(watch::WatchArgs),
    /// Give the buckets of a shared source to tenants (takes the admin token)
    Claim(Remote<operator::ClaimAction>),
    /// Show the targets, modules and buckets that the operator shares with the tenant
    Shared(ClientArgs),
    /// Show usage by the hour, or its totals for a month
    Usage(usage::UsageArgs),
    /// Show who changed what
    Audit(audit::AuditArgs),
    /// Copy a server's data into one file. The server may be running
    Backup(backup::BackupArgs),
    /// Fill an empty data directory from a backup, with every target paused
    Restore(backup::BackupArgs),
    /// Look for damage in the stored data, and exit with 1 if there is any. On one machine, the server must be stopped
    Check(check::CheckArgs),
    /// Move a one-machine installation into PostgreSQL. Its server must be stopped
    Migrate(migrate::MigrateArgs),
    /// Print a script that completes commands in your shell
    Completions { shell: clap_complete::Shell },
    #[command(name = sandbox::COMPILE_COMMAND, hide = true)]
    CompileModule { cpu_seconds: u64, niceness: i32 },
}

fn command() -> clap::Command {
    help::with_examples(Cli::command())
}

/// The whole program.
pub fn main() -> ExitCode {
    let command = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit()).command;
    // Before any thread is started, since its limits count them too.
    if let Command::CompileModule { cpu_seconds, niceness } = command {
        return sandbox::compile_stdin(cpu_seconds, niceness);
    }
    let outcome = runtime().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(command));
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::Differs>() => output::Differs::CODE.into(),
        Err(error) => {
            eprintln!("bucketsieve: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // A busy thread looks at its sockets only after this many tasks. With the usual 61, one tenant's hundreds of lanes
    // delay each answer of the database, and a delivery needs about ten of those.
    const TASKS_BETWEEN_POLLS: u32 = 8;
    tokio::runtime::Builder::new_multi_thread().enable_all().event_interval(TASKS_BETWEEN_POLLS).build()
}

async fn run(command: Command) -> Result<()> {
    match command {
        Command::Serve(args) => serve(args).await,
        Command::Demo(args) => demo::run(args).await,
        Command::Filter(action) => action.run().await,
        Command::Tenant(Remote { client, action }) => action.run(&Client::new(client)?).await,
        Command::Key(Shareable { shared, client, action }) => action.run(&Client::new(client)?.shared(shared)).await,
        Command::Alert(Shareable { shared, client, action }) => action.run(&Client::new(client)?.shared(shared)).await,
        Command::Erase(args) => erase::run(args).await,
        Command::Source(Shareable { shared, client, action }) => action.run(client, shared).await,
        Command::Target(Shareable { shared, client, action }) => action.run(&Client::new(client)?.shared(shared)).await,
        Command::Module(Shareable { shared, client, action }) => action.run(&Client::new(client)?.shared(shared)).await,
        Command::Rule(Remote { client, action }) => action.run(&Client::new(client)?).await,
        Command::DeadLetters(Remote { client, action }) => action.run(&Client::new(client)?).await,
        Command::Apply(args) => apply::run(args).await,
        Command::Export(args) => export::run(args).await,
        Command::ImportMinio(args) => import::run(args).await,
        Command::DryRun(args) => dry_run::run(args).await,
        Command::Schema { of } => schema::run(of),
        Command::Send(args) => send::run(args).await,
        Command::Status(args) => status::run(args).await,
        Command::Broken(args) => broken::run(args).await,
        Command::Trace(args) => trace::run(args).await,
        Command::Watch(args) => watch::run(args).await,
        Command::Claim(Remote { client, action }) => action.run(&Client::new(client)?).await,
        Command::Shared(client) => operator::shared(&Client::new(client)?).await,
        Command::Usage(args) => usage::run(args).await,
        Command::Audit(args) => audit::run(args).await,
        Command::Backup(args) => backup::backup(args),
        Command::Restore(args) => backup::restore(args).await,
        Command::Check(args) => check::run(args).await,
        Command::Migrate(args) => migrate::run(args).await,
        Command::Completions { shell } => help::completions(shell, self::command()),
        Command::CompileModule { .. } => unreachable!("handled before the runtime starts"),
    }
}

async fn serve(args: ServeArgs) -> Result<()> {
    let read = move || Config::resolve(args.clone(), crate::input::variables::from_environment);
    let config = read()?;
    server::init_logging(config.log_format, config.log_level);
    let mut stop = std::pin::pin!(server::stop_signal()?);
    let hangups = signal(SignalKind::hangup())?;
    tokio::select! {
        biased;
        () = server::wait_for_database(&config) => {}
        () = &mut stop => return Ok(()),
    }
    let mut server = Server::start(config).await?;
    server.reload_on(hangups, read);
    server.run(stop).await
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_line_is_consistent() {
        super::command().debug_assert();
    }
}
