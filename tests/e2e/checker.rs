//! Holds what was acknowledged against what arrived. It knows nothing of how bucketsieve works.

use std::collections::{BTreeMap, HashMap};

/// One message, as a consumer saw it.
pub struct Arrival {
    pub number: u64,
    pub id: String,
}

impl Arrival {
    pub fn new(envelope: &[u8], id: &str) -> Self {
        let envelope: serde_json::Value = serde_json::from_slice(envelope).unwrap();
        Self { number: bucketsieve_tests::events::number_of(&envelope["Records"][0]), id: id.to_owned() }
    }

    #[cfg(feature = "servers")]
    pub fn in_queue(message: &lapin::message::Delivery) -> Self {
        Self::new(&message.data, message.properties.message_id().as_ref().unwrap().as_str())
    }

    #[cfg(feature = "servers")]
    pub fn at_consumer(message: &serde_json::Value) -> Self {
        Self::new(message["Body"].as_str().unwrap().as_bytes(), message["MessageId"].as_str().unwrap())
    }

    pub fn all_at(hook: &bucketsieve_tests::Receiver) -> Vec<Self> {
        hook.taken().iter().map(|got| Self::new(&got.body, got.header("webhook-id"))).collect()
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// Acknowledged, and never arrived.
    pub missing: usize,
    /// Arrived, and never acknowledged.
    pub invented: usize,
    /// First arrived after a later event of its object.
    pub out_of_order: usize,
    /// A repeat under another id, or an id that two events share.
    pub wrong_id: usize,
}

/// `acknowledged` gives each event's object; an object's events were acknowledged in the order of their numbers.
/// Also returns the number of repeats.
pub fn check(acknowledged: &BTreeMap<u64, String>, arrivals: &[Arrival]) -> (Findings, usize) {
    let mut findings = Findings::default();
    let mut repeats = 0;
    let mut id_of = HashMap::new();
    let mut number_of = HashMap::new();
    let mut newest = HashMap::new();
    for Arrival { number, id } in arrivals {
        let Some(object) = acknowledged.get(number) else {
            findings.invented += 1;
            continue;
        };
        if id_of.contains_key(number) {
            repeats += 1;
        } else {
            let newest = newest.entry(object).or_insert(number);
            findings.out_of_order += usize::from(*newest > number);
            *newest = number.max(*newest);
        }
        let is_consistent =
            *id_of.entry(number).or_insert(id) == id && *number_of.entry(id).or_insert(number) == number;
        findings.wrong_id += usize::from(!is_consistent);
    }
    findings.missing = acknowledged.len() - id_of.len();
    (findings, repeats)
}

#[test]
fn each_kind_of_violation_is_found() {
    let acknowledged = [(1, "a"), (2, "a"), (3, "b")].map(|(number, object)| (number, object.to_owned())).into();
    let found = |arrivals: &[(u64, &str)]| {
        let arrivals: Vec<_> =
            arrivals.iter().map(|(number, id)| Arrival { number: *number, id: (*id).to_owned() }).collect();
        let (Findings { missing, invented, out_of_order, wrong_id }, repeats) = check(&acknowledged, &arrivals);
        [missing, invented, out_of_order, wrong_id, repeats]
    };
    assert_eq!(found(&[(3, "z"), (1, "x"), (2, "y"), (1, "x")]), [0, 0, 0, 0, 1]);
    assert_eq!(found(&[(1, "x"), (3, "z"), (4, "w")]), [1, 1, 0, 0, 0]);
    assert_eq!(found(&[(2, "y"), (1, "x"), (3, "z")]), [0, 0, 1, 0, 0]);
    assert_eq!(found(&[(1, "x"), (1, "other"), (2, "y"), (3, "y")]), [0, 0, 0, 2, 1]);
}
