//! One endpoint for the store and for notifications, with the nginx configuration from the manual.

use bucketsieve_tests::{Server, eventually, free_ports, manual::Page, minio, outside::programs};

use super::{ARN, CREDENTIAL, Clients, acme, listeners};

#[tokio::test]
async fn nginx_sends_notification_calls_here_and_all_else_to_minio() {
    let server = Server::start().await;
    let (tenant, hook) = acme(&server).await;
    let ingest = format!("{}/v1/ingest", server.admin.url);
    let settings = [("ENABLE", "on"), ("ENDPOINT", &ingest), ("AUTH_TOKEN", &tenant.minio.token)];
    let variables = settings.map(|(name, value)| (format!("MINIO_NOTIFY_WEBHOOK_{name}_sieve"), value));
    let minio = minio::start(&variables.each_ref().map(|(name, value)| (&**name, *value))).await;
    let store = format!("127.0.0.1:{}", minio.address.port);
    let direct = Clients::path_style(&format!("http://{store}")).await;

    let blocks = Page::named("s3-api").blocks;
    let front = format!("127.0.0.1:{}", free_ports());
    let block = |start: &str| &*blocks.iter().find(|block| block.text.starts_with(start)).unwrap().text;
    let http = block("upstream")
        .replace("127.0.0.1:9400", server.address())
        .replace("127.0.0.1:9000", &store)
        .replace("listen 8080", &format!("listen {front}"));
    let home = direct.home.path().to_str().unwrap();
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|name| format!("{name}_temp_path t;")).concat();
    // nginx looks its user up only as root.
    let main = "user root; daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
    std::fs::write(format!("{home}/nginx.conf"), format!("{main} http {{ access_log off; {temporary} {http} }}"))
        .unwrap();
    let mut nginx = direct.spawn(direct.command("servers", "nginx", &["-p", home, "-e", "stderr", "-c", "nginx.conf"]));
    nginx.wait_until("nginx listens", async |_| tokio::net::TcpStream::connect(&front).await.is_ok()).await;

    let clients = Clients::path_style(&format!("http://{front}")).await;
    clients.mc(&["mb", "s/photos"]).await.unwrap();
    direct.mc(&["event", "add", "s/photos", "arn:minio:sqs::sieve:webhook"]).await.unwrap();
    clients.mc(&["event", "add", "s/photos", ARN, "--event", "put"]).await.unwrap();
    let mut watch = clients.spawn(clients.command("servers", "mc", &["watch", "s/photos"]));
    listeners(&server, 1).await;

    // Its name must not make it a notification call.
    clients.mc(&["cp", &format!("{home}/nginx.conf"), "s/photos/events&notification"]).await.unwrap();
    assert_eq!(hook.wait_for(1).await[0].key(), "photos/events&notification");
    watch.wait_until("mc shows it", async |watch| watch.log().contains("events&notification")).await;
    assert!(!direct.mc(&["event", "ls", "s/photos"]).await.unwrap().contains(ARN));

    let mut relay = std::process::Command::new("/bin/sh");
    relay.args(["-c", block("curl")]).env_clear().env("PATH", programs("clients")).envs([
        ("MINIO_URL", &*direct.url),
        ("MINIO_USER", CREDENTIAL[0]),
        ("MINIO_PASSWORD", CREDENTIAL[1]),
        ("BUCKETSIEVE_URL", &server.admin.url),
        ("SOURCE_TOKEN", &tenant.minio.token),
    ]);
    let _relay = direct.spawn(relay);
    // Again and again, since nothing shows when the relay has connected.
    eventually("the bucket's rule to go", async || {
        clients.mc(&["rb", "--force", "s/photos"]).await.unwrap();
        clients.mc(&["mb", "s/photos"]).await.unwrap();
        tenant.items("/rules").await.is_empty().then_some(())
    })
    .await;
}
