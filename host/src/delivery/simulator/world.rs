//! The simulated target, and the weather that it shares with the storage.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Sabotage,
    ledger::{Ledger, Sent},
    plan::{Flaw, Plan, Weather},
};
use crate::{
    delivery::{
        lane::SendId,
        wiring::{Sender, Start},
    },
    id::ObjectId,
    targets::{Answer, Message},
};

pub struct World {
    pub plan: Plan,
    pub rng: Rng,
    pub weather: Weather,
    /// Whether only the lasting flaws are left.
    pub is_healed: bool,
    /// Counts the starts of the process. Whatever an earlier one still does has no effect.
    pub session: u32,
    pub ledger: Ledger,
    pub sabotage: Option<Sabotage>,
    /// The number of each object, by the hash that the storage knows it by.
    pub numbers: foldhash::HashMap<ObjectId, usize>,
    /// When a limited target next has room.
    room_at: Instant,
    failures_in_a_row: u32,
    /// When the run started, if it prints what happens.
    verbose_since: Option<Instant>,
}

pub type Shared = Arc<Mutex<World>>;

impl World {
    pub fn new(plan: Plan, rng: Rng, sabotage: Option<Sabotage>, is_verbose: bool) -> Shared {
        Arc::new(Mutex::new(Self {
            plan,
            rng,
            weather: Weather::Fair,
            is_healed: false,
            session: 0,
            ledger: Ledger::default(),
            sabotage,
            numbers: foldhash::HashMap::default(),
            room_at: Instant::now(),
            failures_in_a_row: 0,
            verbose_since: is_verbose.then(Instant::now),
        }))
    }

    pub fn tell(&self, what: std::fmt::Arguments<'_>) {
        if let Some(start) = self.verbose_since {
            println!("{:9.3} {what}", start.elapsed().as_secs_f64());
        }
    }

    pub fn flaw(&self, object: usize) -> Option<Flaw> {
        let object = self.plan.objects[object];
        object.flaw.filter(|_| object.is_lasting || !self.is_healed)
    }

    pub fn up_to(&mut self, longest: Duration) -> Duration {
        longest.mul_f64(self.rng.f64())
    }

    /// The answers to one send, and how long they take.
    fn decide(&mut self, sent: &[Sent]) -> (Vec<Answer>, Duration) {
        let latency = self.up_to(self.plan.latency);
        let all = |answer: Answer| vec![answer; sent.len()];
        let has_flaw = |flaw: Flaw| sent.iter().any(|message| self.flaw(message.object) == Some(flaw));
        let hangs = has_flaw(Flaw::Hangs);
        let fails = has_flaw(Flaw::Fails);
        let failures = [Answer::Retry("500".into()), Answer::Down("reset".into()), Answer::Busy("503".into(), None)];
        let answers = match self.weather {
            Weather::RefusesConnections => all(Answer::Down("refused".into())),
            Weather::FailsEverything => all(Answer::Retry("500".into())),
            Weather::RejectsEverything => all(Answer::Rejected("400".into())),
            Weather::Flaps(share) if self.rng.f64() < share => all(failures[self.rng.usize(..3)].clone()),
            weather if hangs || weather == Weather::HangsOnEverything => {
                return (all(Answer::Retry("timed out".into())), self.plan.timeout);
            }
            _ if fails => all(Answer::Retry("500".into())),
            _ => sent.iter().map(|message| self.answer(message.object)).collect(),
        };
        (answers, latency)
    }

    fn answer(&mut self, object: usize) -> Answer {
        if let Weather::Limits { per_second, retry_after } = self.weather {
            let now = Instant::now();
            if per_second == 0 || self.room_at > now {
                return Answer::Busy("429".into(), retry_after);
            }
            self.room_at = now + Duration::from_secs(1) / per_second;
        }
        match self.flaw(object) {
            Some(Flaw::IsRejected) => Answer::Rejected("400".into()),
            Some(Flaw::GoesNowhere(number)) => {
                Answer::Unavailable { destination: number.to_string(), reason: "unbound".into() }
            }
            Some(Flaw::Fails | Flaw::Hangs) | None => Answer::Done,
        }
    }

    /// What the lane is told, which differs from what the target said if an old fault is put back.
    fn as_heard(&mut self, answer: Answer) -> Answer {
        self.failures_in_a_row = if answer == Answer::Done { 0 } else { self.failures_in_a_row + 1 };
        match (self.sabotage, answer) {
            (Some(Sabotage::Stall), Answer::Retry(reason)) if self.failures_in_a_row >= 5 => Answer::Down(reason),
            (Some(Sabotage::CountedRateLimit), Answer::Busy(reason, _)) => Answer::Retry(reason),
            (_, answer) => answer,
        }
    }
}

/// The target as one session of the process reaches it.
pub struct Connection {
    pub world: Shared,
    pub session: u32,
}

impl Connection {
    /// `None` if the process has crashed.
    async fn exchange(&self, messages: &[Message]) -> Option<Vec<Answer>> {
        let (sent, (answers, latency)) = {
            let mut world = Some(self.world.lock()).filter(|world| world.session == self.session)?;
            world.ledger.requests += 1;
            let start = |message: &Message| {
                let object = message.key.rsplit('/').next().unwrap().parse().unwrap();
                world.ledger.start(message.id, object)
            };
            let sent: Vec<_> = messages.iter().filter_map(start).collect();
            let decision = world.decide(&sent);
            world.tell(format_args!("sends {sent:?}, which will get {decision:?}"));
            (sent, decision)
        };
        tokio::time::sleep(latency).await;
        let mut world = Some(self.world.lock()).filter(|world| world.session == self.session)?;
        let limit = world.plan.tuning.rejections_in_a_row;
        world.ledger.answer(&sent, &answers, limit);
        Some(answers.into_iter().map(|answer| world.as_heard(answer)).collect())
    }
}

impl Sender for Connection {
    fn send(
        self: Arc<Self>,
        id: SendId,
        messages: Vec<Message>,
        _: Start,
    ) -> BoxFuture<'static, (SendId, Option<Vec<Answer>>)> {
        Box::pin(async move {
            match self.exchange(&messages).await {
                Some(answers) => (id, Some(answers)),
                None => std::future::pending().await,
            }
        })
    }
}
