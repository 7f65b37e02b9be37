//! Seeded property tests of the sandbox, over generated guests.

use std::collections::HashSet;

use bucketsieve::test_support::{FaultKind, FilterVerdict, TestSandbox};
use bucketsieve_generated_guests::{Caller, check_admission, ending, generate};

fn bytes(rng: &mut fastrand::Rng, count: usize) -> Vec<u8> {
    std::iter::repeat_with(|| rng.u8(..)).take(count).collect()
}

#[test]
fn a_reset_instance_and_a_fresh_one_agree_on_generated_modules() {
    let sandbox = TestSandbox::new(|_| {}).unwrap();
    let mut changed_state = 0;
    let mut grew = 0;
    let mut trapped = 0;
    let mut with_tables = 0;
    let mut with_bulk_memory = 0;
    for seed in 0..600 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let Some(wasm) = generate(&bytes(&mut rng, 6000)) else { continue };
        let reports =
            check_admission(&sandbox, &wasm, &bytes(&mut rng, 8)).unwrap_or_else(|| panic!("seed {seed} is refused"));
        let checksums: HashSet<_> =
            reports.iter().filter_map(|report| Some(report.verdict.as_ref().ok()?.bytes())).collect();
        changed_state += usize::from(checksums.len() > 1);
        let text = bucketsieve_generated_guests::text_of(&wasm);
        let has = |instructions: &[&str]| {
            usize::from(!checksums.is_empty() && instructions.iter().any(|name| text.contains(name)))
        };
        with_tables += has(&["call_indirect"]);
        with_bulk_memory += has(&["memory.copy", "memory.fill", "memory.init"]);
        grew += usize::from(reports.iter().any(|report| report.memory != reports[0].memory));
        trapped += usize::from(!checksums.is_empty() && reports.iter().any(|report| report.verdict.is_err()));
    }
    // The agreement would mean little if the modules did nothing that a reset has to undo.
    assert!(changed_state >= 50 && grew >= 5 && trapped >= 20, "{changed_state} {grew} {trapped}");
    assert!(with_tables >= 10 && with_bulk_memory >= 20, "{with_tables} {with_bulk_memory}");
}

#[test]
fn damaged_modules_are_refused_or_run_within_their_limits() {
    let sandbox = TestSandbox::new(|_| {}).unwrap();
    let whole = bucketsieve_tests::guests::filter(
        "(call $set «route» «r») (call $log (i32.const 1) «hello») (call $emit «out»)",
    );
    let admitted = (0..1000).filter(|seed| {
        let mut rng = fastrand::Rng::with_seed(*seed);
        let mut wasm = whole.clone();
        wasm[rng.usize(..whole.len())] = rng.u8(..);
        check_admission(&sandbox, &wasm, &[0, 0]).is_some()
    });
    assert!((50..950).contains(&admitted.count()));
}

#[test]
fn host_calls_with_any_arguments_keep_the_limits() {
    let mut sandbox = TestSandbox::new(|_| {}).unwrap();
    let caller = Caller::new(&sandbox);
    let mut endings = HashSet::new();
    for seed in 0..3000 {
        endings.extend(caller.check(&sandbox, &bytes(&mut fastrand::Rng::with_seed(seed), 600)).iter().map(ending));
        sandbox.forget();
    }
    let expected = [
        Ok(FilterVerdict::Keep),
        Ok(FilterVerdict::Drop),
        Ok(FilterVerdict::Rewrite),
        Ok(FilterVerdict::Emit),
        Err(FaultKind::Fail),
        Err(FaultKind::Abi),
        Err(FaultKind::Trap),
    ];
    assert!(expected.iter().all(|ending| endings.contains(ending)), "{endings:?}");
}
