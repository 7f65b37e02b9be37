//! Runs a script's top level, and finds its filter.

use rquickjs::{Ctx, Function, Module, Value, context::EvalOptions};

use crate::exception::{Explain, FILE, Origin};

const NO_FILTER: &str = "must define `function filter(event, params)`, or export a function as `filter` or by default";

/// A text that seems to export something is tried as an ES module first, so that a large bundle is parsed only once.
pub fn filter_of<'js>(ctx: &Ctx<'js>, source: Vec<u8>, origin: Origin) -> Result<Function<'js>, String> {
    let is_export =
        |text: &[u8]| text.starts_with(b"export") && (text[6].is_ascii_whitespace() || b"{*".contains(&text[6]));
    // A bundle has its exports at the end.
    let seems_module = source.windows(7).rev().any(is_export);
    let as_module = seems_module.then(|| of_module(ctx, source.clone()).explain(ctx, origin));
    let filter = match as_module {
        Some(Ok(filter)) if filter.is_function() => Ok(filter),
        // In a classic script, `export` can stand only in a comment or a string.
        as_module => match (of_classic(ctx, source).explain(ctx, origin), as_module) {
            (Err(error), Some(as_module)) if error.starts_with("SyntaxError") => as_module,
            (classic, _) => classic,
        },
    };
    let with_advice = |error: String| match error.contains("could not load module") {
        true => format!("{error}; a script cannot import, so bundle what it needs, as `filter build` does"),
        false => error,
    };
    filter.map_err(with_advice)?.into_function().ok_or_else(|| NO_FILTER.to_owned())
}

fn of_classic<'js>(ctx: &Ctx<'js>, source: Vec<u8>) -> rquickjs::Result<Value<'js>> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(FILE.into());
    ctx.eval_with_options::<Value, _>(source, options)?;
    // Evaluated, since `const filter` makes no property on the global object.
    ctx.eval("typeof filter === 'function' ? filter : null")
}

fn of_module<'js>(ctx: &Ctx<'js>, source: Vec<u8>) -> rquickjs::Result<Value<'js>> {
    let (module, top_level) = Module::declare(ctx.clone(), FILE, source)?.eval()?;
    top_level.finish::<()>()?;
    let named: Value = module.get("filter")?;
    if named.is_function() { Ok(named) } else { module.get("default") }
}
