//! A TCP relay between two local ports, whose connections can be cut.

use std::sync::Arc;

use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::{JoinHandle, JoinSet},
};

pub struct Proxy {
    pub port: u16,
    cut: Arc<Notify>,
    task: JoinHandle<()>,
}

impl Proxy {
    pub async fn to(upstream: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let cut = Arc::new(Notify::new());
        let port = listener.local_addr().unwrap().port();
        let cuts = Arc::clone(&cut);
        let task = tokio::spawn(async move {
            let mut relays = JoinSet::new();
            loop {
                tokio::select! {
                    Ok((client, _)) = listener.accept() => drop(relays.spawn(relay(client, upstream))),
                    () = cuts.notified() => relays.shutdown().await,
                }
            }
        });
        Self { port, cut, task }
    }

    /// Closes every open connection, wherever in its exchange it is.
    pub fn cut(&self) {
        self.cut.notify_one();
    }
}

async fn relay(mut client: TcpStream, upstream: u16) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", upstream)).await?;
    client.set_nodelay(true).and_then(|()| server.set_nodelay(true))?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}
