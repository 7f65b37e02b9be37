//! Compares the lanes' reports with the alerts and their stored episodes. Nothing here does I/O.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;

use super::episode::{Episode, Finding, key};
use crate::{
    api::Name,
    catalog::{Tenant, to_json},
    delivery::LaneReport,
    id::TenantId,
    storage::{JobRow, JobSwap},
};

/// A tenant's further changes wait for the next round, so that its alerts cannot delay those of others.
const SWAPS_OF_TENANT: usize = 100;

/// No wait is longer than this, unless the clock has stepped back.
const MAX_WAIT_SECONDS: i64 = 3600;

/// An alert, by its owner and its name.
pub type AlertId = (TenantId, Name);

#[derive(Default)]
pub struct Plan {
    pub swaps: Vec<JobSwap>,
    /// The episodes of each alert whose notices may be sent now.
    pub due: BTreeMap<AlertId, Vec<(JobRow, Episode)>>,
    swaps_of: HashMap<TenantId, usize>,
}

impl Plan {
    /// `owners` are all who have an alert.
    pub fn new(owners: &[Arc<Tenant>], reports: &[LaneReport], rows: Vec<JobRow>, now: Timestamp) -> Self {
        let owners = HashMap::<_, _>::from_iter(owners.iter().map(|owner| (owner.id, &**owner)));
        let known = HashSet::<_>::from_iter(rows.iter().map(|row| (row.owner, row.key.clone())));
        let mut plan = Self::default();
        plan.advance(&owners, reports, rows, now);
        for report in reports {
            for owner in [TenantId::OPERATOR, report.tenant.id].iter().filter_map(|id| owners.get(id)) {
                plan.begin(owner, report, &known, now);
            }
        }
        plan
    }

    /// Takes each stored episode a step further, and collects the notices that are due.
    fn advance(
        &mut self,
        owners: &HashMap<TenantId, &Tenant>,
        reports: &[LaneReport],
        rows: Vec<JobRow>,
        now: Timestamp,
    ) {
        let lanes =
            HashMap::<_, _>::from_iter(reports.iter().map(|report| ((report.tenant.id.0, &report.target), report)));
        let mut held = Vec::new();
        for row in rows {
            let episode = serde_json::from_str::<Episode>(&row.body).ok();
            let alert = episode.as_ref().and_then(|episode| owners.get(&row.owner)?.alerts.get(&episode.name));
            let Some((episode, alert)) = episode.zip(alert) else {
                self.swap(row.owner, row.key, Some(row.body), None);
                continue;
            };
            let condition = episode.about.alert;
            let report = lanes.get(&(episode.tenant_id, &*episode.about.target)).copied();
            let finding = Finding::of(
                condition,
                report.filter(|_| alert.spec.when.contains(&condition)),
                row.owner == TenantId::OPERATOR,
            );
            let next = episode.clone().after(finding, alert.spec.after_seconds, now);
            let id = (row.owner, alert.name.clone());
            if next.as_ref() != Some(&episode) {
                self.swap(row.owner, row.key, Some(row.body), next);
            } else if episode
                .not_before
                .is_some_and(|at| now < at && at.duration_since(now).as_secs() < MAX_WAIT_SECONDS)
            {
                held.push(id);
            } else if episode.notice().is_some() {
                self.due.entry(id).or_default().push((row, episode));
            }
        }
        held.iter().for_each(|id| drop(self.due.remove(id)));
        // A notice that the target refuses must not stay ahead of the others.
        self.due.values_mut().for_each(|due| due.sort_by_key(|(_, episode)| (episode.failures, episode.about.since)));
    }

    /// Begins an episode for each condition that holds and has none yet.
    fn begin(&mut self, owner: &Tenant, report: &LaneReport, known: &HashSet<(TenantId, String)>, now: Timestamp) {
        for alert in owner.alerts.values() {
            for &condition in &alert.spec.when {
                let Finding::Holds(text) = Finding::of(condition, Some(report), owner.is_operator()) else { continue };
                let id = (owner.id, key(&alert.name, condition, report.tenant.id, &report.target));
                if !known.contains(&id) {
                    self.swap(owner.id, id.1, None, Some(Episode::begin(alert, condition, report, text, now)));
                }
            }
        }
    }

    fn swap(&mut self, owner: TenantId, key: String, old: Option<String>, new: Option<Episode>) {
        let count = self.swaps_of.entry(owner).or_default();
        *count += 1;
        if *count <= SWAPS_OF_TENANT || owner == TenantId::OPERATOR {
            self.swaps.push(JobSwap { is_finished: false, owner, key, old, new: new.as_ref().map(to_json) });
        }
    }
}
