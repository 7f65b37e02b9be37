use bucketsieve_sdk::{
    Verdict, json,
    log::Level,
    serde_json::Value,
    testing::{EventBuilder, Filter, Outcome},
};

use super::{configure, jq};

fn run_with(params: Value) -> Outcome {
    Filter::configured(jq, configure, params).unwrap().run(EventBuilder::new("docs", "a b+é.txt").size(5_000_000_000))
}

fn run(program: &str) -> Outcome {
    run_with(json!({ "program": program }))
}

#[test]
fn no_output_drops() {
    for program in ["empty", "select(.Key == \"other\")", "halt"] {
        assert_eq!(run(program).verdict, Ok(Verdict::Drop), "{program}");
    }
}

#[test]
fn a_result_is_emitted_as_json() {
    for (program, expected) in [
        (".Records[0].s3.object | {size, key: (.key | decode_key)}", r#"{"size":5000000000,"key":"a b+é.txt"}"#),
        (".Key", r#""docs/a b+é.txt""#),
        ("0", "0"),
        ("[nan, 4 / 2, 1.50, -infinite]", "[null,2,1.5,-1.7976931348623157e+308]"),
        ("100000000000000000001", "100000000000000000001"),
        ("env", "{}"),
    ] {
        assert_eq!(run(program).verdict, Ok(Verdict::Emit(expected.into())), "{program}");
    }
}

#[test]
fn every_kind_of_value_passes_through_unchanged() {
    let event = r#"{"z":[null,true,-3,18446744073709551615,0.30000000000000004,"a\"\né"],"a":{},"\\":[]}"#;
    assert_eq!(Filter::configured(jq, configure, json!({"program": "."})).unwrap().run(event).text(), event);
}

#[test]
fn the_program_gets_the_other_params() {
    assert_eq!(run_with(json!({"program": "$params", "mode": "emit", "min": [1.5]})).json(), json!({"min": [1.5]}));
}

#[test]
fn errors_and_second_outputs_fail_the_event() {
    for (program, expected) in [
        ("error(\"no good\")", "no good"),
        (".Key + 1", "cannot calculate"),
        ("1, 2", "more than one output"),
        ("true, error(\"late\")", "late"),
        ("halt_error", "code 5"),
        ("{([]): 1}", "key must be a string"),
    ] {
        let error = run(program).verdict.unwrap_err();
        assert!(error.contains(expected), "{program}: {error}");
    }
}

#[test]
fn debug_goes_to_the_log() {
    assert_eq!(run("[1] | debug").logs, [(Level::Debug, "[1]".into())]);
}

#[test]
fn a_bad_program_is_refused_with_its_position() {
    for (program, expected) in [
        (".a |\n \"é\" + )", "at line 2, column 8"),
        (".a |", "expected term at line 1, column 5"),
        (".a | nope(1)", "undefined filter `nope` at line 1, column 6"),
        ("$x", "undefined variable `$x` at line 1, column 1"),
        ("include \"other\"; .", "modules cannot be loaded at line 1, column 10"),
    ] {
        let error = Filter::configured(jq, configure, json!({ "program": program })).err().unwrap();
        assert!(error.starts_with("params.program: ") && error.ends_with(expected), "{program}: {error}");
    }
}
