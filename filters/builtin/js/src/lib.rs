//! `builtin:js`: calls a script's `filter(event, params)` in QuickJS.

mod exception;
mod globals;
#[cfg(test)]
mod tests;

use bucketsieve_sdk::{
    Event, Result, Verdict,
    serde_json::{self, Map},
};
use rquickjs::{Context, Ctx, Function, Persistent, Runtime, Value, context::EvalOptions};
use scripting::Mode;
use serde::Deserialize;

use crate::{exception::Explain, globals::Random};

/// Memory is restored after each event, so only a script that allocates this much gains by
/// collecting cycles.
const GC_THRESHOLD: usize = 2 << 20;

#[derive(Deserialize)]
struct Params {
    script: String,
    #[serde(default)]
    mode: Mode,
    /// The script's own params.
    #[serde(flatten)]
    rest: Map<String, serde_json::Value>,
}

struct Script {
    // These two must be dropped before their context.
    filter: Persistent<Function<'static>>,
    params: Persistent<Value<'static>>,
    context: Context,
    random: Random,
    mode: Mode,
}

fn configure(params: Params) -> Result<Script> {
    let runtime = Runtime::new()?;
    runtime.set_gc_threshold(GC_THRESHOLD);
    #[cfg(target_arch = "wasm32")]
    runtime.set_max_stack_size(usable_stack());
    let context = Context::full(&runtime)?;
    let random = Random::default();
    let (filter, own_params) = context.with(|ctx| -> Result<_> {
        globals::install(&ctx, random.clone()).explain(&ctx)?;
        let filter = load(&ctx, params.script).map_err(|error| format!("params.script: {error}"))?;
        let own_params = ctx.json_parse(serde_json::to_string(&params.rest)?).explain(&ctx)?;
        Ok((Persistent::save(&ctx, filter), Persistent::save(&ctx, own_params)))
    })?;
    Ok(Script { filter, params: own_params, context, random, mode: params.mode })
}

fn load<'js>(ctx: &Ctx<'js>, script: String) -> Result<Function<'js>, String> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(exception::FILE.into());
    ctx.eval_with_options::<Value, _>(script, options).explain(ctx)?;
    // Evaluated, since `const filter` makes no property on the global object.
    let filter: Option<Function> = ctx.eval("typeof filter === 'function' ? filter : null").explain(ctx)?;
    filter.ok_or_else(|| "must define `function filter(event, params)`".into())
}

fn js(event: &Event, script: &Script) -> Result<Verdict> {
    script.random.restart();
    script.context.with(|ctx| {
        let filter = script.filter.clone().restore(&ctx)?;
        let params = script.params.clone().restore(&ctx)?;
        let envelope = ctx.json_parse(event.json()).explain(&ctx)?;
        let result: Value = filter.call((envelope, params)).explain(&ctx)?;
        if result.is_undefined() {
            return Ok(Verdict::Drop);
        }
        // As JSON a promise is `{}`, which would be delivered whatever it resolves to.
        if result.is_promise() {
            return Err("`filter` returned a promise; it cannot be async".into());
        }
        let json = ctx.json_stringify(result).explain(&ctx)?.ok_or("`filter` returned a value that is not JSON")?;
        script.mode.verdict(json.to_string()?)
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
