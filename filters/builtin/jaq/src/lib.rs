//! `builtin:jaq`: runs a program, compiled once by jaq, on each envelope.

mod compile;
mod input;
mod output;
#[cfg(test)]
mod tests;

use std::mem::ManuallyDrop;

use bucketsieve_sdk::{Event, Result, Verdict};
use jaq_core::{Ctx, Exn, Vars, data::JustLut};
use jaq_json::Val;
use scripting::Params;

use crate::output::Strict;

type Data = JustLut<Val>;

struct Program {
    filter: jaq_core::Filter<Data>,
    params: Val,
}

fn configure(mut params: Params) -> Result<Program> {
    let filter =
        compile::compile(&params.take_source("program")?).map_err(|error| format!("params.program: {error}"))?;
    Ok(Program { filter, params: input::parse(params.into_json().leak())? })
}

fn jq(event: &Event, program: &Program) -> Result<Verdict> {
    // Neither the text nor its tree is freed: the host's reset does that for no fuel.
    let input = ManuallyDrop::new(input::parse(event.json().to_owned().leak())?);
    let context = Ctx::<Data>::new(&program.filter.lut, Vars::new([program.params.clone()]));
    let mut outputs = program.filter.id.run((context, Val::clone(&input)));
    let mut next = || outputs.next().map_or(Ok(None), |output| output.map(Some).or_else(stopped));
    let Some(output) = next()? else {
        return Ok(Verdict::Drop);
    };
    // An event yields one message, and picking one output would lose the others unseen.
    if next()?.is_some() {
        return Err("the program gave more than one output; collect them with [...] or use first(...)".into());
    }
    Verdict::emit(&Strict(&output))
}

bucketsieve_sdk::export!(jq, configure = configure, heap = 48 * 1024);

/// A plain `halt` only ends the outputs. Anything else is a failure.
fn stopped(exception: Exn<Val>) -> Result<Option<Val>> {
    match exception.get_err().map_err(Exn::get_halt) {
        Ok(error) => Err(output::raw(&error.into_val()).into()),
        Err(Ok(0)) => Ok(None),
        Err(Ok(code)) => Err(format!("the program halted with code {code}").into()),
        Err(Err(_)) => Err("the program ended with an exception that nothing caught".into()),
    }
}
