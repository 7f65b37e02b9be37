use std::{future::pending, path::Path};

use super::*;

async fn start(data_dir: &Path) -> Server {
    let data = DataArgs { data_dir: Some(data_dir.to_owned()), ..DataArgs::default() };
    let args = ServeArgs { data, listen: Some("127.0.0.1:0".to_owned()), ..ServeArgs::default() };
    Server::start(Config::resolve(args, |_| None).unwrap()).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_fails_when_a_core_task_ends_and_frees_its_data_for_the_next() {
    let dir = tempfile::tempdir().unwrap();
    let mut server = start(dir.path()).await;
    server.tasks.spawn("has a bug", async { panic!("a bug") });
    let error = server.run(pending()).await.unwrap_err().to_string();
    assert!(error.contains("the task that has a bug has failed"), "{error}");

    start(dir.path()).await.run(async {}).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_fails_when_deliveries_would_no_longer_start() {
    let dir = tempfile::tempdir().unwrap();
    let server = start(dir.path()).await;
    server.services.delivery.stop(GRACE).await;
    let error = server.run(pending()).await.unwrap_err().to_string();
    assert!(error.contains("the task that wakes the lanes has ended"), "{error}");
}
