//! `check`.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{output::Output, progress::Progress};
use crate::{
    input::variables,
    printable::printable,
    server::{
        Config, DataArgs, ServeArgs,
        check::{BrokenDocument, Findings, check},
    },
    storage::Damage,
};

const MAX_LINE_BYTES: usize = 2000;

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Set damaged data aside. Deliveries whose event is damaged become dead letters
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    data: DataArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(CheckArgs { repair, data, json }: CheckArgs) -> Result<()> {
    let config = Config::resolve(ServeArgs { data, ..ServeArgs::default() }, variables::from_environment)?;
    let findings = Progress::during("checking", check(&config, repair)).await?;
    let Findings { damage, broken, unchecked } = &findings;
    let answer = json!({
        "damage": Value::from_iter(damage.iter().map(damage_json)),
        "broken": Value::from_iter(broken.iter().map(broken_json)),
        "unchecked": unchecked,
    });
    Output { json }.show(&answer, || lines(&findings).join("\n"))?;
    match advice(&findings, repair) {
        Some(advice) => bail!("damage was found; {advice}"),
        None => Ok(()),
    }
}

fn damage_json(Damage { tenant, what, repaired }: &Damage) -> Value {
    json!({"tenant": tenant, "what": what, "repaired": repaired})
}

/// A damaged row's own words may be anything, so they are made safe for a terminal.
fn damage_line(damage: &Damage) -> String {
    printable(&damage.to_string(), MAX_LINE_BYTES)
}

fn broken_json(BrokenDocument { tenant, broken, deleted }: &BrokenDocument) -> Value {
    json!({"tenant": tenant, "kind": broken.kind, "name": broken.name, "error": broken.cause, "deleted": deleted})
}

fn broken_line(BrokenDocument { tenant, broken, deleted }: &BrokenDocument) -> String {
    let owner = tenant.as_ref().map(|tenant| format!("tenant {tenant}: ")).unwrap_or_default();
    let state = if *deleted { "deleted" } else { "broken" };
    printable(&format!("{owner}{state}: the {} `{}`: {}", broken.kind, broken.name, broken.cause), MAX_LINE_BYTES)
}

fn lines(Findings { damage, broken, unchecked }: &Findings) -> Vec<String> {
    let mut lines: Vec<_> = damage.iter().map(damage_line).chain(broken.iter().map(broken_line)).collect();
    if lines.is_empty() {
        lines.push("No damage was found.".to_owned());
    }
    if *unchecked > 0 {
        lines.push(format!(
            "Targets and sources that were not loaded, for lack of BUCKETSIEVE_SECRET_KEYS: {unchecked}."
        ));
    }
    lines
}

/// What to do next, or `None` if all is sound.
fn advice(Findings { damage, broken, .. }: &Findings, repair: bool) -> Option<&'static str> {
    let has_damage_left = damage.iter().any(|damage| !damage.repaired);
    if !repair && (has_damage_left || broken.iter().any(|document| document.broken.is_out_of_reach())) {
        Some("`bucketsieve check --repair` sets it aside")
    } else if has_damage_left {
        Some("not all of it can be set aside, so restore a backup")
    } else if broken.iter().any(|document| !document.deleted) {
        Some("save what is broken again or delete it, through a running server")
    } else if damage.is_empty() && broken.is_empty() {
        None
    } else {
        Some("all of it has been set aside")
    }
}
