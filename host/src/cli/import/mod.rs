//! `import-minio`: reads MinIO's configuration, converts it, shows a plan, and carries the plan out.

mod convert;
mod found;
mod kinds;
mod plan;
mod present;
mod read;
mod report;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hyper::Method;
use serde_json::json;

use self::{
    found::{Found, PREFIX},
    plan::{Action, Plan},
    present::Present,
};
use super::{
    client::{Client, ClientArgs},
    collection::Collection,
    output::{print, print_or_stop},
    progress::Progress,
};
use crate::{
    api::{Notifications, TargetView},
    rule::notification,
};

const EXAMPLES: &str = "Examples:
  mc admin config export store | bucketsieve import-minio - --check
  bucketsieve import-minio config.json photos=rules.xml
  bucketsieve import-minio /etc/default/minio unpacked-bucket-export/";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ImportArgs {
    /// A config.json, an env file, the output of `mc admin config export`, a bucket's rules, or a directory of
    /// BUCKET/notification.xml; `-` is standard input
    #[arg(value_name = "[BUCKET=]FILE", required_unless_present = "env")]
    inputs: Vec<String>,
    /// Read the MINIO_NOTIFY_* variables of this environment too
    #[arg(long)]
    env: bool,
    /// Show the plan, and change nothing. It works without a server if no token is set
    #[arg(long)]
    check: bool,
    /// What to do with a target that the server has under the same ARN [default: stop if it differs]
    #[arg(long, value_name = "ACTION")]
    existing: Option<Existing>,
    /// The shape of messages to webhooks and brokers; `minio-2017` is that of releases before March 2018
    #[arg(long, value_parser = ["minio", "minio-2017"])]
    envelope: Option<String>,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Existing {
    Keep,
    Replace,
}

pub async fn run(args: ImportArgs) -> Result<()> {
    let mut found = find(&args)?;
    let client = match Client::new(args.client.clone()) {
        Err(cause) if args.check => {
            found.notes.push(format!("nothing was compared with a server: {cause:#}"));
            None
        }
        client => Some(client?),
    };
    let present = match &client {
        Some(client) => Present::fetch(client, found.buckets.keys()).await?,
        None => Present::nothing(),
    };
    let mut plan = Plan::new(found, &present, &args);
    let count = |action| plan.targets.iter().filter(|target| target.action == action).count();
    let conflicts = count(Action::Conflict);
    let kept = count(Action::Keep);
    if kept > 0 && args.existing.is_none() {
        let note =
            "a saved target's secrets and the path of its URL cannot be compared; `--existing replace` writes them";
        plan.notes.push(note.to_owned());
    }
    plan.notes.extend(report::region_note(&plan.regions, present.region()));
    let for_people = |text: String| if args.client.json { Ok(()) } else { print(text) };

    let writer = client.filter(|_| !args.check && conflicts == 0);
    let verb = if writer.is_some() { "Writing" } else { "Would write" };
    if !args.client.json {
        print_or_stop(format!("{}{verb} {}.", report::describe(&plan), report::summary(&plan)))
            .map_err(|error| anyhow!("cannot print the plan, so nothing was written: {error}"))?;
    }
    if let Some(client) = &writer {
        let region = Progress::during("writing", apply(&plan, client)).await;
        let region = region.context("the import stopped; run it again to add the rest")?;
        let late = region.filter(|_| present.region().is_none());
        if let Some(note) = late.and_then(|region| report::region_note(&plan.regions, Some(&region))) {
            for_people(format!("Note: {note}"))?;
            plan.notes.push(note);
        }
        for_people("Done.".to_owned())?;
    }
    if args.client.json {
        let mut answer = json!(plan);
        answer["written"] = writer.is_some().into();
        print(format_args!("{answer:#}"))?;
    }
    ensure!(
        conflicts == 0,
        "a saved target differs, so nothing was written; add `--existing keep` or `--existing replace`"
    );
    Ok(())
}

fn find(args: &ImportArgs) -> Result<Found> {
    let mut found = Found::default();
    args.inputs.iter().try_for_each(|input| read::argument(input, &mut found))?;
    for (name, value) in std::env::vars_os().filter(|_| args.env) {
        let name = name.to_string_lossy();
        match value.to_str() {
            Some(value) => found.add_variable(&name, value)?,
            None if name.starts_with(PREFIX) => bail!("{name} is not UTF-8"),
            None => {}
        }
    }
    found.apply_variables();
    let is_empty = found.targets.is_empty() && found.buckets.is_empty() && found.left_out.is_empty();
    ensure!(!is_empty, "the inputs hold no target and no rule");
    Ok(found)
}

/// Targets come first, since rules name them. Returns the server's region, if an answer showed it.
async fn apply(plan: &Plan, client: &Client) -> Result<Option<String>> {
    let mut region = None;
    for target in plan.targets.iter().filter(|target| target.action != Action::Keep) {
        let path = TargetView::item_path(client, &target.name);
        let saved = client
            .send_json(Method::PUT, &path, &target.body)
            .await
            .with_context(|| format!("target {}", target.name))?;
        region = present::arn_of(&saved.value).map(|(_, region)| region.to_owned());
    }
    for (bucket, entries) in &plan.buckets {
        let path = present::rules_path(client, bucket);
        let xml = notification::render(entries);
        client
            .call::<Notifications>(Method::PUT, &path, xml.into())
            .await
            .with_context(|| format!("bucket {bucket}"))?;
    }
    Ok(region)
}

#[cfg(test)]
mod tests;
