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

fn subscribe(setup: &Setup<'_>, arn: &str, families: &[&str]) -> Vec<Step> {
    let args = setup.args;
    let events = if args.events.is_empty() { families.join(",") } else { args.events.join(",") };
    setup.for_each_bucket("Send each bucket's events.", |bucket| {
        format!("mc event add {} {arn} --event {events} --ignore-existing", quoted(&format!("{}/{bucket}", args.alias)))
    })
}

pub fn minio(setup: &Setup<'_>) -> Vec<Step> {
    let id = setup.id();
    let alias = quoted(&setup.args.alias);
    let settings = settings(setup, "/var/lib/minio/events");
    let pairs = settings.map(|(key, value)| format!("{key}={}", quoted(value))).join(" ");
    let steps = [
        Step::new(
            "Add the webhook and restart MinIO. With a queue_dir, it keeps events while bucketsieve is away. \
             MinIO must be able to write there; --queue-dir names another directory.",
            [
                // Joined, so that a store that has refused the settings is not restarted.
                format!("mc admin config set {alias} notify_webhook:{id} {pairs} &&"),
                // Without --json it needs a terminal. With --wait it can take the old process for the new one.
                format!("mc admin service restart {alias} --json &&"),
                format!("sleep 2 && mc ready {alias}"),
            ],
        ),
        Step {
            variables: variables("MINIO", &id, settings),
            ..Step::new("Or, in place of those, give MinIO these variables and restart it.", [])
        },
    ];
    steps.into_iter().chain(subscribe(setup, &format!("arn:minio:sqs::{id}:webhook"), &MINIO_EVENTS)).collect()
}

pub fn rustfs(setup: &Setup<'_>) -> Vec<Step> {
    let id = setup.id();
    let origin = setup.endpoint.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
    let mut variables = variables("RUSTFS", &id.to_uppercase(), settings(setup, "/opt/rustfs/events"));
    variables
        .extend(["RUSTFS_NOTIFY_ENABLE=true".to_owned(), format!("RUSTFS_OUTBOUND_ALLOW_ORIGINS={}", quoted(&origin))]);
    let about = "Give RustFS these variables and restart it. With a queue directory, it keeps events while bucketsieve is away.";
    let subscriptions = subscribe(setup, &format!("arn:rustfs:sqs::{id}:webhook"), &MINIO_EVENTS[..3]);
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
