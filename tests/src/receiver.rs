//! A webhook receiver that records what it gets, and can be told how to answer.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::{BodyExt, Full};
use hyper::{HeaderMap, Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    task::{JoinHandle, JoinSet},
};

use crate::{eventually, free_ports};

#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub at: Instant,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// The envelope's `Key`.
    pub fn key(&self) -> String {
        self.json()["Key"].as_str().unwrap().to_owned()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

#[derive(Clone, Copy)]
pub enum Reply {
    Status(u16),
    /// A 200 that is not recorded.
    Forget,
    /// A 200 with this body, which is not recorded either.
    Body(&'static str),
    /// A 200 after this long.
    Late(Duration),
    /// A 429 whose `Retry-After` has this many seconds.
    RetryAfter(u64),
    Never,
}

type Judge = Box<dyn FnMut(&Received) -> Reply + Send>;

struct State {
    judge: Judge,
    /// What was answered with a 2xx.
    taken: Vec<Received>,
    requests: usize,
}

pub struct Receiver {
    pub port: u16,
    state: Arc<Mutex<State>>,
    task: Option<JoinHandle<()>>,
}

impl Receiver {
    pub async fn start() -> Self {
        let mut receiver = Self::closed();
        receiver.open().await;
        receiver
    }

    /// A receiver that refuses connections until [`Self::open`].
    pub fn closed() -> Self {
        let state = State { judge: Box::new(|_| Reply::Status(200)), taken: Vec::new(), requests: 0 };
        Self { port: free_ports(), state: Arc::new(Mutex::new(state)), task: None }
    }

    pub async fn open(&mut self) {
        let listener = TcpListener::bind(("127.0.0.1", self.port)).await.unwrap();
        let state = Arc::clone(&self.state);
        self.task = Some(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).unwrap();
                let state = Arc::clone(&state);
                let service = service_fn(move |request| answer(Arc::clone(&state), request));
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        }));
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/hook", self.port)
    }

    /// The settings of a target that leads here.
    pub fn target(&self) -> Value {
        json!({"kind": "webhook", "url": self.url()})
    }

    pub fn reply(&self, judge: impl FnMut(&Received) -> Reply + Send + 'static) {
        self.state.lock().unwrap().judge = Box::new(judge);
    }

    /// What was answered with a 2xx, in order.
    pub fn taken(&self) -> Vec<Received> {
        self.state.lock().unwrap().taken.clone()
    }

    /// How many requests have come, however they were answered.
    pub fn requests(&self) -> usize {
        self.state.lock().unwrap().requests
    }

    pub fn keys(&self) -> Vec<String> {
        self.taken().iter().map(Received::key).collect()
    }

    pub async fn wait_for(&self, count: usize) -> Vec<Received> {
        eventually(&format!("{count} deliveries"), async || {
            (self.state.lock().unwrap().taken.len() >= count).then_some(())
        })
        .await;
        self.taken()
    }

    /// Waits until `count` requests have come, however they were answered.
    pub async fn wait_for_requests(&self, count: usize) {
        eventually(&format!("{count} requests"), async || (self.state.lock().unwrap().requests >= count).then_some(()))
            .await;
    }
}

async fn answer(state: Arc<Mutex<State>>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    // A sender that is killed leaves half a request.
    let Ok(body) = body.collect().await else { return Ok(Response::default()) };
    let received = Received {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        headers: head.headers,
        body: body.to_bytes(),
        at: Instant::now(),
    };
    let reply = {
        let mut state = state.lock().unwrap();
        let reply = (state.judge)(&received);
        state.requests += 1;
        state.taken.extend(matches!(reply, Reply::Status(200..300) | Reply::Late(_)).then_some(received));
        reply
    };
    Ok(match reply {
        Reply::Forget | Reply::Status(200) => Response::default(),
        Reply::Status(status) => {
            Response::builder().status(status).header("location", "/moved").body("as told".into()).unwrap()
        }
        Reply::Late(delay) => tokio::time::sleep(delay).map(|()| Response::default()).await,
        Reply::RetryAfter(seconds) => {
            Response::builder().status(429).header("retry-after", seconds).body(Full::default()).unwrap()
        }
        Reply::Body(body) => Response::new(body.into()),
        Reply::Never => std::future::pending().await,
    })
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}
