//! Compiles a program against jq's standard library, and says where it is wrong.

use bucketsieve_sdk::{key, log};
use jaq_core::{
    Compiler, Error, Filter, RunPtr,
    load::{self, Arena, File, Loader},
    native::{self, Fun, bome, v},
};
use jaq_json::Val;

use crate::{Data, output};

/// A piece of the program, and what is wrong there.
type Fault<'a> = (&'a str, String);

pub fn compile(program: &str) -> Result<Filter<Data>, String> {
    let arena = Arena::default();
    let loader = Loader::new(jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()));
    let modules = loader
        .load(&arena, File { code: program, path: () })
        .map_err(|errors| describe(program, errors.into_iter().find_map(|(_, error)| syntax_fault(error))))?;
    Compiler::default().with_funs(functions()).with_global_vars(["$params"]).compile(modules).map_err(|errors| {
        let first = errors.into_iter().flat_map(|(_, errors)| errors).next();
        describe(program, first.map(|(name, kind)| (name, format!("undefined {} `{name}`", kind.as_str()))))
    })
}

/// The standard functions, with those that need an operating system replaced.
fn functions() -> impl Iterator<Item = Fun<Data>> {
    let own: [native::Filter<RunPtr<Data>>; 5] = [
        ("now", v(0), |_| bome(Ok(scripting::now().as_secs_f64().into()))),
        ("env", v(0), |_| bome(Ok(Val::obj(Default::default())))),
        ("debug_empty", v(0), |(_, value)| {
            log::debug(value);
            Box::new(std::iter::empty())
        }),
        ("stderr_empty", v(0), |(_, value)| {
            log::error(output::raw(&value));
            Box::new(std::iter::empty())
        }),
        // `@urid` would leave the `+` that stands for a space.
        ("decode_key", v(0), |(_, value)| match value {
            Val::TStr(_) => bome(Ok(key::decode(&output::raw(&value)).into_owned().into())),
            other => bome(Err(Error::typ(other, "string"))),
        }),
    ];
    let replaced = own.each_ref().map(|(name, ..)| *name);
    let standard = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    standard.filter(move |(name, ..)| !replaced.contains(name)).chain(own.map(native::run::<Data>))
}

fn syntax_fault(error: load::Error<&str>) -> Option<Fault<'_>> {
    let expected = |what: &str| format!("syntax error: expected {what}");
    match error {
        load::Error::Io(errors) => errors.first().map(|(name, _)| (*name, "modules cannot be loaded".into())),
        load::Error::Lex(errors) => errors.first().map(|(what, at)| (*at, expected(what.as_str()))),
        load::Error::Parse(errors) => errors.first().map(|(what, at)| (*at, expected(what.as_str()))),
    }
}

fn describe(program: &str, fault: Option<Fault>) -> String {
    let Some((piece, reason)) = fault else {
        return "does not compile".into();
    };
    // jaq points into the source. At the end of input it gives an empty string from elsewhere.
    let offset = piece.as_ptr().addr().wrapping_sub(program.as_ptr().addr());
    let before = program.get(..offset).unwrap_or(program);
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|&char| char != '\n').count() + 1;
    format!("{reason} at line {line}, column {column}")
}
