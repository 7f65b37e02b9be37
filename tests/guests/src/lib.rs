//! Guest modules made from random bytes, and what must hold for each of them. The property tests draw the bytes from
//! a seed, and the fuzzers in `fuzz/` search for them.

mod calls;
mod smith;

use bucketsieve::test_support::{
    Event, FaultKind, Filter, FilterVerdict, Limits, LoadError, Report, TestSandbox, Verdict,
};

pub use self::{
    calls::Caller,
    smith::{generate, text_of},
};

/// The most of a guest's memory that host calls may read or write for one unit of fuel.
const OPENED_BYTES_PER_FUEL: u64 = 1;
/// A run may have one `fail` and one refused `set`, which read only the start of their texts and do not pay for it.
const UNPAID_BYTES: u64 = 20_000;

/// Small, so that every limit is met often and every run is short.
fn limits() -> Limits {
    Limits {
        fuel: 1_000_000,
        configure_fuel: 200_000,
        memory_bytes: 8 << 16,
        output_bytes: 4096,
        log_bytes: 512,
        ..Limits::default()
    }
}

/// Events with different lengths, and with different times.
fn event(number: u8) -> Event {
    let second = number % 60;
    let key = "k".repeat(number.into());
    let s3 = format!(r#"{{"bucket":{{"name":"b"}},"object":{{"key":"{key}"}}}}"#);
    let record =
        format!(r#"{{"eventName":"s3:ObjectCreated:Put","eventTime":"2026-01-01T00:00:{second:02}Z","s3":{s3}}}"#);
    Event::from_record(&record).expect("a valid record")
}

/// Runs the events on one instance with resets, and each on a fresh one. Panics unless the two agree on everything,
/// keep the limits and never blame the host.
pub fn check_pristine(sandbox: &TestSandbox, filter: &Filter, events: &[u8]) -> Vec<Report> {
    let check = |number: &u8| {
        let event = event(*number);
        let is_set_up = sandbox.has_snapshot(filter);
        let opened_before = TestSandbox::opened_bytes();
        let reset = sandbox.run(filter, &event).expect("nothing that a guest does is the host's fault");
        // Only an event's fuel is reported, so the run must not have included a set-up.
        assert!(
            !is_set_up
                || TestSandbox::opened_bytes() - opened_before <= OPENED_BYTES_PER_FUEL * reset.fuel + UNPAID_BYTES,
            "host calls did work that no fuel paid for: {reset:?}"
        );
        let fresh = sandbox.run_fresh(filter, &event).expect("nothing that a guest does is the host's fault");
        assert_eq!(reset, fresh, "a reset instance and a fresh one differ");
        check_limits(&reset);
        // Otherwise the two would agree only because both were fresh.
        assert!(sandbox.has_snapshot(filter) || reset.verdict.is_err(), "no snapshot was kept for the next event");
        let has_grown = sandbox.snapshot_bytes(filter).is_none_or(|bytes| reset.memory > bytes);
        assert!(sandbox.has_instance(filter) || has_grown, "an instance was not kept for the next event");
        reset
    };
    events.iter().map(check).collect()
}

/// Panics unless `wasm` is either refused with a reason, or runs as [`check_pristine`] demands.
pub fn check_admission(sandbox: &TestSandbox, wasm: &[u8], events: &[u8]) -> Option<Vec<Report>> {
    match sandbox.load(wasm) {
        Ok(module) => Some(check_pristine(sandbox, &TestSandbox::filter(module, "{}", &limits()), events)),
        Err(LoadError::Refused(reason)) => {
            assert!(!reason.is_empty());
            None
        }
        Err(LoadError::Host(fault)) => panic!("an admitted module does not load: {fault}"),
    }
}

fn check_limits(report: &Report) {
    let limits = limits();
    let is_plain = |text: &str| !text.contains(char::is_control);
    assert!(report.fuel <= limits.fuel && report.memory <= limits.memory_bytes);
    // Beside the budget there is the line that says that the log was cut.
    let logged: usize = report.logs.iter().map(|line| line.message.len()).sum();
    assert!(logged as u64 <= limits.log_bytes + 100 && report.logs.iter().all(|line| is_plain(&line.message)));
    let attributes = &report.attributes;
    let on_the_wire = attributes
        .headers
        .keys()
        .chain(attributes.headers.values())
        .chain(&attributes.route)
        .chain(&attributes.content_type);
    assert!(on_the_wire.map(String::as_str).all(is_plain));
    match &report.verdict {
        Ok(verdict) => assert!(verdict.bytes().len() as u64 <= limits.output_bytes),
        Err(fault) => assert!(is_plain(&fault.message) && (1..2000).contains(&fault.message.len())),
    }
    // The host parses what is rewritten, and must get the same event from its own output.
    if let Ok(Verdict::Rewrite(bytes)) = &report.verdict
        && let Ok(event) = Event::from_envelope(bytes)
    {
        assert_eq!(
            Event::from_envelope(event.envelope()).expect("an envelope that the host made").path(),
            event.path()
        );
    }
}

/// How a run ended, for counting.
pub fn ending(report: &Report) -> Result<FilterVerdict, FaultKind> {
    report.verdict.as_ref().map(Verdict::name).map_err(|fault| fault.kind)
}

/// The WAT of an import, named `$NAME`.
fn import((module, name, signature): (&str, &str, &str)) -> String {
    let types = |codes: &str| codes.chars().map(|code| if code == 'I' { " i64" } else { " i32" }).collect::<String>();
    let (params, results) = signature.split_once(':').unwrap_or_default();
    format!(r#"(import "{module}" "{name}" (func ${name} (param{}) (result{})))"#, types(params), types(results))
}
