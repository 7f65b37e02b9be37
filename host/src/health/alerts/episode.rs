//! The life of one condition of one alert on one lane. Nothing here does I/O.
//!
//! An episode is `Pending` until the condition has lasted for `after_seconds`. It is then `Fired` until that notice is
//! sent, `Firing` until the condition ends, and `Ended` until that notice is sent too. So each episode gives one notice
//! of each kind, in this order.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    api::{AlertCondition, AlertNotice, AlertState, FiringAlert, Name, TargetState},
    catalog::{Alert, to_json},
    delivery::{LaneReport, reason_for_tenant},
    digest::{Digest, ShortId},
    id::TenantId,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Pending,
    Fired,
    Firing,
    Ended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    /// The alert's name.
    pub name: Name,
    /// Whose lane it is about.
    pub tenant_id: i64,
    pub about: FiringAlert,
    pub phase: Phase,
    /// No notice of its alert is sent before this time, because a node is sending one or has just failed to.
    pub not_before: Option<Timestamp>,
    pub failures: u32,
    pub last_error: Option<String>,
}

/// What a lane's report says about a condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// With the sentence for the notice.
    Holds(String),
    Over,
    /// The lane has not tried its target since it started, or it is held.
    Unknown,
}

impl Finding {
    /// `report` is `None` for a lane with no backlog and no dead letter.
    pub fn of(condition: AlertCondition, report: Option<&LaneReport>, is_for_operator: bool) -> Self {
        let Some(LaneReport { tenant, target, status, is_full, is_confirmed }) = report else { return Self::Over };
        let subject = subject(&tenant.name, target);
        match condition {
            AlertCondition::TargetDown if status.state == TargetState::Down => {
                let error = status.last_error.clone().unwrap_or_default();
                let error = if is_for_operator { error } else { reason_for_tenant(target, error) };
                Self::Holds(format!("{subject} is down, with a backlog of {}. Its last error: {error}", status.backlog))
            }
            AlertCondition::TargetDown if status.backlog > 0 && !is_confirmed => Self::Unknown,
            AlertCondition::DeadLetters if status.dead_letters_last_hour > 0 => Self::Holds(format!(
                "{subject} has new dead letters: {} in the last hour.",
                status.dead_letters_last_hour
            )),
            AlertCondition::BacklogFull if *is_full => {
                Self::Holds(format!("{subject} has a backlog of {}, which is at or near its limit.", status.backlog))
            }
            _ => Self::Over,
        }
    }
}

fn subject(tenant: &Name, target: &Name) -> String {
    format!("The target {target} of the tenant {tenant}")
}

/// Tells an episode from the others of the same owner.
pub fn key(alert: &Name, condition: AlertCondition, tenant: TenantId, target: &Name) -> String {
    format!("{alert}/{condition}/{}/{target}", tenant.0)
}

impl Episode {
    pub fn begin(alert: &Alert, condition: AlertCondition, report: &LaneReport, text: String, now: Timestamp) -> Self {
        let tenant = report.tenant.name.clone();
        Self {
            name: alert.name.clone(),
            tenant_id: report.tenant.id.0,
            about: FiringAlert { alert: condition, tenant, target: (&report.target).into(), since: now, text },
            phase: if alert.spec.after_seconds == 0 { Phase::Fired } else { Phase::Pending },
            not_before: None,
            failures: 0,
            last_error: None,
        }
    }

    /// The episode after this finding. `None` if it ends without a notice.
    pub fn after(mut self, finding: Finding, after_seconds: u64, now: Timestamp) -> Option<Self> {
        let has_lasted = now.duration_since(self.about.since) >= SignedDuration::from_secs(after_seconds as i64);
        match (self.phase, finding) {
            (Phase::Pending, Finding::Over) => return None,
            (Phase::Pending, Finding::Holds(text)) if has_lasted => {
                self.phase = Phase::Fired;
                self.about.text = text;
            }
            (Phase::Firing, Finding::Over) => self.phase = Phase::Ended,
            _ => {}
        }
        Some(self)
    }

    /// The notice that waits to be sent, with an id that is the same on every attempt.
    pub fn notice(&self) -> Option<(ShortId, AlertNotice)> {
        let mut about = self.about.clone();
        let state = match self.phase {
            Phase::Pending | Phase::Firing => return None,
            Phase::Fired => AlertState::Firing,
            Phase::Ended => {
                let ending = match about.alert {
                    AlertCondition::TargetDown => "is no longer down",
                    AlertCondition::DeadLetters => "has no new dead letters any more",
                    AlertCondition::BacklogFull => "has room in its backlog again",
                };
                about.text = format!("{} {ending}.", subject(&about.tenant, &about.target));
                AlertState::Resolved
            }
        };
        let notice = AlertNotice { state, about };
        Some((Digest::of_parts(&[self.name.as_bytes(), to_json(&notice).as_bytes()]).short(), notice))
    }

    /// What is left of the episode once its notice is sent.
    pub fn sent(self) -> Option<Self> {
        (self.phase == Phase::Fired).then_some(Self {
            phase: Phase::Firing,
            not_before: None,
            failures: 0,
            last_error: None,
            ..self
        })
    }

    pub fn failed(self, error: String, now: Timestamp) -> Self {
        let pause = SignedDuration::from_secs((1 << self.failures.min(6)).min(60));
        Self {
            not_before: Some(now + pause),
            failures: self.failures.saturating_add(1),
            last_error: Some(error),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::constant(1_900_000_000, 0);

    fn pending() -> Episode {
        let name: Name = "x".parse().unwrap();
        let about = FiringAlert {
            alert: AlertCondition::TargetDown,
            tenant: name.clone(),
            target: (&name).into(),
            since: START,
            text: "first".to_owned(),
        };
        Episode { name, tenant_id: 1, about, phase: Phase::Pending, not_before: None, failures: 0, last_error: None }
    }

    fn after(episode: Episode, finding: Finding, seconds: i64) -> Option<Episode> {
        episode.after(finding, 300, START + SignedDuration::from_secs(seconds))
    }

    #[test]
    fn a_condition_that_does_not_last_gives_no_notice() {
        let waiting = after(pending(), Finding::Holds("later".to_owned()), 299).unwrap();
        assert_eq!(waiting, pending());
        assert_eq!(after(waiting.clone(), Finding::Unknown, 301), Some(pending()));
        assert_eq!(after(waiting, Finding::Over, 301), None);
    }

    #[test]
    fn the_notice_that_it_fired_goes_first_and_keeps_its_id_even_if_the_condition_ends() {
        let fired = after(pending(), Finding::Holds("later".to_owned()), 300).unwrap();
        let (id, notice) = fired.notice().unwrap();
        assert_eq!((notice.state, &*notice.about.text), (AlertState::Firing, "later"));
        let unsent = after(fired.failed("refused".to_owned(), START), Finding::Over, 400).unwrap();
        assert_eq!(unsent.notice().unwrap().0, id);

        let firing = after(unsent.sent().unwrap(), Finding::Unknown, 500).unwrap();
        assert!(firing.notice().is_none());
        let ended = after(firing, Finding::Over, 600).unwrap();
        let (other_id, notice) = ended.notice().unwrap();
        assert!(notice.state == AlertState::Resolved && other_id != id);
        assert_eq!(ended.sent(), None);
    }
}
