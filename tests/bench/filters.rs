//! One filter on one event, reset included, beside the same work done natively and on a fresh instance.

use std::{
    hint::black_box,
    sync::Barrier,
    time::{Duration, Instant},
};

use bucketsieve::test_support::{self, Event, Limits, TestSandbox};
use bucketsieve_tests::{events, guests, repository};
use serde_json::{Value, json};
use wasmtime::{Config, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::report::{Report, head, median, spread};

const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(150);

const JQ: &str = ".Records[0].s3 | {bucket: .bucket.name, key: .object.key, size: .object.size}";
const JS: &str = "function filter(event) {
    const { bucket, object } = event.Records[0].s3;
    return { bucket: bucket.name, key: object.key, size: object.size };
}";

const NATIVE: &str = "native `serde_json::Value`";
const SCRIPT_MODULE: &str = "the same script as a module";
const RUST: &str = "Rust";
const RUST_ON_TWO: &str = "Rust, two threads";
const FRESH: &str = "Rust, two threads, a fresh pooled instance";
const FRESH_TUNED: &str = "the same, with the pool's memory kept resident";

struct Case<'a> {
    name: &'static str,
    threads: usize,
    /// The cells for module size, memory and fuel.
    cost: String,
    work: Box<dyn Fn() + Sync + 'a>,
}

fn native(event: &[u8]) -> Vec<u8> {
    let envelope: Value = serde_json::from_slice(event).unwrap();
    let s3 = &envelope["Records"][0]["s3"];
    serde_json::to_vec(
        &json!({"bucket": s3["bucket"]["name"], "key": s3["object"]["key"], "size": s3["object"]["size"]}),
    )
    .unwrap()
}

/// wasmtime's own way to a pristine instance. With `resident`, it clears memory in place instead of through the kernel.
fn pooled(resident: bool) -> TestSandbox {
    let mut pool = PoolingAllocationConfig::default();
    if resident {
        pool.linear_memory_keep_resident(2 << 20).table_keep_resident(512 << 10);
    }
    TestSandbox::new(|config: &mut Config| _ = config.allocation_strategy(InstanceAllocationStrategy::Pooling(pool)))
        .unwrap()
}

type Run = fn(&TestSandbox, &test_support::Filter, &Event) -> Result<test_support::Report, test_support::HostFault>;

/// `picks` says that the filter must give what [`native`] gives.
fn case<'a>(
    name: &'static str,
    (sandbox, run): (&'a TestSandbox, Run),
    (module, bytes): (test_support::Module, usize),
    params: Value,
    picks: bool,
    event: &'a Event,
) -> Case<'a> {
    let filter = TestSandbox::filter(module, params.to_string(), &Limits::default());
    let report = run(sandbox, &filter, event).unwrap();
    let verdict = report.verdict.unwrap();
    let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
    assert!(!picks || parse(verdict.bytes()) == parse(&native(event.envelope())), "{name} does other work");
    let cost = format!("{} | {} | {}", bytes.div_ceil(1000), report.memory >> 10, report.fuel);
    Case { name, threads: 1, cost, work: Box::new(move || drop(black_box(run(sandbox, &filter, event).unwrap()))) }
}

/// Microseconds for each event on each thread.
fn time(case: &Case<'_>) -> f64 {
    let together = Barrier::new(case.threads);
    let count = || {
        (case.work)();
        together.wait();
        let start = Instant::now();
        let mut runs = 0;
        while start.elapsed() < ROUND {
            (0..10).for_each(|_| (case.work)());
            runs += 10;
        }
        start.elapsed().as_secs_f64() * 1e6 / f64::from(runs)
    };
    let each: Vec<f64> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..case.threads).map(|_| scope.spawn(count)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    each.iter().sum::<f64>() / each.len() as f64
}

pub fn run(report: &mut Report) {
    let event = &Event::from_envelope(&events::minio("000000001.jpg", 1).into()).unwrap();
    let labs = [TestSandbox::new(|_| {}).unwrap(), pooled(false), pooled(true)];
    let reset = (&labs[0], TestSandbox::run as Run);
    let fresh = (&labs[1], TestSandbox::run_fresh as Run);
    let tuned = (&labs[2], TestSandbox::run_fresh as Run);
    let load = |sandbox: &TestSandbox, bytes: &[u8]| (sandbox.load(bytes).unwrap(), bytes.len());
    let example =
        |name, file, how: (_, _)| case(name, how, load(how.0, &guests::example(file)), json!({}), true, event);
    let builtin = |name, file: &str, params, picks| {
        let bytes = repository().join(format!("host/builtin/{file}.wasm")).metadata().unwrap().len();
        case(name, reset, (labs[0].builtin(file).unwrap(), bytes as usize), params, picks, event)
    };
    let redact =
        json!({"remove": "requestParameters", "mask": "source.host", "hash": "s3.object.key", "secret": "secret"});
    let cases = [
        Case {
            name: NATIVE,
            threads: 1,
            cost: " | | ".to_owned(),
            work: Box::new(|| drop(black_box(native(black_box(event.envelope()))))),
        },
        example(RUST, "pick", reset),
        Case { threads: 2, ..example(RUST_ON_TWO, "pick", reset) },
        Case { threads: 2, ..example(FRESH, "pick", fresh) },
        Case { threads: 2, ..example(FRESH_TUNED, "pick", tuned) },
        example("C", "c", reset),
        example("Zig", "zig", reset),
        example("AssemblyScript", "assemblyscript", reset),
        example("Go", "go", reset),
        example("Zig, as a command", "zig-command", reset),
        example("Go, as a command", "go-command", reset),
        builtin("`jq`", "jq", json!({"program": JQ}), true),
        builtin("`jaq`", "jaq", json!({"program": JQ}), true),
        builtin("`js`", "js", json!({"script": JS}), true),
        case(SCRIPT_MODULE, reset, (labs[0].script(JS).unwrap(), JS.len()), json!({}), true, event),
        builtin("`redact`: remove, mask and hash one field each", "redact", redact, false),
        builtin("`sample`", "sample", json!({"fraction": 0.5}), false),
    ];

    // Round by round, so that a noisy moment hits every case alike.
    let mut samples = vec![Vec::new(); cases.len()];
    for _ in 0..ROUNDS {
        cases.iter().zip(&mut samples).for_each(|(case, samples)| samples.push(time(case)));
    }
    let micros = |name: &str| median(&samples[cases.iter().position(|case| case.name == name).unwrap()]);
    println!("The event has {} bytes.\n", event.envelope().len());
    head(&["", "µs an event", "× native", "module kB", "memory KiB", "fuel"]);
    for (case, samples) in cases.iter().zip(&samples) {
        println!(
            "| {} | {} | {:.1} | {} |",
            case.name,
            spread(samples, 1),
            median(samples) / micros(NATIVE),
            case.cost
        );
    }
    report.at_most("Rust over native", micros(RUST) / micros(NATIVE), 1.5);
    report.at_least("a fresh pooled instance over a reset", micros(FRESH) / micros(RUST_ON_TWO), 5.0);
    report.at_most("jq over jaq", micros("`jq`") / micros("`jaq`"), 1.5);
    // Both run the same code on the same memory, so this allows only for the noise.
    report.at_most("a script module over the script in params", micros(SCRIPT_MODULE) / micros("`js`"), 1.05);
    for script in ["`jq`", "`js`"] {
        report.at_most(&format!("{script} over native"), micros(script) / micros(NATIVE), 10.0);
    }
}
