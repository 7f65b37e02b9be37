//! What a script finds besides standard JavaScript: `console`, `decodeKey`, some web APIs, and a clock and random
//! numbers that follow from the event.

use std::{cell::Cell, rc::Rc};

use bucketsieve_sdk::{
    key,
    log::{self, Level},
};
use rquickjs::{Coerced, Ctx, Function, Object, Value, function::Rest};

use crate::natives;

/// Each is a function that takes [`natives::object`] and returns globals by name.
const WEB_APIS: [&str; 4] = [
    include_str!("web/bytes.js"),
    include_str!("web/clone.js"),
    include_str!("web/locale.js"),
    include_str!("web/url.js"),
];

/// The state of `Math.random`. QuickJS's own is part of the snapshot, so every event would draw the
/// same numbers from it.
#[derive(Clone, Default)]
pub struct Random(Rc<Cell<Option<u64>>>);

impl Random {
    /// Makes the next draw take its seed from the current event.
    pub fn restart(&self) {
        self.0.set(None);
    }

    fn draw(&self) -> f64 {
        let mut generator = fastrand::Rng::with_seed(self.0.get().unwrap_or_else(scripting::seed));
        let number = generator.f64();
        self.0.set(Some(generator.get_seed()));
        number
    }
}

pub fn install(ctx: &Ctx, random: Random) -> rquickjs::Result<()> {
    let console = Object::new(ctx.clone())?;
    for (name, level) in [
        ("debug", Level::Debug),
        ("log", Level::Info),
        ("info", Level::Info),
        ("warn", Level::Warn),
        ("error", Level::Error),
    ] {
        let write = move |values: Rest<Value>| log::write(level, values.iter().map(show).collect::<Vec<_>>().join(" "));
        console.set(name, Function::new(ctx.clone(), write)?)?;
    }
    let globals = ctx.globals();
    globals.set("console", console)?;
    globals.set("decodeKey", Function::new(ctx.clone(), |encoded: String| key::decode(&encoded).into_owned())?)?;
    let natives = natives::object(ctx)?;
    for source in WEB_APIS {
        let defined: Object = ctx.eval::<Function, _>(source)?.call((natives.clone(),))?;
        for global in defined.props::<String, Value>() {
            let (name, value) = global?;
            globals.set(name, value)?;
        }
    }
    globals.get::<_, Object>("Math")?.set("random", Function::new(ctx.clone(), move || random.draw())?)
}

/// A value for people to read: data as JSON, anything else as `String(value)`. Never throws.
pub fn show(value: &Value) -> String {
    let ctx = value.ctx();
    let forget = |_| drop(ctx.catch());
    if value.is_object()
        && !value.is_error()
        && let Ok(Some(json)) = ctx.json_stringify(value).map_err(forget)
        && let Ok(json) = json.to_string()
    {
        return json;
    }
    as_text(value)
}

/// `String(value)`, except that it never throws.
pub fn as_text(value: &Value) -> String {
    let text = value.get::<Coerced<String>>().map_err(|_| drop(value.ctx().catch()));
    text.map_or_else(|()| format!("[{}]", value.type_name()), |text| text.0)
}

/// QuickJS's clock, which would otherwise be an import that the host refuses.
#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code, reason = "the C code links to it by name")]
#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    scripting::now().as_micros() as f64
}
