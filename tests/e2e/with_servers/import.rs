//! A move from a real MinIO: its own exports are imported, and the commands of `source setup` are run as printed.

use bucketsieve_tests::{Receiver, Server, Shell, assert_mentions, minio, outside::Own};

/// MinIO with the bucket `photos`, under the alias `store`.
struct Minio<'a> {
    server: Own,
    shell: &'a Shell,
}

impl<'a> Minio<'a> {
    async fn start(shell: &'a Shell, variables: &[(&str, &str)]) -> Self {
        let minio = Self { server: minio::start(variables).await, shell };
        minio.sh("mc mb store/photos").await;
        minio
    }

    async fn sh(&self, script: &str) {
        let mut sh = minio::shell(&self.shell.cwd, self.server.address.port);
        let output = sh.args(["-ec", script]).output().await.unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
    }
}

#[tokio::test]
async fn a_move_by_the_manual_keeps_the_consumers_fed() {
    let server = Server::start().await;
    let stored = Receiver::start().await;
    let from_variables = Receiver::start().await;
    let shell = Shell::admin(&server);
    let variables =
        [("MINIO_NOTIFY_WEBHOOK_ENABLE_Env_1", "on"), ("MINIO_NOTIFY_WEBHOOK_ENDPOINT_Env_1", &from_variables.url())];
    let minio = Minio::start(&shell, &variables).await;
    minio
        .sh(&format!(
            "mc admin config set store notify_webhook:1 endpoint={} auth_token='Basic hunter2'
             mc admin config set store notify_redis:1 enable=off address=127.0.0.1:1 key=log password=hunter2
             mc admin service restart store --json && sleep 2 && mc ready store
             mc event add store/photos arn:minio:sqs::1:webhook --event put --prefix 'a & b/'
             mc event add store/photos arn:minio:sqs::Env_1:webhook --event put --suffix .txt
             mc admin config export store >export
             mc admin config get store notify_webhook >get
             mc event ls store/photos --json >photos.json
             mc admin cluster bucket export store
             mkdir buckets; cd buckets; jar xf ../store-bucket-metadata.zip",
            stored.url()
        ))
        .await;
    assert_mentions(shell.run("import-minio get --check").await, &["webhook:1: `mc admin config get` does not show"]);
    assert_mentions(shell.run("import-minio export buckets").await, &["Writing 3 targets and 2 rules; 0 left out"]);
    assert_mentions(shell.run("import-minio photos.json").await, &["Writing 0 targets and 0 rules; 0 left out"]);

    // With MinIO's own rules gone, whatever arrives has come through bucketsieve.
    minio.sh("mc event rm store/photos --force").await;
    let queue = shell.cwd.join("queue&co");
    minio.sh(&shell.run(&format!("source setup store --queue-dir {}", queue.display())).await).await;
    minio.sh("echo x >file; mc cp file 'store/photos/a & b/c.jpg'; mc cp file store/photos/d.txt").await;
    let got = &stored.wait_for(1).await[0];
    assert_eq!((&*got.key(), got.header("authorization")), ("photos/a & b/c.jpg", "Basic hunter2"));
    assert_eq!(from_variables.wait_for(1).await[0].key(), "photos/d.txt");
    assert!(queue.join("minio-webhook-sieve_store").is_dir());

    minio.sh("mc admin config export store >export; mc event ls store/photos --json >photos.json").await;
    let again = shell.run("import-minio export photos.json").await;
    assert_mentions(again, &["webhook that feeds bucketsieve", "Writing 0 targets and 0 rules; 9 left out"]);
}

#[tokio::test]
async fn the_variables_that_setup_prints_do_the_same() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let shell = Shell::admin(&server);
    shell.run(&format!("target put hook kind=webhook url={}", hook.url())).await;
    shell.run("rule put all bucket=photos target=hook").await;
    let steps =
        shell.json(&format!("source setup my-store --queue-dir {}/queue", shell.cwd.display())).await["steps"].take();
    let lines =
        |step: usize, field: &str| steps[step][field].as_array().unwrap().iter().map(|line| line.as_str().unwrap());

    let variables: Vec<_> = lines(2, "variables").map(|line| line.split_once('=').unwrap()).collect();
    let minio = Minio::start(&shell, &variables).await;
    minio.sh(&lines(3, "commands").collect::<Vec<_>>().join("\n")).await;
    minio.sh("echo x >file; mc cp file store/photos/a").await;
    assert_eq!(hook.wait_for(1).await[0].key(), "photos/a");
}
