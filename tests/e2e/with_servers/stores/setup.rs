//! The steps that `source setup` prints, run as they are against a real MinIO.

use std::collections::BTreeSet;

use bucketsieve_tests::minio::{OpenMinio, shell};

use super::Sieve;

#[tokio::test]
async fn the_steps_spread_buckets_over_queues_keep_them_there_and_stop_at_an_error() {
    let (sieve, minio) = tokio::join!(Sieve::start(), OpenMinio::start(tempfile::tempdir().unwrap(), 0, "", ""));
    minio.sh("mc mb store/aaa store/bbb store/photos").await;
    let buckets = "--bucket bbb --bucket photos";

    // No user can make a directory below a file.
    let script = sieve.shell.run(&format!("source setup store {buckets} --queue-dir /dev/null/events")).await;
    let output = shell(&sieve.shell.cwd, minio.server.address.port).args(["-c", &script]).output().await.unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(!output.status.success() && !said.contains("restart") && !said.contains("ready"), "{said}");

    // Here the usual directory is refused, as it is for a MinIO that does not run as root.
    let other = sieve.shell.cwd.join("queues").display().to_string();
    let relocated =
        |script: String| script.replace("/var/lib/minio", "/dev/null").replace("/var/tmp/minio-events", &other);
    minio.sh(&relocated(sieve.shell.run(&format!("source setup store --rotate {buckets}")).await)).await;
    assert_eq!(std::fs::read_dir(&other).unwrap().count(), 8);
    let entries = async || minio.sh("mc event list store/bbb; mc event list store/photos").await;
    let before = entries().await;
    assert_eq!(BTreeSet::from_iter(before.lines().map(|line| line.split_whitespace().next())).len(), 2, "{before}");

    minio.sh(&relocated(sieve.shell.run(&format!("source setup store --rotate --bucket aaa {buckets}")).await)).await;
    assert_eq!(entries().await, before);
    minio.sh("echo x | mc pipe store/photos/a").await;
    assert_eq!(sieve.hook.wait_for(1).await[0].key(), "photos/a");
}
