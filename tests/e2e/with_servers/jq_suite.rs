//! `builtin:jq` against the test files in jq's own archive, in the production sandbox.

use std::{path::Path, process::Command};

use bucketsieve::test_support::{Event, Limits, Module, TestSandbox, Verdict};
use bucketsieve_tests::{events, repository};
use serde_json::json;

const FILES: [&str; 7] = ["base64", "jq", "man", "manonig", "onig", "optional", "uri"];

/// The cases that cannot pass here: the reason, the file and the lines.
const EXCEPTIONS: &[(&str, &str, &[usize])] = &[
    ("it needs a module file", "jq", &[1900, 1904, 1908, 1912, 1917, 1921, 1925, 1929, 1969, 1973, 1977, 1993]),
    ("it needs an environment variable", "man", &[686, 690]),
    (
        "it nests a value or a path 10,000 deep",
        "jq",
        &[2558, 2563, 2568, 2573, 2581, 2589, 2607, 2621, 2625, 2629, 2633],
    ),
];

/// A program, and the lines after it. Those are an input and the outputs, or else the error that it must not compile with.
struct Case<'a> {
    line: usize,
    must_fail: Option<&'a str>,
    program: &'a str,
    rest: Vec<&'a str>,
}

fn cases(text: &str) -> Vec<Case<'_>> {
    let lines: Vec<_> = (1..).zip(text.lines()).collect();
    let is_gap = |(_, line): &(usize, &str)| line.trim().is_empty() || line.trim_start().starts_with('#');
    let mut all = Vec::new();
    for group in lines.split(is_gap).filter(|group| group.len() > 1) {
        let must_fail = Some(group[0].1).filter(|first| first.starts_with("%%FAIL"));
        let group = &group[usize::from(must_fail.is_some())..];
        all.push(Case {
            line: group[0].0,
            must_fail,
            program: group[0].1,
            rest: group[1..].iter().map(|(_, line)| *line).collect(),
        });
    }
    all
}

/// What is wrong, if anything.
fn check(sandbox: &TestSandbox, jq: &Module, event: &Event, case: &Case<'_>) -> Option<String> {
    // As in jq's own runner, an error after the expected outputs is no failure.
    let comparing = format!(
        "[$params.lines[0] | fromjson | try ({}\n) catch empty] | . == ($params.lines[1:] | map(fromjson)) or error(tojson)",
        case.program
    );
    let params =
        json!({"program": if case.must_fail.is_some() { case.program } else { &comparing }, "lines": case.rest});
    // A few cases loop tens of thousands of times.
    let limits = Limits { fuel: 5_000_000_000, ..Limits::default() };
    let filter = TestSandbox::filter(jq.clone(), params.to_string(), &limits);
    let verdict = sandbox.run_fresh(&filter, event).unwrap().verdict.map_err(|fault| fault.message);
    let passes = match (case.must_fail, &verdict) {
        (None, verdict) => *verdict == Ok(Verdict::Keep),
        (Some("%%FAIL"), Err(message)) => {
            let expected =
                case.rest[0].trim_start_matches("jq: error: ").trim_end_matches(':').replace(" <top-level>,", "");
            message.contains(&expected)
        }
        (Some(_), verdict) => verdict.as_ref().is_err_and(|message| message.starts_with("in set-up")),
    };
    (!passes).then(|| format!("{} gives {verdict:?}", case.program))
}

#[test]
fn it_passes_all_but_the_listed_cases() {
    let fetched = Command::new(repository().join("scripts/jq-source")).output().unwrap();
    assert!(fetched.status.success(), "{}", String::from_utf8_lossy(&fetched.stderr));
    let tests = Path::new(str::from_utf8(&fetched.stdout).unwrap().trim()).join("tests");
    let sandbox = TestSandbox::new(|_| {}).unwrap();
    let jq = sandbox.builtin("jq").unwrap();
    let event = Event::from_envelope(&events::minio("a", 1).into()).unwrap();

    let mut count = 0;
    let mut surprises = Vec::new();
    for file in FILES {
        let text = std::fs::read_to_string(tests.join(format!("{file}.test"))).unwrap();
        for case in cases(&text) {
            count += 1;
            let is_excepted = EXCEPTIONS.iter().any(|(_, name, lines)| *name == file && lines.contains(&case.line));
            match (check(&sandbox, &jq, &event, &case), is_excepted) {
                (Some(failure), false) => surprises.push(format!("{file}.test:{}: {failure:.400}", case.line)),
                (None, true) => surprises.push(format!("{file}.test:{}: passes, so it is no exception", case.line)),
                _ => {}
            }
        }
    }
    assert!(surprises.is_empty(), "of {count} cases:\n{}", surprises.join("\n"));
    assert!(count > 800);
}
