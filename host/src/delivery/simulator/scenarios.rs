//! Chosen troubles at full size.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::{
    BACKLOG_BOUND, NEW_EVENT_BOUND, Simulation,
    node::lane,
    plan::{Action, Flaw, Plan, Weather},
    simulate,
};
use crate::{
    api::TargetState,
    delivery::{
        lane::Tuning,
        queue::{Call, Change, ReceiptHandle, Receive, Refusal, Reply},
    },
};

const SECOND: Duration = Duration::from_secs(1);

fn expect_no_violation(plan: Plan, script: impl AsyncFnOnce(&mut Simulation)) {
    let violations = simulate(1, plan, None, script);
    assert!(violations.is_empty(), "{} violations, such as: {}", violations.len(), violations[0]);
}

impl Simulation {
    /// Has the whole backlog wait before the first send.
    async fn post_at_once(&mut self, objects: &[usize]) {
        self.node.act(Action::Pause).await;
        for chunk in objects.chunks(1000) {
            self.node.act(Action::Post(chunk.to_vec())).await;
        }
        self.node.act(Action::Resume).await;
    }

    fn requests(&self) -> u64 {
        self.world.lock().ledger.requests
    }
}

#[test]
fn good_events_get_past_ten_thousand_bad_ones_also_after_a_restart() {
    for flaw in [Flaw::Fails, Flaw::Hangs, Flaw::IsRejected, Flaw::GoesNowhere(0)] {
        let mut plan = Plan::plain();
        let mut objects = plan.add_objects(10_000, Some(flaw), true);
        objects.extend(plan.add_objects(1000, None, false));
        expect_no_violation(plan, async |simulation| {
            simulation.post_at_once(&objects).await;
            let posted = Instant::now();
            sleep(SECOND / 2).await;
            simulation.expect_new_event_within(NEW_EVENT_BOUND).await;
            simulation.expect_backlog_by(posted + BACKLOG_BOUND, true).await;
            simulation.node.act(Action::Crash).await;
            simulation.expect_new_event_within(NEW_EVENT_BOUND).await;
        });
    }
}

#[test]
fn a_new_event_overtakes_a_healthy_backlog_although_a_burst_follows_it() {
    for is_one_object in [false, true] {
        // The target takes about 1,000 messages a second, so the backlog lasts for 12 seconds.
        let mut plan = Plan { latency: Duration::from_millis(60), ..Plan::plain() };
        let backlog = plan.add_objects(12_000, None, false);
        let mut arrivals = plan.add_objects(1, None, false);
        arrivals.extend(match is_one_object {
            true => plan.add_objects(1, None, false).repeat(999),
            false => plan.add_objects(999, None, false),
        });
        expect_no_violation(plan, async |simulation| {
            simulation.post_at_once(&backlog).await;
            sleep(2 * SECOND).await;
            simulation.node.act(Action::Post(arrivals)).await;
            sleep(NEW_EVENT_BOUND).await;
            let world = simulation.world.lock();
            let (old, new) = world.ledger.accepted.split_at(backlog.len());
            assert!(new[0].confirmed_at.is_some(), "the burst is for one object: {is_one_object}");
            assert!(old.iter().filter(|delivery| delivery.confirmed_at.is_none()).count() > 2000);
        });
    }
}

#[test]
fn good_events_amid_more_failing_ones_than_a_lane_remembers_arrive_and_so_do_those_when_they_heal() {
    for has_batches in [false, true] {
        let tuning = Tuning { waiting_objects: 4096, ..Tuning::default() };
        let mut plan = Plan { tuning, has_batches, max_attempts: 1000, ..Plan::plain() };
        let flaw = if has_batches { Flaw::GoesNowhere(1) } else { Flaw::Fails };
        for _ in 0..100 {
            plan.add_objects(100, Some(flaw), false);
            plan.add_objects(1, None, false);
        }
        let objects: Vec<_> = (0..plan.objects.len()).collect();
        expect_no_violation(plan, async |simulation| {
            simulation.post_at_once(&objects).await;
            simulation.expect_backlog_by(Instant::now() + BACKLOG_BOUND, true).await;
            simulation.heal();
            simulation.expect_backlog_by(Instant::now() + BACKLOG_BOUND, true).await;
        });
    }
}

#[test]
fn a_target_that_fails_everything_gets_each_message_once_and_then_only_probes() {
    let outages = [(Weather::FailsEverything, 2000 + 750), (Weather::RefusesConnections, 32 + 50)];
    for (weather, most_requests) in outages {
        let mut plan = Plan { max_attempts: 2, ..Plan::plain() };
        let objects = plan.add_objects(2000, None, false);
        expect_no_violation(plan, async |simulation| {
            simulation.node.act(Action::Turn(weather)).await;
            simulation.post_at_once(&objects).await;
            sleep(600 * SECOND).await;
            assert!(simulation.requests() <= most_requests, "{} under {weather:?}", simulation.requests());
            let status = simulation.node.status().await;
            assert_eq!((status.state, status.backlog, status.dead_letters), (TargetState::Down, 2000, 0));
            simulation.heal();
            simulation.expect_backlog_by(Instant::now() + BACKLOG_BOUND, true).await;
            assert_eq!(simulation.node.status().await.dead_letters, 0);
        });
    }
}

#[test]
fn a_target_that_rejects_everything_costs_twenty_messages_through_restarts_and_idle_times() {
    let mut plan = Plan::plain();
    let trickle = plan.add_objects(25, None, false);
    let backlog = plan.add_objects(1000, None, false);
    expect_no_violation(plan, async |simulation| {
        simulation.node.act(Action::Turn(Weather::RejectsEverything)).await;
        for object in trickle {
            simulation.node.act(Action::Post(vec![object])).await;
            sleep(60 * SECOND).await;
        }
        simulation.node.act(Action::Crash).await;
        simulation.node.act(Action::Post(backlog)).await;
        sleep(60 * SECOND).await;
        let status = simulation.node.status().await;
        assert_eq!((status.state, status.failing, status.dead_letters), (TargetState::Down, 1005, 20));
        simulation.heal();
        simulation.expect_backlog_by(Instant::now() + BACKLOG_BOUND, true).await;
        assert_eq!(simulation.node.status().await.dead_letters, 20);
    });
}

#[test]
fn a_rate_limit_is_nearly_filled_and_costs_no_message() {
    let mut plan = Plan { max_attempts: 1, ..Plan::plain() };
    let objects = plan.add_objects(1000, None, false);
    expect_no_violation(plan, async |simulation| {
        simulation.node.act(Action::Turn(Weather::Limits { per_second: 10, retry_after: None })).await;
        simulation.post_at_once(&objects).await;
        simulation.expect_backlog_by(Instant::now() + 180 * SECOND, true).await;
        assert!(simulation.requests() < 3000, "{} requests", simulation.requests());
        assert_eq!(simulation.node.status().await.dead_letters, 0);
    });
}

#[test]
fn a_day_long_fault_of_the_host_costs_no_message() {
    let mut plan = Plan { max_attempts: 1, ..Plan::plain() };
    let objects = plan.add_objects(2, None, false);
    expect_no_violation(plan, async |simulation| {
        simulation.node.act(Action::Turn(Weather::HostFails)).await;
        simulation.post_at_once(&objects).await;
        sleep(86_400 * SECOND).await;
        let status = simulation.node.status().await;
        assert_eq!((status.state, status.backlog, status.last_error.is_some()), (TargetState::Down, 2, true));
        simulation.heal();
        simulation.expect_backlog_by(Instant::now() + BACKLOG_BOUND, true).await;
    });
}

#[test]
fn a_corrected_address_takes_effect_while_sends_to_the_old_one_hang() {
    let mut plan = Plan::plain();
    let objects = plan.add_objects(100, None, false);
    expect_no_violation(plan, async |simulation| {
        simulation.node.act(Action::Turn(Weather::HangsOnEverything)).await;
        simulation.post_at_once(&objects).await;
        sleep(3 * SECOND).await;
        simulation.heal();
        simulation.node.act(Action::EditAddress).await;
        simulation.expect_backlog_by(Instant::now() + SECOND, true).await;
    });
}

#[test]
fn a_paused_lane_stops_running_and_goes_on_when_it_is_resumed() {
    let mut plan = Plan::plain();
    let objects = plan.add_objects(1000, None, false);
    expect_no_violation(plan, async |simulation| {
        simulation.node.act(Action::Post(objects)).await;
        sleep(SECOND / 20).await;
        simulation.node.act(Action::Pause).await;
        sleep(SECOND).await;
        assert_eq!(simulation.node.running_lanes(), 0);
        assert!(simulation.node.status().await.backlog > 0);
        simulation.node.act(Action::Resume).await;
        simulation.expect_backlog_by(Instant::now() + NEW_EVENT_BOUND, true).await;
    });
}

#[test]
fn a_receipt_counts_although_the_window_fills_before_the_scan_comes_to_it() {
    let tuning = Tuning { entries: 8, page: 4, ..Tuning::default() };
    let mut plan = Plan { is_queue: true, tuning, storage_latency: SECOND / 20, ..Plan::plain() };
    let mut objects = plan.add_objects(40, None, false).repeat(2);
    objects.extend(plan.add_objects(1, None, false));
    expect_no_violation(plan, async |simulation| {
        let call = async |simulation: &Simulation, call| simulation.node.process().delivery.call(&lane(), call).await;
        let change = async |simulation: &Simulation, changes| match call(simulation, Call::Change(changes)).await {
            Ok(Reply::Changed(outcomes)) => outcomes,
            other => panic!("{other:?}"),
        };
        simulation.post_at_once(&objects).await;
        let mut handles = Vec::new();
        while handles.len() < 41 {
            let poll = Receive { max_messages: 10, wait: SECOND, visibility_timeout: Some(600 * SECOND) };
            let Ok(Reply::Messages(messages)) = call(simulation, Call::Receive(poll)).await else { panic!() };
            assert!(!messages.is_empty());
            handles.extend(messages.iter().map(|message| message.handle));
            sleep(SECOND).await;
        }
        // The second message of each object now waits in front of the last receipt.
        let last = handles.pop().unwrap();
        change(simulation, handles.iter().map(|handle| (*handle, Change::Delete)).collect()).await;
        simulation.node.act(Action::Stop).await;

        let made_up =
            [last.position - 1, last.position + 1, u64::MAX].map(|position| ReceiptHandle { position, ..last });
        // The calls come while the lane is reading for those before them.
        let calls = (0..20).map(async |number| {
            sleep(number * Duration::from_millis(3)).await;
            change(simulation, made_up.map(|handle| (handle, Change::Hide(SECOND))).into()).await
        });
        let outcomes = timeout(SECOND, join_all(calls)).await.unwrap().concat();
        assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(Refusal::NotInFlight))), "{outcomes:?}");
        assert!(change(simulation, vec![(last, Change::Delete)]).await[0].is_ok());
        assert_eq!(simulation.node.waiting().await.len(), 40);
    });
}
