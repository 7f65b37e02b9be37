//! A rule's filters, run one after the other, and what `on_error` makes of a failure.

use std::sync::Arc;

use bytes::Bytes;

use super::{OperatorFilters, Withheld};
use crate::{
    api::{FaultKind, FilterRun, OnError, ReasonCode},
    budget::thread_time,
    event::{Attributes, Event},
    redactor::Redactor,
    sandbox::{Fault, Filter, HostFault, Runner, Verdict},
};

pub struct Chain {
    pub operator_filters: OperatorFilters,
    /// Each with its module as the rule names it.
    pub filters: Vec<(Arc<str>, Filter)>,
    pub on_error: OnError,
}

/// Why an event is not delivered.
#[derive(Debug)]
pub struct Failure {
    pub code: ReasonCode,
    pub reason: String,
}

pub enum Filtered {
    Passed(Box<Passed>),
    Dropped(Failure),
    Failed(Failure),
}

/// What the filters so far have made of the event.
#[derive(Default)]
pub struct Passed {
    /// The event as the operator's filters left it, if they changed it. The tenant gets nothing of the original.
    pub after_operator: Option<Event>,
    pub rewritten: Option<Event>,
    pub emitted: Option<Bytes>,
    pub attributes: Attributes,
}

impl Filtered {
    pub fn untouched() -> Self {
        Self::Passed(Box::default())
    }
}

impl Passed {
    pub fn current<'a>(&'a self, accepted: &'a Event) -> &'a Event {
        self.rewritten.as_ref().or(self.after_operator.as_ref()).unwrap_or(accepted)
    }

    /// Takes in a filter's verdict, or changes nothing if the verdict is not valid.
    pub(super) fn apply(&mut self, verdict: &Verdict, attributes: Attributes, is_last: bool) -> Result<(), Fault> {
        let broken = |message: String| Fault::new(FaultKind::Abi, message);
        let mut rewritten = None;
        let mut emitted = None;
        match verdict {
            Verdict::Keep | Verdict::Drop => {}
            Verdict::Emit(bytes) if is_last => emitted = Some(bytes.clone()),
            Verdict::Emit(_) => return Err(broken("only a rule's last filter may `emit`; use `rewrite`".to_owned())),
            Verdict::Rewrite(bytes) => {
                let event = Event::from_envelope(bytes);
                rewritten = Some(
                    event.map_err(|error| broken(format!("`rewrite` needs an envelope with one record: {error}")))?,
                );
            }
        }
        self.attributes.extend(attributes).map_err(broken)?;
        self.rewritten = rewritten.or(self.rewritten.take());
        self.emitted = emitted;
        Ok(())
    }
}

impl Chain {
    pub fn redactors(&self) -> impl Iterator<Item = &Arc<Redactor>> {
        self.filters.iter().filter_map(|(_, filter)| filter.redactor())
    }

    /// `text` without the secrets of its filters.
    pub fn blank(&self, text: String) -> String {
        self.redactors().fold(text, |text, redactor| redactor.blank(&text))
    }

    pub fn run(&self, runner: &Runner, event: &Event) -> Result<(Vec<FilterRun>, Filtered), HostFault> {
        let mut passed = Box::<Passed>::default();
        match self.operator_filters.run(runner, event, &mut passed)? {
            Ok(()) => {}
            Err(why @ Withheld::Dropped) => return Ok((Vec::new(), Filtered::Dropped(why.failure()))),
            Err(why @ Withheld::Failed(_)) => return Ok((Vec::new(), Filtered::Failed(why.failure()))),
        }
        let of_operator = passed.attributes.clone();
        let mut runs = Vec::with_capacity(self.filters.len());
        for (number, (module, filter)) in (1..).zip(&self.filters) {
            let started = thread_time();
            let mut report = runner.run(filter, passed.current(event))?;
            let time = thread_time().saturating_sub(started);
            // An earlier filter may have written its secrets into the event.
            for (_, earlier) in &self.filters[..number - 1] {
                report = earlier.blanked(report);
            }
            let is_last = number == self.filters.len();
            let verdict = report.verdict.and_then(|verdict| {
                let applied = passed.apply(&verdict, report.attributes, is_last);
                applied.map(|()| verdict).map_err(|fault| Fault { message: self.blank(fault.message), ..fault })
            });
            runs.push(FilterRun {
                module: Arc::clone(module),
                verdict: verdict.as_ref().map_or_else(Fault::verdict_name, Verdict::name),
                error: verdict.as_ref().err().map(ToString::to_string),
                fuel: report.fuel,
                memory: report.memory,
                time,
                output: verdict.as_ref().map_or(0, |verdict| verdict.bytes().len()),
                logs: report.logs,
                is_empty_result: report.is_empty_result,
            });
            let failure = |fault: Fault| Failure {
                code: ReasonCode::Fault(fault.kind),
                reason: format!("filter `{module}`: {fault}"),
            };
            let end = match (verdict, self.on_error) {
                (Ok(Verdict::Drop), _) => Filtered::Dropped(Failure {
                    code: ReasonCode::Filter,
                    reason: format!("filter `{module}` dropped it"),
                }),
                (Ok(_), _) | (Err(_), OnError::Keep) => continue,
                (Err(fault), OnError::Drop) => Filtered::Dropped(failure(fault)),
                (Err(fault), OnError::DeadLetter) => Filtered::Failed(failure(fault)),
            };
            return Ok((runs, end));
        }
        // A shared target may trust the attributes that the operator's filters set, so those win over the tenant's.
        // This adds no header, so the limit on their number still holds.
        passed.attributes.extend(of_operator).map_err(HostFault)?;
        Ok((runs, Filtered::Passed(passed)))
    }
}
