//! A relay in front of a store, which holds back or cuts the answers to chosen requests.

use std::sync::Arc;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    None,
    /// The answer to a request with one of these texts in it waits until the fault is over.
    Hold(&'static [&'static str]),
    /// The connection ends after the start of such an answer.
    Cut(&'static [&'static str]),
}

pub struct Gate {
    pub url: String,
    fault: watch::Sender<Fault>,
    /// How many answers it has held back or cut.
    met: Arc<watch::Sender<usize>>,
    _task: JoinSet<()>,
}

impl Gate {
    pub async fn before(port: u16, fault: Fault) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (fault, faults) = watch::channel(fault);
        let met = Arc::new(watch::Sender::new(0));
        let counter = Arc::clone(&met);
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut relays = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                relays.spawn(relay(client, port, faults.clone(), Arc::clone(&counter)));
            }
        });
        Self { url, fault, met, _task: task }
    }

    pub fn set(&self, fault: Fault) {
        self.fault.send_replace(fault);
    }

    /// Waits until the store has answered a request that the fault is for.
    pub async fn met(&self) {
        bucketsieve_tests::eventually("the request", async || (*self.met.borrow() > 0).then_some(())).await;
    }
}

async fn relay(
    mut client: TcpStream,
    port: u16,
    mut faults: watch::Receiver<Fault>,
    met: Arc<watch::Sender<usize>>,
) -> std::io::Result<()> {
    let mut store = TcpStream::connect(("127.0.0.1", port)).await?;
    let mut asked = vec![0; 64 << 10];
    let mut answered = vec![0; 64 << 10];
    let mut request = String::new();
    loop {
        tokio::select! {
            length = client.read(&mut asked) => {
                let length @ 1.. = length? else { return Ok(()) };
                request = String::from_utf8_lossy(&asked[..length]).into_owned();
                store.write_all(&asked[..length]).await?;
            }
            length = store.read(&mut answered) => {
                let length @ 1.. = length? else { return Ok(()) };
                let fault = *faults.borrow();
                if matches!(fault, Fault::Hold(texts) | Fault::Cut(texts) if texts.iter().any(|text| request.contains(text))) {
                    met.send_modify(|count| *count += 1);
                    if let Fault::Cut(_) = fault {
                        return client.write_all(&answered[..length.min(1500)]).await;
                    }
                    drop(faults.wait_for(|now| *now != fault).await);
                }
                client.write_all(&answered[..length]).await?;
            }
        }
    }
}
