//! A connection to a NATS server, up to its greeting, and the frames that it sends after that.

use serde::Deserialize;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::net::{Dialer, Endpoint, Stream, StreamGuard};

/// Room for an error that quotes the subject, for each message of a batch.
const MAX_ANSWER_BYTES: usize = 1 << 20;
const MAX_FRAME_BYTES: u64 = 64 << 10;

#[derive(Deserialize)]
pub struct ServerInfo {
    pub max_payload: usize,
    #[serde(default)]
    pub headers: bool,
    #[serde(default)]
    pub nonce: String,
    #[serde(default)]
    tls_required: bool,
    #[serde(default)]
    tls_available: bool,
}

pub enum Frame {
    Pong,
    Error(String),
    Reply { subject: String, headers: Vec<u8>, body: Vec<u8> },
}

pub struct Wire {
    stream: BufReader<Stream>,
    pub guard: StreamGuard,
    pub server: ServerInfo,
}

impl Wire {
    /// The server greets in the clear and TLS starts after that, unless `tls_first`.
    pub async fn open(dialer: &Dialer, endpoint: &Endpoint, tls_first: bool) -> Result<Self, String> {
        if tls_first {
            let (stream, guard) = dialer.dial(endpoint, MAX_ANSWER_BYTES).await?;
            let mut stream = BufReader::new(stream);
            let server = greeting(&mut stream).await?;
            return Ok(Self { stream, guard, server });
        }
        let mut tcp = dialer.connect_tcp(endpoint).await?;
        let server = greeting(&mut BufReader::new(&mut tcp)).await?;
        let (stream, guard) = if !endpoint.secure && !server.tls_required {
            Stream::new(tcp, MAX_ANSWER_BYTES)
        } else if server.tls_required || server.tls_available {
            dialer.encrypt(endpoint, tcp, MAX_ANSWER_BYTES).await?
        } else {
            return Err("the server does not offer TLS".to_owned());
        };
        Ok(Self { stream: BufReader::new(stream), guard, server })
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.stream.write_all(bytes).await.map_err(failed)?;
        self.stream.flush().await.map_err(failed)
    }

    /// Answers the server's pings on the way, and notes a new `max_payload`.
    pub async fn next(&mut self) -> Result<Frame, String> {
        loop {
            let line = line(&mut self.stream).await?;
            match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
                ["PONG"] => return Ok(Frame::Pong),
                ["PING"] => self.write(b"PONG\r\n").await?,
                ["+OK"] => {}
                ["INFO", ..] => {
                    self.server.max_payload = info(&line).map_or(self.server.max_payload, |new| new.max_payload)
                }
                ["-ERR", ..] => {
                    return Ok(Frame::Error(line.trim()["-ERR".len()..].trim().trim_matches('\'').to_owned()));
                }
                ["MSG", subject, .., total] => return self.reply(subject, "0", total).await,
                ["HMSG", subject, .., head, total] => return self.reply(subject, head, total).await,
                _ => return Err(not_nats()),
            }
        }
    }

    async fn reply(&mut self, subject: &str, head: &str, total: &str) -> Result<Frame, String> {
        let sizes = head.parse::<usize>().ok().zip(total.parse::<usize>().ok());
        let (head, total) =
            sizes.filter(|(head, total)| head <= total && *total <= MAX_FRAME_BYTES as usize).ok_or_else(not_nats)?;
        let mut headers = vec![0; total + "\r\n".len()];
        self.stream.read_exact(&mut headers).await.map_err(failed)?;
        let body = headers.split_off(head);
        Ok(Frame::Reply { subject: subject.to_owned(), headers, body })
    }
}

async fn greeting(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<ServerInfo, String> {
    info(&line(stream).await?).ok_or_else(not_nats)
}

fn info(line: &str) -> Option<ServerInfo> {
    serde_json::from_str(line.strip_prefix("INFO ")?).ok()
}

async fn line(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<String, String> {
    let mut line = Vec::new();
    match stream.take(MAX_FRAME_BYTES).read_until(b'\n', &mut line).await.map_err(failed)? {
        0 => Err("NATS closed the connection".to_owned()),
        _ if !line.ends_with(b"\n") => Err(not_nats()),
        _ => Ok(String::from_utf8_lossy(&line).into_owned()),
    }
}

fn failed(error: std::io::Error) -> String {
    format!("the connection to NATS failed: {error}")
}

fn not_nats() -> String {
    "the server's answer is not one that NATS gives".to_owned()
}
