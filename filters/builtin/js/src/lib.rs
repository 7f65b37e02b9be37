//! `builtin:js`, which also runs script modules: calls a script's `filter(event, params)` in QuickJS.

mod exception;
mod globals;
mod load;
mod natives;
#[cfg(test)]
mod tests;

use bucketsieve_sdk::{Event, Result, Verdict};
use rquickjs::{Context, Function, Persistent, Runtime, Value};
use scripting::Params;

use crate::{
    exception::{Explain, Origin},
    globals::Random,
};

/// Memory is restored after each event, so only a script that allocates this much gains by
/// collecting cycles.
const GC_THRESHOLD: usize = 2 << 20;

struct Script {
    // These two must be dropped before their context.
    filter: Persistent<Function<'static>>,
    params: Persistent<Value<'static>>,
    context: Context,
    random: Random,
    origin: Origin,
}

fn configure(mut params: Params) -> Result<Script> {
    let (origin, source) = match scripting::read_input() {
        none if none.is_empty() => (Origin::Params, params.take_source("script")?.into_bytes()),
        module => (Origin::Module, module),
    };
    let runtime = Runtime::new()?;
    runtime.set_gc_threshold(GC_THRESHOLD);
    #[cfg(target_arch = "wasm32")]
    runtime.set_max_stack_size(usable_stack());
    let context = Context::full(&runtime)?;
    let random = Random::default();
    let (filter, own_params) = context.with(|ctx| -> Result<_> {
        globals::install(&ctx, random.clone()).explain(&ctx, origin)?;
        let filter = load::filter_of(&ctx, source, origin).map_err(|error| match origin {
            Origin::Params => format!("params.script: {error}"),
            Origin::Module => error,
        })?;
        let own_params = ctx.json_parse(params.into_json()).explain(&ctx, origin)?;
        Ok((Persistent::save(&ctx, filter), Persistent::save(&ctx, own_params)))
    })?;
    // What set-up has left would otherwise bring the first collection forward for every event.
    runtime.set_gc_threshold(runtime.memory_usage().malloc_size as usize + GC_THRESHOLD);
    Ok(Script { filter, params: own_params, context, random, origin })
}

fn js(event: &Event, script: &Script) -> Result<Verdict> {
    script.random.restart();
    script.context.with(|ctx| {
        let origin = script.origin;
        let filter = script.filter.clone().restore(&ctx)?;
        let params = script.params.clone().restore(&ctx)?;
        let envelope = ctx.json_parse(event.json()).explain(&ctx, origin)?;
        let mut result: Value = filter.call((envelope, params)).explain(&ctx, origin)?;
        if let Some(promise) = result.as_promise() {
            result = promise.finish().explain(&ctx, origin)?;
        }
        if result.is_undefined() {
            return Ok(Verdict::Drop);
        }
        let json = ctx.json_stringify(result).explain(&ctx, origin)?;
        Ok(Verdict::Emit(json.ok_or("`filter` returned a value that is not JSON")?.to_string()?.into()))
    })
}

bucketsieve_sdk::export!(js, configure = configure, heap = 48 * 1024);

/// How deep QuickJS may go before it throws a `RangeError`.
///
/// The stack is linked first and grows towards address 0, so a local's address is the room that is
/// left. For the same reason, code that passes the margin traps instead of overwriting data.
#[cfg(target_arch = "wasm32")]
fn usable_stack() -> usize {
    const MARGIN: usize = 8 * 1024;
    let local = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr() - MARGIN
}
