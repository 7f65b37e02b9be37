//! The operator's targets as tenants use them, and the check that keeps those tenants apart.

use serde_json::{Map, Value};

use super::{Target, template::VARYING};
use crate::api::{Invalid, Name};

/// The settings that a tenant sees, besides `kind` and `enabled`.
pub(super) const SHOWN: [&str; 3] = ["format", "envelope", "visibility_timeout_seconds"];
/// Neither a filter nor a target's `headers` may set a name that starts like this one.
pub(super) const TENANT_HEADER: &str = "bucketsieve-tenant";

/// What tells the messages of several tenants apart on one target.
pub(super) enum Separation<'a> {
    /// Each message names its tenant in [`TENANT_HEADER`].
    Header,
    /// Each tenant gets only the messages of its own lane.
    Lanes,
    /// The setting `field` says where messages go, and its `template` must hold the tenant's name.
    Template { field: &'static str, template: &'a str },
}

impl Target {
    /// One of the operator's targets, for the use of `tenant`.
    pub fn parse_shared(tenant: &Name, name: Name, given: Map<String, Value>) -> Result<Self, Invalid> {
        Ok(Self { shared_with: Some(tenant.clone()), ..Self::parse(tenant, name, given)? })
    }

    /// Refuses a target on which one tenant could write under another's name.
    ///
    /// What passes is fixed text, the tenant's name, and then the end or a character that no name has. So the name
    /// can be read back from everything that is written, whatever follows it. A mirror's side keys and tables add
    /// such a character, and a name that is too long is refused, never cut.
    pub fn check_separates_tenants(&self) -> Result<(), Invalid> {
        let Separation::Template { field, template } = self.settings.separation()? else { return Ok(()) };
        let wrong = |message: &str| Err(Invalid::new(field, format!("is shared by several tenants, so {message}")));
        let Some((before, after)) = template.split_once("{tenant}") else {
            return wrong("it must hold `{tenant}`");
        };
        if let Some(varying) = VARYING.iter().find(|varying| before.contains(**varying)) {
            return wrong(&format!("`{varying}` must come after `{{tenant}}`"));
        }
        // Not a capital either, which a database may fold. A `{` may begin a placeholder.
        let sets_off = |c: char| c.is_ascii_punctuation() && c != '-';
        if !before.chars().next_back().is_none_or(sets_off)
            || !after.chars().next().is_none_or(|c| sets_off(c) && c != '{')
        {
            return wrong("`{tenant}` must be set off by a character that names cannot have, such as `.`, `_` or `/`");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use serde_json::json;

    use super::{super::KindName, *};
    use crate::{
        digest::ShortId,
        event::{Attributes, Event},
        targets::{Message, Outgoing, sql::table_names, template},
    };

    const KINDS: [(&str, &str, &str); 8] = [
        ("amqp", "amqp://h", "routing_key"),
        ("nats", "nats://h", "subject"),
        ("kafka", "kafka://h", "topic"),
        ("mqtt", "mqtt://h", "topic"),
        ("redis", "redis://h", "key"),
        ("elasticsearch", "http://h", "index"),
        ("postgresql", "postgres://u@h/d", "table"),
        ("mysql", "mysql://u@h/d", "table"),
    ];

    fn shared(tenant: &str, settings: &Value) -> Result<Target, Invalid> {
        Target::parse_shared(&tenant.parse().unwrap(), "t".parse().unwrap(), settings.as_object().unwrap().clone())
    }

    fn encode(target: &Target, bucket: &str, name: &str, attributes: &Attributes) -> Result<Message, String> {
        let record = json!({"eventName": name, "s3": {"bucket": {"name": bucket}, "object": {"key": "k"}}});
        let event = Event::from_record(&record.to_string()).unwrap();
        target.encode(&Outgoing { id: ShortId([0; 16]), original: &event, current: &event, emitted: None, attributes })
    }

    #[test]
    fn a_shared_webhook_names_its_tenant_and_shows_it_little() {
        let settings = json!({"kind": "webhook", "url": "http://inside/x", "headers": {"X-K": "v"}, "concurrency": 3});
        let target = shared("acme", &settings).unwrap();
        let headers = [(TENANT_HEADER.to_owned(), "other".to_owned())].into();
        let message = encode(&target, "b", "s3:x", &Attributes { headers, ..Attributes::default() }).unwrap();
        assert_eq!(message.headers[TENANT_HEADER], "acme");
        assert_eq!(
            json!(target.view("r")),
            json!({"name": "t", "kind": "webhook", "enabled": true, "envelope": "minio", "arn": "arn:minio:sqs:r:t:webhook"})
        );
        assert_eq!(target.check_separates_tenants(), Ok(()));
        let fixed = json!({"kind": "webhook", "url": "http://h", "headers": {"Bucketsieve-Tenant": "other"}});
        assert!(shared("acme", &fixed).is_err());
    }

    #[test]
    fn each_way_into_another_name_is_refused_with_its_reason() {
        let check = |settings: Value| shared("acme", &settings).unwrap().check_separates_tenants();
        let subject = |subject: &str| check(json!({"kind": "nats", "url": "nats://h", "subject": subject}));
        for good in ["{tenant}", "events.{tenant}.{bucket}.{route}", "{tenant}_{route}.{tenant}"] {
            assert_eq!(subject(good), Ok(()), "{good}");
        }
        for (bad, reason) in [
            ("events", "must hold `{tenant}`"),
            ("{route}.{tenant}", "`{route}` must come after"),
            ("{tenant}{route}", "set off"),
            ("{tenant}-{bucket}", "set off"),
            ("{tenant}X{bucket}", "set off"),
            ("x{tenant}", "set off"),
        ] {
            assert!(subject(bad).unwrap_err().message.contains(reason), "{bad}");
        }
        let by_headers =
            json!({"kind": "amqp", "url": "amqp://h", "routing_key": "{tenant}", "exchange_type": "headers"});
        assert_eq!(check(by_headers).unwrap_err().field, "exchange_type");
    }

    /// Every name that this tenant's messages can touch, as the server tells names apart.
    fn names(target: &Target, tenant: &str, text: &str, random: &mut fastrand::Rng) -> Vec<String> {
        const WORDS: [&str; 12] = ["a", "b", "a-b", "a.b", "a_b", ".a", "a.", "b.a.b", "-b", "_", ":a", "A"];
        let tenant = tenant.parse().unwrap();
        match target.common.kind {
            KindName::Redis | KindName::Elasticsearch => {
                let key = template::fixed("key", text, &tenant).unwrap();
                ["", ":versions", ":removed"].map(|side| format!("{key}{side}")).into()
            }
            kind @ (KindName::Postgresql | KindName::Mysql) => table_names(kind, text, &tenant),
            kind => (0..30)
                .filter_map(|_| {
                    let [bucket, name, route] = [(); 3].map(|()| random.choice(WORDS).unwrap());
                    let route = random.bool().then(|| route.replace(':', "/"));
                    encode(target, bucket, name, &Attributes { route, ..Attributes::default() }).ok()?.routing_key
                })
                .map(|name| if kind == KindName::Kafka { name.replace('.', "_") } else { name })
                .collect(),
        }
    }

    #[test]
    fn two_tenants_meet_only_under_a_template_that_is_refused() {
        const PIECES: [&str; 15] = [
            "{tenant}", "{tenant}", "{tenant}", "{bucket}", "{event}", "{route}", ".", ".", "_", "-", "/", ":", "a",
            "B", "\"",
        ];
        let long = "a".repeat(50);
        let tenants =
            ["a", "b", "ab", "a-b", "aa", "a-", &long, &format!("{long}aaaab"), &format!("{long}{:a<13}", "")];
        let mut random = fastrand::Rng::with_seed(6);
        let mut passed = 0;
        let mut met = 0;
        for _ in 0..4000 {
            let text: String = (0..random.usize(1..6)).map(|_| random.choice(PIECES).unwrap()).collect();
            let (kind, url, field) = random.choice(KINDS).unwrap();
            let mut settings = json!({"kind": kind, "url": url, field: text});
            if field == "table" {
                settings["format"] = "mirror".into();
            }
            let mut owners = HashMap::new();
            let mut meet = false;
            let mut passes = false;
            for tenant in tenants {
                let Ok(target) = shared(tenant, &settings) else { continue };
                passes |= target.check_separates_tenants().is_ok();
                for name in names(&target, tenant, &text, &mut random) {
                    meet |= *owners.entry(name).or_insert(tenant) != tenant;
                }
            }
            assert!(!(passes && meet), "{settings}");
            passed += usize::from(passes);
            met += usize::from(meet && text.contains("{tenant}"));
        }
        assert!(passed > 200 && met > 50, "the search is too weak: {passed} passed, {met} met");
    }
}
