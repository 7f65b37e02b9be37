//! The operator's filters on a tenant. They come first, cannot emit, and fail closed.
//!
//! They see what the tenant may not, so their logs and messages never reach the tenant.

use std::sync::Arc;

use super::{Failure, Passed};
use crate::{
    api::{FaultKind, ReasonCode},
    event::Event,
    sandbox::{Fault, Filter, HostFault, Runner, Verdict},
};

const EMITS: &str = "a filter of the operator may not `emit`; give a jq program or a script the `mode` `rewrite`";

#[derive(Default)]
pub struct OperatorFilters(pub Vec<(Arc<str>, Filter)>);

/// Why the tenant does not get an event.
pub enum Withheld {
    Dropped,
    /// The fault may quote the event, so only the operator may see its message.
    Failed(Fault),
}

impl Withheld {
    pub fn failure(&self) -> Failure {
        let reason = match self {
            Self::Dropped => "a filter of the operator dropped it".to_owned(),
            Self::Failed(Fault { kind, message }) => {
                let cause = match kind {
                    _ if message == EMITS => "it emitted a message, where it may only keep, drop or rewrite",
                    FaultKind::Fail => "it reported an error",
                    FaultKind::Fuel => "it ran out of fuel",
                    FaultKind::Memory => "it ran out of memory",
                    FaultKind::Stack => "its stack overflowed",
                    FaultKind::Output => "its output was too large",
                    FaultKind::Trap => "it crashed",
                    FaultKind::Abi => "its result was not valid",
                };
                format!("a filter of the operator failed on it ({kind}): {cause}")
            }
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
                Ok(Verdict::Emit(_)) => Err(Fault::new(FaultKind::Abi, EMITS)),
                verdict => verdict.and_then(|verdict| passed.apply(&verdict, report.attributes, false)),
            };
            if let Err(fault) = applied {
                tracing::debug!(%module, %fault, "a filter of the operator failed");
                return Ok(Err(Withheld::Failed(fault)));
            }
        }
        passed.after_operator = passed.rewritten.take();
        Ok(Ok(()))
    }
}
