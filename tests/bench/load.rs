//! A server with one rule to a webhook, and a lean client that posts to it.

use bucketsieve_tests::{Receiver, Server, Tenant, guests};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// The rule's filter, by its name in the tables.
pub const FILTERS: [&str; 2] = ["no filter", "Rust filter"];

/// The sender and the receiver share one thread, to leave the server as much of the machine as they can.
pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// Beside the build, since the system's temporary directory may be in memory, where a sync costs nothing.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

pub struct Setup {
    pub server: Server,
    pub tenant: Tenant,
    pub hook: Receiver,
}

impl Setup {
    pub async fn new(filter: &str) -> Self {
        Self::on(Server::start_in(scratch()).await, filter).await
    }

    pub async fn on(server: Server, filter: &str) -> Self {
        let tenant = server.tenant().await;
        let hook = Receiver::start().await;
        let mut filters = json!([]);
        if filter != FILTERS[0] {
            tenant.upload("pick", guests::example("pick")).await.ok();
            filters = json!([{"module": "pick", "params": {"min_size": 1000}}]);
        }
        tenant.route(hook.target(), filters).await;
        Self { server, tenant, hook }
    }

    pub async fn connect(&self) -> Sender {
        Sender::connect(self.server.address(), std::slice::from_ref(&self.tenant.minio.token)).await
    }
}

/// The usual 1,024 descriptors are too few for a thousand connections.
pub fn raise_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
}

pub struct Sender {
    stream: TcpStream,
    tokens: Vec<String>,
}

impl Sender {
    /// Events take the sources' `tokens` in turn.
    pub async fn connect(address: &str, tokens: &[String]) -> Self {
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream, tokens: tokens.to_vec() }
    }

    /// Posts one event with a key of its own, and waits for its 200.
    pub async fn post(&mut self, number: u64) {
        self.post_body(number, &crate::uploads::upload(number)).await;
    }

    pub async fn post_body(&mut self, number: u64, body: &str) {
        let request = format!(
            "POST /v1/ingest HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.tokens[number as usize % self.tokens.len()],
            body.len()
        );
        self.stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = Vec::with_capacity(512);
        // Ours is a JSON object, and every other server's is empty.
        let is_empty = |head: &[u8]| {
            head.ends_with(b"\r\n\r\n") && head.windows(10).any(|text| text.eq_ignore_ascii_case(b"length: 0\r"))
        };
        while !answer.ends_with(b"}") && !is_empty(&answer) {
            assert_ne!(self.stream.read_buf(&mut answer).await.unwrap(), 0, "the server hung up");
        }
        assert!(answer.starts_with(b"HTTP/1.1 200"), "{}", String::from_utf8_lossy(&answer));
    }
}

/// The number of a posted event, from what is delivered of it with or without the filter.
pub fn number_in(body: &[u8]) -> usize {
    let end = body.windows(4).position(|window| window == b".jpg").unwrap();
    str::from_utf8(&body[end - 9..end]).unwrap().parse().unwrap()
}

/// The number of each event in a request, which may be a batch.
pub fn numbers_in(body: &[u8]) -> Vec<usize> {
    if !body.starts_with(br#"{"items":"#) {
        return vec![number_in(body)];
    }
    str::from_utf8(body).unwrap().split(r#""Key":"#).skip(1).map(|item| number_in(item.as_bytes())).collect()
}
