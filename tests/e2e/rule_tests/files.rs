//! Rule files, cases and event files as people, Windows and editors save them.

use bucketsieve_tests::{Server, Shell};

use super::signed_in;

const TOML: &str = r#"[targets.out]
kind = "webhook"
url = "http://127.0.0.1:1"

[rules.all]
bucket = "photos"
prefix = "café/"
target = "out"

[[rules.all.filters]]
module = "keep"
params.script = """
two
lines
"""
params.included = '${file:parts\text.txt}'

[modules]
keep = 'parts\keep.wasm'
"#;

const YAML: &str = r#"targets:
  out: {kind: webhook, url: "http://127.0.0.1:1"}
rules:
  all:
    bucket: photos
    prefix: café/
    target: out
    filters:
      - module: keep
        params:
          included: ${file:parts/text.txt}
          script: |
            two
            lines
modules:
  keep: parts/keep.wasm
"#;

const JSON: &str = r#"{"targets": {"out": {"kind": "webhook", "url": "http://127.0.0.1:1"}},
 "modules": {"keep": "parts/keep.wasm"},
 "rules": {"all": {"bucket": "photos", "prefix": "café/", "target": "out",
   "filters": [{"module": "keep", "params": {"script": "two\nlines\n", "included": "one\ntwo\n"}}]}}}
"#;

const CASES: &str = r#"[[cases]]
event = { event = "put", bucket = "photos", key = "café/a", time = 2030-01-02T03:04:05Z }
expect.all.json_includes.Records = [{ eventTime = "2030-01-02T03:04:05.000Z" }]

[[cases]]
file = "events.jsonl"
expect.all = "deliver"
"#;

const EVENTS: &str = r#"{"event": "put", "bucket": "photos", "key": "café/a"}

{"event": "put", "bucket": "photos", "key": "café/b"}
"#;

/// The same text, saved in other ways.
fn saved(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect();
    [text.into(), windows.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
}

fn write_parts(shell: &Shell, way: usize) {
    shell.write("parts/keep.wasm", bucketsieve_tests::guests::filter("(call $keep)"));
    shell.write("parts/text.txt", &saved("one\ntwo\n")[way]);
}

#[tokio::test]
async fn a_rule_file_means_the_same_however_it_is_saved() {
    let server = Server::start().await;
    let (_, shell) = signed_in(&server, "acme").await;
    write_parts(&shell, 0);
    shell.write("clean.json", JSON);
    shell.run("apply clean.json").await;
    for (name, text) in [
        ("rules.TOML", TOML),
        ("rules.yml", YAML),
        ("rules.json", JSON),
        ("rules.txt", TOML),
        ("rules", JSON),
        ("rules.conf", YAML),
    ] {
        for (way, bytes) in saved(&format!("\n\n{text}\n \n")).iter().enumerate() {
            write_parts(&shell, way);
            shell.write(name, bytes);
            assert_eq!(shell.run(&format!("apply {name}")).await, "nothing to change, 3 unchanged\n", "{name} {way}");
        }
    }
    let latin1: Vec<u8> = YAML.chars().map(|c| c as u8).collect();
    for (name, bytes, expected) in [
        ("a.yaml", latin1, "line 6 is not UTF-8"),
        ("a.yaml", YAML.replace("    target: out", "\ttarget: out").into(), "found a tab"),
        ("a.yaml", YAML.replace("rules:", "rule:").into(), "did you mean `rules`?"),
        ("a.yaml", YAML.replace("café/", "2026").into(), "rules.all.prefix"),
        ("a.yaml", YAML.replace("café/", "${caf é}").into(), "rules.all.prefix: write `${NAME}`"),
        ("a.yaml", YAML.replace("café/", "*.jpg").into(), "starts with `*` needs quotes"),
        ("a.json", JSON.replace("}}}\n", "},}}\n").into(), "trailing comma at line 4"),
        ("a.toml", TOML.replace("keep.wasm", "gone.wasm").into(), "modules.keep: cannot read"),
    ] {
        shell.write(name, bytes);
        shell.fails(&format!("apply {name}"), &[name, expected]).await;
    }
}

#[tokio::test]
async fn so_do_cases_and_their_events() {
    let shell = Shell::default();
    write_parts(&shell, 0);
    shell.write("rules.json", JSON);
    for (cases, events) in saved(CASES).iter().zip(saved(EVENTS)) {
        shell.write("cases.toml", cases);
        shell.write("events.jsonl", events);
        let report = shell.json("dry-run --offline rules.json --cases cases.toml").await;
        assert_eq!(
            (&report["passed"], &report["cases"][1]["results"][1]["event"]["key"]),
            (&2.into(), &"café/b".into())
        );
    }
}
