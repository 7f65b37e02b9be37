//! The scanner must read any valid JSON as serde_json does. Envelopes are generated from fixed seeds.

use bucketsieve_sdk::{Event, Json, Verdict, key};
use serde_json::{Value, json};

const ROUNDS: u64 = 5000;

/// Every name that the scanner looks for, so that they also turn up where they mean nothing.
const NAMES: &str = "Records s3 bucket object name key size eTag contentType userMetadata \
    versionId sequencer eventName eventTime";
const PIECES: &[&str] = &[
    "a",
    "long-enough-for-a-word",
    "\"",
    "\\",
    "\\\"",
    "}",
    "]",
    "{",
    "[",
    ",",
    ":",
    " ",
    "\n",
    "\0",
    "/",
    "é",
    "語",
    "😀",
    "+",
    "%2F",
    "%",
    "\"key\":\"x\"",
    "#",
    "\u{a2}",
];
const SCALARS: &str = "null true false 0 7 -1 -0 1.5 2e3 18446744073709551615 18446744073709551616";

struct Writer {
    state: u64,
    text: String,
}

impl Writer {
    fn envelope(seed: u64) -> String {
        let mut writer = Self { state: seed, text: String::new() };
        writer.space();
        writer.object(&["Records"], 0);
        writer.space();
        writer.text
    }

    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        let words: Vec<_> = words.split(' ').collect();
        words[self.below(words.len())]
    }

    fn space(&mut self) {
        while self.below(4) == 0 {
            let space = [' ', '\t', '\r', '\n'][self.below(4)];
            self.text.push(space);
        }
    }

    fn phrase(&mut self) -> String {
        (0..self.below(6)).map(|_| PIECES[self.below(PIECES.len())]).collect()
    }

    fn string(&mut self, text: &str) {
        self.text.push('"');
        for char in text.chars() {
            if self.below(16) == 0 {
                for unit in char.encode_utf16(&mut [0; 2]) {
                    self.text += &format!("\\u{unit:04x}");
                }
            } else {
                let quoted = json!(char).to_string();
                self.text += &quoted[1..quoted.len() - 1];
            }
        }
        self.text.push('"');
    }

    fn sequence<T>(&mut self, [open, close]: [char; 2], items: Vec<T>, write: impl Fn(&mut Self, T)) {
        self.text.push(open);
        self.space();
        for (index, item) in items.into_iter().enumerate() {
            self.text.extend((index > 0).then_some(','));
            self.space();
            write(self, item);
            self.space();
        }
        self.text.push(close);
    }

    /// Most of the usual members and some strays, in any order. Names may repeat.
    fn object(&mut self, usual: &[&str], depth: usize) {
        let mut names: Vec<String> = usual.iter().map(|&name| name.into()).collect();
        names.retain(|_| self.below(20) > 0);
        for _ in 0..self.below(3) {
            names.push(if self.below(2) == 0 { self.word(NAMES).into() } else { self.phrase() });
        }
        for index in 1..names.len() {
            names.swap(index, self.below(index + 1));
        }
        self.sequence(['{', '}'], names, |this, name| {
            this.string(&name);
            this.space();
            this.text.push(':');
            this.space();
            this.value(&name, depth + 1);
        });
    }

    fn value(&mut self, name: &str, depth: usize) {
        let strays = ["", "record", "list", "size"];
        let shape = match self.below(20) {
            _ if depth > 7 => "",
            0..2 => strays[self.below(strays.len())],
            _ => name,
        };
        match shape {
            "Records" => {
                let records = vec!["record"; [0, 1, 1, 1, 1, 1, 1, 2][self.below(8)]];
                self.sequence(['[', ']'], records, |this, it| this.value(it, depth + 1));
            }
            "list" => {
                let items = (0..self.below(4)).map(|_| self.word(NAMES)).collect();
                self.sequence(['[', ']'], items, |this, it| this.value(it, depth + 1));
            }
            "record" => self.object(&["eventName", "eventTime", "s3"], depth),
            "s3" => self.object(&["bucket", "object"], depth),
            "bucket" => self.object(&["name"], depth),
            "object" => {
                self.object(&["key", "size", "eTag", "contentType", "userMetadata", "versionId", "sequencer"], depth)
            }
            "userMetadata" => self.object(&["key", "size"], depth),
            "size" => {
                let scalar = self.word(SCALARS);
                self.text += scalar;
            }
            _ => {
                let phrase = self.phrase();
                self.string(&phrase);
            }
        }
    }
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn open_all(value: &mut Json) {
    value.members_mut().into_iter().flatten().for_each(|(_, child)| open_all(child));
    value.items_mut().into_iter().flatten().for_each(open_all);
}

#[test]
fn the_view_agrees_with_serde_json() {
    let mut with_key = 0;
    for text in (0..ROUNDS).map(Writer::envelope) {
        let (event, parsed) = (Event::new(&text), parse(&text));
        let record = &parsed["Records"][0];
        let object = &record["s3"]["object"];
        let or_empty = |value: &Value| value.as_str().unwrap_or_default().to_owned();

        assert_eq!(event.name(), or_empty(&record["eventName"]), "{text}");
        assert_eq!(event.bucket(), or_empty(&record["s3"]["bucket"]["name"]), "{text}");
        assert_eq!(event.key(), key::decode(&or_empty(&object["key"])), "{text}");
        assert_eq!(event.size(), object["size"].as_u64(), "{text}");
        for (seen, expected) in [
            (event.time(), &record["eventTime"]),
            (event.etag(), &object["eTag"]),
            (event.content_type(), &object["contentType"]),
            (event.version_id(), &object["versionId"]),
            (event.sequencer(), &object["sequencer"]),
            (event.metadata("KEY"), &object["userMetadata"]["key"]),
        ] {
            assert_eq!(seen.as_deref(), expected.as_str(), "{text}");
        }
        let got: Option<Value> = event.get(&["s3", "object"]).unwrap();
        assert_eq!(&got.unwrap_or_default(), object, "{text}");
        with_key += u64::from(!event.key().is_empty());
    }
    assert!(with_key > ROUNDS / 4, "only {with_key} envelopes had a key");
}

#[test]
fn edits_agree_with_serde_json() {
    let mut edited = 0;
    for text in (0..ROUNDS).map(Writer::envelope) {
        let mut expected = parse(&text);
        let object = expected.pointer_mut("/Records/0/s3/object");
        let Some(object) = object.and_then(Value::as_object_mut) else {
            continue;
        };
        object.insert("key".into(), "a+%22b%22".into());
        object.retain(|name, _| name != "size");

        let mut envelope = Event::new(&text).edit();
        envelope.set_key("a \"b\"");
        envelope.remove(&["s3", "object", "size"]);
        if edited % 2 == 0 {
            open_all(envelope.record());
        }
        let Verdict::Rewrite(written) = envelope.rewrite() else { panic!("not a rewrite") };
        assert_eq!(parse(&written), expected, "{text}");
        edited += 1;
    }
    assert!(edited > ROUNDS / 4, "only {edited} envelopes had an object");
}

#[test]
fn any_key_survives_encoding() {
    let mut writer = Writer { state: 1, text: String::new() };
    for _ in 0..ROUNDS {
        let plain = writer.phrase();
        assert_eq!(key::decode(&key::encode(&plain)), plain);
    }
}

#[test]
fn text_that_is_cut_short_causes_no_panic() {
    for text in (0..40).map(Writer::envelope) {
        for (end, _) in text.char_indices().take(600) {
            let event = Event::new(&text[..end]);
            assert!(event.all_metadata().count() <= end);
            let mut envelope = event.edit();
            envelope.set_key("k");
            assert!(envelope.record().to_string().contains(r#""key":"k""#));
        }
    }
}
