//! The steps for stores that have a webhook in their own configuration.

use serde_json::json;

use super::{MINIO_EVENTS, Setup, Step, quoted};

fn settings<'a>(setup: &'a Setup<'_>, queue_dir: &'a str) -> [(&'static str, &'a str); 3] {
    let queue_dir = setup.args.queue_dir.as_deref().unwrap_or(queue_dir);
    [("endpoint", &setup.endpoint), ("auth_token", &setup.token), ("queue_dir", queue_dir)]
}

fn variables(store: &str, id: &str, settings: [(&str, &str); 3]) -> Vec<String> {
    let variable =
        |(key, value): (&str, &str)| format!("{store}_NOTIFY_WEBHOOK_{}_{id}={}", key.to_uppercase(), quoted(value));
    std::iter::once(("enable", "on")).chain(settings).map(variable).collect()
}

fn path(setup: &Setup<'_>, bucket: &str) -> String {
    quoted(&format!("{}/{bucket}", setup.args.alias)).into_owned()
}

fn add_event(setup: &Setup<'_>, bucket: &str, arn: &str, families: &[&str]) -> String {
    let args = setup.args;
    let events = if args.events.is_empty() { families.join(",") } else { args.events.join(",") };
    format!("mc event add {} {arn} --event {events} --ignore-existing", path(setup, bucket))
}

pub fn minio(setup: &Setup<'_>) -> Vec<Step> {
    let first = setup.id();
    let ids = Vec::from_iter(
        (1..=setup.args.queues).map(|number| if number == 1 { first.clone() } else { format!("{first}_q{number}") }),
    );
    let alias = quoted(&setup.args.alias);
    let settings = settings(setup, "/var/lib/minio/events");
    let [endpoint, token, queue_dir] = settings.map(|(key, value)| format!("{key}={}", quoted(value)));
    let add = format!("mc admin config set {alias} notify_webhook:$id {endpoint} {token}");
    let add = match setup.args.queue_dir {
        Some(_) => format!("{add} {queue_dir}"),
        // Only root can make the usual directory.
        None => format!("{add} {queue_dir} 2>/dev/null ||\n  {add} queue_dir=/var/tmp/minio-events"),
    };
    let mut steps = vec![
        Step::new(
            "Add the webhooks and restart MinIO. Each keeps its events in the queue_dir while bucketsieve is away. \
             In a container, name a directory on a volume with --queue-dir.",
            [
                format!("for id in {}; do\n  {add}\ndone", ids.join(" ")),
                // Without --json it needs a terminal. With --wait it can take the old process for the new one.
                format!("mc admin service restart {alias} --json"),
                format!("sleep 2; mc ready {alias}"),
            ],
        ),
        Step {
            variables: ids.iter().flat_map(|id| variables("MINIO", id, settings)).collect(),
            ..Step::new("Or, in place of those, give MinIO these variables and restart it.", [])
        },
    ];
    let arns = Vec::from_iter(ids.iter().map(|id| format!("arn:minio:sqs::{id}:webhook")));
    if setup.notify.is_empty() {
        let subscribe = |bucket: &str| {
            let place = setup.buckets.named.iter().position(|name| name == bucket).unwrap_or(0);
            let listed = format!("mc event list {}", path(setup, bucket));
            format!(
                "{listed} | grep -Eq ':{first}(_q[0-9]+)?:webhook' || {}",
                add_event(setup, bucket, &arns[place % arns.len()], &MINIO_EVENTS)
            )
        };
        steps.extend(setup.for_each_bucket(
            "Send each bucket's events. Spread the buckets over the queues, and keep each on one, which keeps its events in order.",
            subscribe,
        ));
    }
    steps.push(setup.connect(&arns));
    steps
}

pub fn rustfs(setup: &Setup<'_>) -> Vec<Step> {
    let id = setup.id();
    let origin = setup.endpoint.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
    let mut variables = variables("RUSTFS", &id.to_uppercase(), settings(setup, "/opt/rustfs/events"));
    variables
        .extend(["RUSTFS_NOTIFY_ENABLE=true".to_owned(), format!("RUSTFS_OUTBOUND_ALLOW_ORIGINS={}", quoted(&origin))]);
    let about = "Give RustFS these variables and restart it. With a queue directory, it keeps events while bucketsieve is away.";
    let arn = format!("arn:rustfs:sqs::{id}:webhook");
    let about_buckets =
        "Send each bucket's events. For expiries, also add s3:LifecycleExpiration:* to the entry, which mc cannot do.";
    let subscriptions =
        setup.for_each_bucket(about_buckets, |bucket| add_event(setup, bucket, &arn, &MINIO_EVENTS[..3]));
    std::iter::once(Step { variables, ..Step::new(about, []) }).chain(subscriptions).collect()
}

pub fn seaweedfs(setup: &Setup<'_>) -> Vec<Step> {
    let root = setup.source.buckets_path.as_deref().unwrap_or("/buckets").trim_end_matches('/');
    let lines = [
        "[notification.webhook]".to_owned(),
        "enabled = true".to_owned(),
        format!("endpoint = {}", json!(setup.endpoint)),
        format!("bearer_token = {}", json!(setup.token)),
        format!("path_prefixes = {}", json!([format!("{root}/")])),
        "workers = 1".to_owned(),
    ];
    vec![
        Step::new(
            "In each filer's working directory or in /etc/seaweedfs, add the webhook. One worker keeps events in order.",
            [format!("printf '%s\\n' {} >>notification.toml", lines.each_ref().map(|line| quoted(line)).join(" "))],
        ),
        Step::new("Restart the filers. They send each event once, so it is lost if bucketsieve is away.", []),
    ]
}
