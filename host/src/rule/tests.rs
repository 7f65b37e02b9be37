use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Condition, Name, RuleSpec},
    event::Event,
};

const PUT: &str = "s3:ObjectCreated:Put";
const DELETE: &str = "s3:ObjectRemoved:Delete";

fn rule(conditions: Value) -> Rule {
    let mut json = json!({"bucket": "photos", "target": "hook"});
    json.as_object_mut().unwrap().extend(conditions.as_object().unwrap().clone());
    let spec = RuleSpec::parse(json).unwrap();
    let code = spec.filters.iter().map(|_| Code::Builtin("redact".parse().unwrap())).collect();
    let id = crate::id::RevisionId(1);
    let rule = "r".parse().unwrap();
    let saved_at = jiff::Timestamp::UNIX_EPOCH;
    Rule::new(Revision {
        id,
        rule,
        number: 1,
        saved_at,
        spec,
        code,
        earlier: Vec::new(),
        s3: None,
        secrets: BTreeMap::new(),
    })
    .unwrap()
}

fn check(conditions: Value, name: &str, object: Value) -> Result<(), Miss> {
    let source: Name = "store".parse().unwrap();
    rule(conditions).check(&Subject::new(&Event::sample(name, object), Some(&source)), false)
}

#[test]
fn each_condition_is_reported_by_name() {
    let object = json!({"key": "img%2Fred+1.JPG", "size": 5, "contentType": "Image/JPEG; q=1",
        "userMetadata": {"X-Amz-Meta-Color": "red"}});
    for (met, missed, miss) in [
        (json!({"enabled": true}), json!({"enabled": false}), Miss::Disabled),
        (json!({"bucket": "ph*s"}), json!({"bucket": "photo"}), Miss::Unmet(Condition::Bucket)),
        (json!({"source": ["a", "store"]}), json!({"source": "a"}), Miss::Unmet(Condition::Source)),
        (json!({"events": "put"}), json!({"events": ["get", "ObjectCreated:Copy"]}), Miss::Unmet(Condition::Events)),
        (json!({"prefix": "img/red "}), json!({"prefix": "img/red+"}), Miss::Unmet(Condition::Prefix)),
        (json!({"prefix": ""}), json!({"prefix": "im*"}), Miss::Unmet(Condition::Prefix)),
        (
            json!({"suffix": [".png", ".jpg"], "ignore_case": true}),
            json!({"suffix": ".jpg"}),
            Miss::Unmet(Condition::Suffix),
        ),
        (json!({"glob": "IMG/*.jpg", "ignore_case": true}), json!({"glob": "*.JPG"}), Miss::Unmet(Condition::Glob)),
        (json!({"exclude": "img/thumbs/**"}), json!({"exclude": ["x", "img/**"]}), Miss::Unmet(Condition::Exclude)),
        (json!({"size": {"min": 5, "max": 5}}), json!({"size": {"min": 6}}), Miss::Unmet(Condition::Size)),
        (json!({"content_type": "image/*"}), json!({"content_type": "image/png"}), Miss::Unmet(Condition::ContentType)),
        (
            json!({"metadata": {"color": ["blue", "red"]}}),
            json!({"metadata": {"color": "Red"}}),
            Miss::Unmet(Condition::Metadata),
        ),
        (
            json!({"metadata": {"x-amz-meta-color": "red"}}),
            json!({"metadata": {"shade": "red"}}),
            Miss::Unmet(Condition::Metadata),
        ),
    ] {
        assert_eq!(check(met.clone(), PUT, object.clone()), Ok(()), "{met}");
        assert_eq!(check(missed.clone(), PUT, object.clone()), Err(miss), "{missed}");
    }
}

#[test]
fn prefix_and_suffix_may_overlap() {
    assert_eq!(check(json!({"prefix": "ab", "suffix": "bc"}), PUT, json!({"key": "abc"})), Ok(()));
}

#[test]
fn by_default_creations_and_removals_match() {
    let outcomes = [PUT, DELETE, "s3:ObjectAccessed:Get"].map(|name| check(json!({}), name, json!({"key": "k"})));
    assert_eq!(outcomes, [Ok(()), Ok(()), Err(Miss::Unmet(Condition::Events))]);
}

#[test]
fn a_missing_field_does_not_match_with_two_exceptions() {
    let small = json!({"size": {"max": 9}});
    assert_eq!(check(small.clone(), PUT, json!({"key": "empty"})), Ok(()));
    assert_eq!(check(small, DELETE, json!({"key": "k"})), Err(Miss::Unmet(Condition::Size)));

    let picky = rule(json!({"prefix": "k", "size": {"min": 1}, "content_type": "image/*", "metadata": {"a": "b"}}));
    let for_rows = |key| picky.check(&Subject::new(&Event::sample(DELETE, json!({"key": key})), None), true);
    assert_eq!((for_rows("k"), for_rows("other")), (Ok(()), Err(Miss::Unmet(Condition::Prefix))));
}

#[test]
fn the_order_of_params_does_not_make_a_different_chain() {
    let chain = |params| rule(json!({"filters": [{"module": "builtin:redact", "params": params}]})).chain;
    assert_eq!(chain(json!({"a": 1, "b": 2})), chain(json!({"b": 2, "a": 1})));
    assert_ne!(chain(json!({"a": 1})), chain(json!({"a": 2})));
}

#[test]
fn the_index_offers_only_rules_that_can_match_the_bucket() {
    let rules = [json!({"bucket": "p*"}), json!({}), json!({"bucket": "logs"}), json!({"enabled": false})];
    let rules = rules.map(|conditions| Arc::new(rule(conditions)));
    let index = RuleIndex::new(&rules);
    let event = Event::sample(PUT, json!({"key": "a"}));
    assert_eq!(
        index.candidates(&Subject::new(&event, None)).into_iter().map(|rule| &*rule.spec().bucket).collect::<Vec<_>>(),
        ["photos", "p*"]
    );
}

#[test]
fn the_index_misses_no_match_and_keeps_the_order() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut word = move || {
        (0..random.usize(..4))
            .filter_map(|_| random.choice(["a", "A", "é", "É", "/", "long-long-long"]))
            .collect::<String>()
    };
    let conditions = |number: usize| {
        let (field, items) = match number % 4 {
            0 => ("prefix", Vec::from_iter((0..number % 3).map(|_| word()))),
            1 => ("suffix", vec![word(), word()]),
            2 => ("glob", vec![format!("{}**{}?{}", word(), word(), word())]),
            _ => ("glob", vec![format!("*{{{},{}}}**", word(), word()), word()]),
        };
        json!({field: items, "ignore_case": number.is_multiple_of(7)})
    };
    let rules: Vec<_> = (0..200).map(conditions).map(|conditions| Arc::new(rule(conditions))).collect();
    let index = RuleIndex::new(&rules);
    for key in (0..300).map(|_| word() + &word() + "a") {
        let event = Event::sample(PUT, json!({"key": key}));
        let subject = Subject::new(&event, None);
        let matches = |rule: &&Arc<Rule>| rule.check(&subject, false).is_ok();
        let candidates = index.candidates(&subject);
        assert!(candidates.len() < rules.len());
        assert!(
            candidates.into_iter().filter(matches).map(Arc::as_ptr).eq(rules.iter().filter(matches).map(Arc::as_ptr)),
            "{key}"
        );
    }
}

#[test]
fn of_a_thousand_ordinary_globs_only_a_few_are_tried() {
    for (glob, key) in [
        ("customers/c-N/**/*.{jpg,png}", "customers/c-417/2030/cat.jpg"),
        ("**/album-N/*.jpg", "photos/album-417/cat.jpg"),
        ("**/*.{aN,bN}", "data/table.b417"),
        ("a/very/long/start/that/all/rules/share/N/*", "a/very/long/start/that/all/rules/share/417/x"),
    ] {
        let rules: Vec<_> =
            (0..1000).map(|number| Arc::new(rule(json!({"glob": glob.replace('N', &number.to_string())})))).collect();
        let event = Event::sample(PUT, json!({"key": key}));
        let tried = RuleIndex::new(&rules).candidates(&Subject::new(&event, None)).len();
        assert!((1..=3).contains(&tried), "{glob}: {tried}");
        let cost: usize = rules.iter().map(|rule| rule.match_cost).sum();
        assert!(Some(cost as u64) < crate::api::Limits::default().match_cost);
    }
}
