//! The operator's filters on a tenant. They come first, cannot emit, and fail closed.
//!
//! They see what the tenant may not, so their logs and messages never reach it.

use std::sync::Arc;

use super::{Failure, Passed};
use crate::{
    api::{FaultKind, ReasonCode},
    event::Event,
    sandbox::{Fault, Filter, HostFault, Runner, Verdict},
};

#[derive(Default)]
pub struct OperatorFilters(pub Vec<(Arc<str>, Filter)>);

/// Why the tenant does not get an event.
pub enum Withheld {
    Dropped,
    Failed(FaultKind),
}

impl Withheld {
    pub fn failure(&self) -> Failure {
        let reason = match self {
            Self::Dropped => "a filter of the operator dropped it".to_owned(),
            Self::Failed(kind) => format!("a filter of the operator failed on it ({kind})"),
        };
        Failure { code: ReasonCode::OperatorFilter, reason }
    }
}

impl OperatorFilters {
    /// Takes the filters' verdicts into `passed`, which must be new.
    pub fn run(&self, runner: &Runner, event: &Event, passed: &mut Passed) -> Result<Result<(), Withheld>, HostFault> {
        for (module, filter) in &self.0 {
            let report = runner.run(filter, passed.current(event))?;
            let applied = match report.verdict {
                Ok(Verdict::Drop) => return Ok(Err(Withheld::Dropped)),
                Ok(Verdict::Emit(_)) => Err(Fault::new(FaultKind::Abi, "a tenant's filter may not `emit`")),
                verdict => verdict.and_then(|verdict| passed.apply(&verdict, report.attributes, false)),
            };
            if let Err(fault) = applied {
                tracing::debug!(%module, %fault, "a filter of the operator failed");
                return Ok(Err(Withheld::Failed(fault.kind)));
            }
        }
        passed.after_operator = passed.rewritten.take();
        Ok(Ok(()))
    }
}
