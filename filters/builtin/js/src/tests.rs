use bucketsieve_sdk::{
    Verdict, json,
    log::Level,
    serde_json::Value,
    testing::{EventBuilder, Filter, Outcome},
};

use super::{configure, js};

fn run_with(params: Value) -> Outcome {
    Filter::configured(js, configure, params).unwrap().run(EventBuilder::new("docs", "a b+é.txt").size(5))
}

fn script(body: &str) -> String {
    format!("function filter(event, params) {{\n{body}\n}}")
}

fn run(body: &str) -> Outcome {
    run_with(json!({"script": script(body)}))
}

#[test]
fn no_result_drops() {
    assert_eq!(run("").verdict, Ok(Verdict::Drop));
}

#[test]
fn a_result_is_emitted_as_json() {
    for (body, expected) in [
        (
            "const {size, key} = event.Records[0].s3.object; return {size, key: decodeKey(key)}",
            r#"{"size":5,"key":"a b+é.txt"}"#,
        ),
        ("return 0", "0"),
        ("return ''", r#""""#),
    ] {
        assert_eq!(run(body).verdict, Ok(Verdict::Emit(expected.into())), "{body}");
    }
}

#[test]
fn the_script_gets_the_other_params() {
    let outcome = run_with(json!({"script": "const filter = (_, params) => params", "mode": "emit", "min": [1.5]}));
    assert_eq!(outcome.json(), json!({"min": [1.5]}));
}

#[test]
fn a_script_may_be_an_es_module_and_async() {
    for script in [
        "export default () => 7",
        "with ({seven: 7}) var filter = () => seven // export it",
        "export function filter() { return 7 }",
        "const seven = await Promise.resolve(7); export default async () => await seven",
        "async function filter() { await null; return 7 }",
        "#!/usr/bin/env node\nvar exports = 7; function filter() { return exports }",
    ] {
        assert_eq!(run_with(json!({ "script": script })).text(), "7", "{script}");
    }
}

#[test]
fn the_console_goes_to_the_log() {
    let outcome = run("const loop = {}; loop.loop = loop; console.log('a', 1, {b: [2]}); console.warn(loop, Symbol())");
    assert_eq!(outcome.verdict, Ok(Verdict::Drop));
    assert_eq!(
        outcome.logs,
        [(Level::Info, r#"a 1 {"b":[2]}"#.into()), (Level::Warn, "[object Object] [symbol]".into())]
    );
}

#[test]
fn random_numbers_differ_and_stay_below_one() {
    let outcome = run(
        "const all = Array.from({length: 100}, Math.random); return new Set(all.filter(n => n >= 0 && n < 1)).size",
    );
    assert_eq!(outcome.text(), "100");
}

#[test]
fn faults_fail_the_event() {
    for (body, expected) in [
        ("throw new TypeError('no good')", "TypeError: no good at line 2, column"),
        ("throw {code: 7}", r#"uncaught {"code":7}"#),
        ("return filter()", "RangeError"),
        ("return Promise.reject(new Error('late'))", "Error: late at line 2"),
        ("return new Promise(() => {})", "never settles"),
        ("return filter", "not JSON"),
        ("event.self = event; return event", "circular"),
    ] {
        let error = run(body).verdict.unwrap_err();
        assert!(error.contains(expected), "{body}: {error}");
    }
}

#[test]
fn a_bad_script_is_refused_with_its_position() {
    for (params, expected) in [
        (json!({"script": script("  return 1 +* 2")}), "at line 2, column 13"),
        (json!({"script": "\nmissing()"}), "ReferenceError: missing is not defined at line 2"),
        (json!({"script": "var filter = 1"}), "must define `function filter"),
        (json!({"script": "export const other = 1"}), "must define `function filter"),
        (json!({"script": "export default () => 1 +* 2"}), "at line 1, column 25"),
        (json!({"script": "import z from 'zod'; export default z"}), "bundle"),
    ] {
        let error = Filter::configured(js, configure, &params).err().unwrap();
        assert!(error.contains(expected), "{params}: {error}");
    }
}
