//! What happens in one simulation, as drawn from its seed.

use std::time::Duration;

use fastrand::Rng;

use crate::delivery::lane::Tuning;

/// How the target treats every message of one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// As with a 500. It spoils the whole batch.
    Fails,
    /// No answer comes before the timeout.
    Hangs,
    /// As with a 400.
    IsRejected,
    /// It goes to this destination, which takes nothing.
    GoesNowhere(u8),
}

/// How the target, the host or the storage treats everything for a while.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weather {
    Fair,
    RefusesConnections,
    FailsEverything,
    HangsOnEverything,
    RejectsEverything,
    /// It takes this many messages a second, and may say when to come back.
    Limits {
        per_second: u32,
        retry_after: Option<Duration>,
    },
    /// This share of the sends fails in some way.
    Flaps(f64),
    /// No revision can be loaded.
    HostFails,
    /// This share of the lane's calls to the storage fails.
    StorageFails(f64),
}

#[derive(Clone, Debug)]
pub enum Action {
    /// One POST with an event for each of these objects.
    Post(Vec<usize>),
    Turn(Weather),
    Stop,
    Crash,
    EditAddress,
    EditPace,
    Pause,
    Resume,
    ReviseRule,
    ReplayDeadLetters,
    ReplayJournal,
    Requeue,
    Purge,
    /// Steps the wall clock by this many seconds, and has the storage sweep.
    StepClock(i64),
}

#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub flaw: Option<Flaw>,
    /// Whether the flaw stays when the rest heals.
    pub is_lasting: bool,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub tuning: Tuning,
    /// Whether other lanes come and go that leave it next to no memory.
    pub is_crowded: bool,
    pub is_queue: bool,
    /// Whether the target takes many messages in one send.
    pub has_batches: bool,
    pub concurrency: usize,
    pub max_attempts: u32,
    /// The longest that the target takes to answer.
    pub latency: Duration,
    pub timeout: Duration,
    /// The longest that the storage takes to answer.
    pub storage_latency: Duration,
    pub objects: Vec<Object>,
    /// Each with the pause before it.
    pub storm: Vec<(Duration, Action)>,
}

fn one_of<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Plan {
    /// A webhook with its defaults, and nothing to do.
    pub fn plain() -> Self {
        Self {
            tuning: Tuning::default(),
            is_crowded: false,
            is_queue: false,
            has_batches: false,
            concurrency: 32,
            max_attempts: 20,
            latency: Duration::from_millis(20),
            timeout: Duration::from_secs(30),
            storage_latency: Duration::from_millis(2),
            objects: Vec::new(),
            storm: Vec::new(),
        }
    }

    /// Adds objects, and returns their numbers.
    pub fn add_objects(&mut self, count: usize, flaw: Option<Flaw>, is_lasting: bool) -> Vec<usize> {
        let first = self.objects.len();
        self.objects.extend(std::iter::repeat_n(Object { flaw, is_lasting }, count));
        (first..first + count).collect()
    }

    /// The lane's bounds are small, so that a few dozen events reach all of them.
    pub fn random(rng: &mut Rng) -> Self {
        let page = one_of(rng, &[2, 4, 16]);
        let tuning = Tuning {
            entries: page * one_of(rng, &[2, 4, 64]),
            bytes: one_of(rng, &[4 << 10, 2 << 20]),
            entries_per_object: one_of(rng, &[1, 2, 16]),
            page,
            waiting_objects: one_of(rng, &[4, 16, 1000]),
            rejections_in_a_row: one_of(rng, &[3, 20]),
            overtakes: true,
            message_bytes: usize::MAX,
        };
        let has_batches = rng.u8(..3) == 0;
        let mut plan = Self {
            tuning,
            has_batches,
            concurrency: if has_batches { one_of(rng, &[1, 2, 4]) } else { one_of(rng, &[1, 2, 8, 32, 32]) },
            max_attempts: one_of(rng, &[1, 3, 5, 20]),
            latency: Duration::from_millis(one_of(rng, &[1, 10, 100])),
            timeout: Duration::from_secs(one_of(rng, &[2, 10])),
            storage_latency: Duration::from_millis(one_of(rng, &[0, 3, 30])),
            ..Self::plain()
        };
        plan.draw_objects(rng);
        plan.draw_storm(rng);
        plan.is_crowded = rng.u8(..3) == 0;
        plan
    }

    /// Flaws come in runs, or are strewn among the healthy objects.
    fn draw_objects(&mut self, rng: &mut Rng) {
        for _ in 0..rng.usize(1..=4) {
            let destination = Flaw::GoesNowhere(rng.u8(..3));
            let flaw = one_of(rng, &[Flaw::Fails, Flaw::Fails, Flaw::Hangs, Flaw::IsRejected, destination]);
            // A destination heals for all of its objects or for none.
            let is_lasting = if let Flaw::GoesNowhere(number) = flaw { number == 0 } else { rng.bool() };
            let share = one_of(rng, &[0.0, 0.0, 0.2, 0.8, 1.0]);
            for _ in 0..rng.usize(1..=20) {
                self.add_objects(1, Some(flaw).filter(|_| rng.f64() < share), is_lasting);
            }
        }
    }

    fn draw_storm(&mut self, rng: &mut Rng) {
        let count = self.objects.len();
        let mut unposted = 0..count;
        for _ in 0..rng.usize(3..=20) {
            let pause = Duration::from_millis(rng.u64(..=one_of(&mut rng.clone(), &[5, 300, 3000, 40_000])));
            let action = match rng.u8(..32) {
                0..7 => Action::Post(unposted.by_ref().take(rng.usize(1..=count)).collect()),
                7..11 => Action::Post((0..rng.usize(1..12)).map(|_| rng.usize(..count)).collect()),
                11 => Action::Post(vec![rng.usize(..count); rng.usize(1..20)]),
                12..19 => Action::Turn(draw_weather(rng)),
                19 => Action::Turn(Weather::Fair),
                20 => Action::Stop,
                21 => Action::Crash,
                22 => Action::EditAddress,
                23 => Action::EditPace,
                24 => Action::Pause,
                25 => Action::Resume,
                26 => Action::ReviseRule,
                27 => Action::ReplayDeadLetters,
                28 => Action::ReplayJournal,
                29 => one_of(rng, &[|| Action::Requeue, || Action::Requeue, || Action::Purge])(),
                _ => Action::StepClock(one_of(rng, &[-86_400, -3600, -2, 5, 7200])),
            };
            self.storm.push((pause, action));
        }
        self.storm.push((Duration::ZERO, Action::Post(unposted.collect())));
    }
}

fn draw_weather(rng: &mut Rng) -> Weather {
    let retry_after = rng.bool().then(|| Duration::from_secs(rng.u64(1..=2)));
    let limits = Weather::Limits { per_second: one_of(rng, &[0, 1, 5, 50]), retry_after };
    let share = one_of(rng, &[0.1, 0.5, 1.0]);
    let choices = [
        Weather::RefusesConnections,
        Weather::FailsEverything,
        Weather::HangsOnEverything,
        Weather::RejectsEverything,
        limits,
        limits,
        Weather::Flaps(share),
        Weather::HostFails,
        Weather::StorageFails(share),
    ];
    one_of(rng, &choices)
}
