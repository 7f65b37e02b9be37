//! Runs the real lane and the real storage on a paused clock against a target that fails as a seed decides.
//!
//! Each run has a storm of faults and operations. Then all heals but some flawed objects. Throughout, nothing may be
//! lost, reordered, repeated without cause or given up wrongly. After the storm, all that can be delivered must be, in
//! time. `SIMULATOR_SEEDS` chooses the seeds, as `17` or as `0..100000`. A single seed prints all that happens.

mod disk;
mod ledger;
mod node;
mod plan;
mod queue;
mod scenarios;
mod world;

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use fastrand::Rng;
use tokio::time::{Instant, sleep, sleep_until};

use self::{
    node::Node,
    plan::{Action, Flaw, Plan, Weather},
    world::{Shared, World},
};

const SEEDS_IN_CI: Range<u64> = 0..400;
const QUEUE_SEEDS_IN_CI: Range<u64> = 0..150;
/// For a new event of a healthy object.
const NEW_EVENT_BOUND: Duration = Duration::from_secs(5);
/// For an event that was waiting when the faults healed.
const BACKLOG_BOUND: Duration = Duration::from_secs(60);
/// A message that the target has blamed first sits out its own backoff.
const BLAMED_BOUND: Duration = Duration::from_secs(360);
/// A fault outlasts its cause by up to this long. The target may just have asked for a pause, and a failure of the host
/// is remembered for a moment.
const AFTERMATH: Duration = Duration::from_secs(2);

/// A fault of an earlier design, put back to show that the simulator finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// Five failures in a row are taken for an outage, and probes come only from what has been read.
    Stall,
    /// Every rejection is believed, however many there are in a row.
    BelievedStreak,
    /// A rate limit counts against the message that met it.
    CountedRateLimit,
}

struct Simulation {
    world: Shared,
    node: Node,
}

/// Runs `script` on a fresh node, and returns the promises that were broken.
fn simulate(
    seed: u64,
    plan: Plan,
    sabotage: Option<Sabotage>,
    script: impl AsyncFnOnce(&mut Simulation),
) -> Vec<String> {
    // The lane draws its jitter from the thread's generator.
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let world = World::new(plan, Rng::with_seed(seed), sabotage, seeds() == (seed..seed + 1));
        let mut simulation = Simulation { node: Node::new(world.clone()).await, world };
        script(&mut simulation).await;
        simulation.close().await
    })
}

impl Simulation {
    async fn storm(&mut self) {
        let storm = self.world.lock().plan.storm.clone();
        for (pause, action) in storm {
            sleep(pause).await;
            self.world.lock().tell(format_args!("{action:?}"));
            self.node.act(action).await;
        }
    }

    fn heal(&self) {
        let mut world = self.world.lock();
        world.weather = Weather::Fair;
        world.is_healed = true;
        world.tell(format_args!("all heals but the lasting flaws"));
    }

    fn violate(&self, promise: String) {
        self.world.lock().ledger.violations.push(promise);
    }

    /// Posts an event for a new, healthy object, and requires that it arrives within `bound`.
    async fn expect_new_event_within(&mut self, bound: Duration) {
        let (objects, index) = {
            let mut world = self.world.lock();
            (world.plan.add_objects(1, None, false), world.ledger.accepted.len())
        };
        let posted = Instant::now();
        self.node.act(Action::Post(objects)).await;
        while self.world.lock().ledger.accepted[index].confirmed_at.is_none() {
            // If it has shared a batch with a bad message, it is one of many that have failed.
            let was_blamed = self.world.lock().ledger.accepted[index].was_blamed;
            if posted.elapsed() > bound + if was_blamed { BLAMED_BOUND } else { Duration::ZERO } {
                return self.violate(format!("a new event for a healthy object has not arrived within {bound:?}"));
            }
            sleep(Duration::from_millis(250)).await;
        }
    }

    /// The first delivery that could arrive and has not, among those of blamed objects or among the others.
    fn straggler(&self, include_blamed: bool) -> Option<(usize, usize)> {
        let world = self.world.lock();
        let accepted = &world.ledger.accepted;
        let blamed: foldhash::HashSet<_> = accepted.iter().filter(|it| it.was_blamed).map(|it| it.object).collect();
        let is_due = |object: usize| world.flaw(object).is_none() && (include_blamed || !blamed.contains(&object));
        let index = accepted.iter().position(|delivery| !delivery.has_ended() && is_due(delivery.object))?;
        Some((index, accepted[index].object))
    }

    async fn expect_backlog_by(&self, deadline: Instant, include_blamed: bool) {
        let mut pause = Duration::from_millis(500);
        while self.straggler(include_blamed).is_some() {
            sleep(pause.min(deadline - Instant::now())).await;
            pause *= 2;
            self.node.count_the_dead().await;
            if let Some((index, object)) = self.straggler(include_blamed).filter(|_| Instant::now() >= deadline) {
                return self
                    .violate(format!("delivery {index} of the healthy object {object} has not arrived in time"));
            }
        }
    }

    /// A send that hangs keeps its slot until its timeout, and a lane cannot know which ones will. So where they can
    /// take every slot, the bounds are longer by the time that they take.
    fn allowances_for_hangs(&self) -> (Duration, Duration) {
        let world = self.world.lock();
        let plan = &world.plan;
        // When a delivery that hangs is given up, the next one of its object hangs as a first attempt.
        let hangs = |object: usize| plan.objects[object].flaw == Some(Flaw::Hangs);
        let hanging = world.ledger.accepted.iter().filter(|it| hangs(it.object) && !it.has_ended()).count() as u32;
        let has_hung = plan.storm.iter().any(|(_, action)| matches!(action, Action::Turn(Weather::HangsOnEverything)));
        if hanging == 0 && !has_hung {
            return (Duration::ZERO, Duration::ZERO);
        }
        let rounds = match plan.concurrency {
            // A probe that hangs can take the only common slot between any two deliveries of one object.
            1 | 2 => 2 * hanging + world.ledger.accepted.len() as u32,
            slots => 2 * hanging / (slots as u32 - 1),
        };
        let for_backlog = plan.timeout * (1 + rounds);
        let for_new_event = match plan.concurrency {
            _ if plan.has_batches => for_backlog,
            32.. => Duration::ZERO,
            _ => 3 * plan.timeout,
        };
        (for_new_event, for_backlog)
    }

    async fn close(self) -> Vec<String> {
        self.node.freeze();
        // The consumers of a queue keep their own book.
        if !self.world.lock().plan.is_queue {
            self.node.count_the_dead().await;
            let waiting = self.node.waiting().await;
            self.world.lock().ledger.close(&waiting);
        }
        self.node.halt().await;
        std::mem::take(&mut self.world.lock().ledger.violations)
    }
}

fn run_seed(seed: u64, sabotage: Option<Sabotage>) -> Vec<String> {
    let plan = Plan::random(&mut Rng::with_seed(!seed));
    simulate(seed, plan, sabotage, async |simulation| {
        simulation.storm().await;
        simulation.node.resume_if_paused().await;
        simulation.heal();
        let healed = Instant::now();
        let (for_new_event, for_backlog) = simulation.allowances_for_hangs();
        let quiet = AFTERMATH + simulation.world.lock().up_to(Duration::from_secs(20));
        if seed.is_multiple_of(2) {
            sleep(quiet).await;
            simulation.expect_new_event_within(NEW_EVENT_BOUND + for_new_event).await;
        }
        simulation.expect_backlog_by(healed + BACKLOG_BOUND + for_backlog, false).await;
        simulation.expect_backlog_by(healed + BLAMED_BOUND + for_backlog, true).await;
        sleep_until(healed + AFTERMATH).await;
        simulation.expect_new_event_within(NEW_EVENT_BOUND + for_new_event).await;
    })
}

fn seeds() -> Range<u64> {
    let Ok(given) = std::env::var("SIMULATOR_SEEDS") else { return SEEDS_IN_CI };
    let number = |text: &str| text.parse::<u64>().expect("SIMULATOR_SEEDS is one seed or a range, such as 0..100000");
    given.split_once("..").map_or_else(|| number(&given)..number(&given) + 1, |(from, to)| number(from)..number(to))
}

#[test]
fn every_seed_keeps_every_promise() {
    run_all(seeds(), |seed| run_seed(seed, None));
}

#[test]
fn every_seed_keeps_every_promise_of_a_queue() {
    run_all(if seeds() == SEEDS_IN_CI { QUEUE_SEEDS_IN_CI } else { seeds() }, queue::run_seed);
}

fn run_all(seeds: Range<u64>, run: fn(u64) -> Vec<String>) {
    println!("simulating the seeds {seeds:?}");
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let ours = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < seeds.end);
        let failure = |seed: u64| {
            let outcome = std::panic::catch_unwind(|| run(seed));
            let violation =
                outcome.map_or(Some("it panicked".to_owned()), |violations| violations.into_iter().next())?;
            println!("seed {seed}: {violation}");
            Some(seed)
        };
        ours.filter_map(failure).collect::<Vec<_>>()
    };
    let failed: Vec<_> = std::thread::scope(|scope| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    if let Some(seed) = failed.iter().min() {
        let plan = Plan::random(&mut Rng::with_seed(!seed));
        panic!("{} seeds failed. Repeat the first with `scripts/simulate {seed}`. Its plan: {plan:?}", failed.len());
    }
}

#[test]
fn the_rare_seeds_that_have_found_a_fault_pass() {
    let faults: [(&str, &[u64]); 7] = [
        ("scouts keep a pass over forgotten objects from ending", &[419]),
        ("forgotten objects share one batch after another with a bad message", &[1895, 2225]),
        ("passes keep a group from probing", &[4258, 12216]),
        ("retries that hang take the scan's room", &[2975, 3867, 11198]),
        ("retries that hang take every slot between two events of an object", &[21625, 36161]),
        ("no pass looks for an object that was forgotten while the target was busy", &[24678]),
        ("scouts hardly ever take the first forgotten object", &[68473]),
    ];
    for (fault, seeds) in faults {
        for seed in seeds {
            assert_eq!(run_seed(*seed, None), Vec::<String>::new(), "seed {seed} has found that {fault}");
        }
    }
}

#[test]
fn each_old_fault_is_found_when_it_is_put_back() {
    let faults = [
        (Sabotage::Stall, "has not arrived"),
        (Sabotage::BelievedStreak, "reason_code: Rejected"),
        (Sabotage::CountedRateLimit, "reason_code: MaxAttempts"),
    ];
    for (sabotage, symptom) in faults {
        let find =
            |seed: u64| Some((seed, run_seed(seed, Some(sabotage)).into_iter().find(|it| it.contains(symptom))?));
        let (seed, violation) =
            SEEDS_IN_CI.into_iter().find_map(find).unwrap_or_else(|| panic!("{sabotage:?} is not found"));
        println!("{sabotage:?} is found by seed {seed}: {violation}");
        assert_eq!(run_seed(seed, None), Vec::<String>::new(), "seed {seed} without {sabotage:?}");
    }
}
