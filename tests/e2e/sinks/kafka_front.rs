//! A relay in front of a mock cluster of one broker. It adds what the mock lacks: TLS, SASL, refusals and throttling.

use std::sync::{Arc, Mutex};

use base64::{Engine, engine::general_purpose::STANDARD};
use bucketsieve_tests::outside::Address;
use bytes::{Buf, BufMut};
use ring::{digest, hmac, pbkdf2};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet},
};
use tokio_rustls::TlsAcceptor;

const PRODUCE: i16 = 0;
const METADATA: i16 = 3;
const SASL_HANDSHAKE: i16 = 17;
const API_VERSIONS: i16 = 18;
const SASL_AUTHENTICATE: i16 = 36;

/// What to do with a produce request.
pub enum Act {
    /// Store it, and ask the client to slow down.
    Throttle,
    /// Answer for its first partition with this error code.
    Refuse(i16),
    /// Answer for this partition with this error code, and store the rest. The request must be for one topic.
    RefusePartition(i32, i16),
    /// Neither store it nor answer.
    Hang,
    /// Store it, and hang up instead of answering.
    HangUp,
}

struct Rules {
    own_port: u16,
    upstream: u16,
    /// The one SASL mechanism, for `tester` with the password `p@ss`.
    mechanism: Option<&'static str>,
    /// Gets the size of the request.
    judge: Mutex<Box<dyn FnMut(usize) -> Act + Send>>,
}

pub struct Front {
    pub port: u16,
    task: JoinHandle<()>,
}

impl Front {
    /// Wants a client certificate.
    pub async fn secure(mock: &Address) -> Self {
        Self::start(mock, Some(super::tls::acceptor(mock)), None, |_| Act::Throttle).await
    }

    pub async fn with_login(mock: &Address, mechanism: &'static str) -> Self {
        Self::start(mock, None, Some(mechanism), |_| Act::Throttle).await
    }

    pub async fn judging(mock: &Address, judge: impl FnMut(usize) -> Act + Send + 'static) -> Self {
        Self::start(mock, None, None, judge).await
    }

    async fn start(
        mock: &Address,
        tls: Option<TlsAcceptor>,
        mechanism: Option<&'static str>,
        judge: impl FnMut(usize) -> Act + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let rules =
            Arc::new(Rules { own_port: port, upstream: mock.port, mechanism, judge: Mutex::new(Box::new(judge)) });
        let task = tokio::spawn(async move {
            let mut relays = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let rules = Arc::clone(&rules);
                let tls = tls.clone();
                relays.spawn(async move {
                    match tls {
                        Some(tls) => relay(tls.accept(client).await?, &rules).await,
                        None => relay(client, &rules).await,
                    }
                });
            }
        });
        Self { port, task }
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn read(stream: &mut (impl AsyncRead + Unpin)) -> std::io::Result<Vec<u8>> {
    let mut frame = vec![0; stream.read_u32().await? as usize];
    stream.read_exact(&mut frame).await?;
    Ok(frame)
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let length = bytes.get_i16().max(0) as usize;
    bytes.split_off(..length).unwrap()
}

fn put_text(bytes: &mut Vec<u8>, text: &[u8]) {
    bytes.put_u16(text.len() as u16);
    bytes.put_slice(text);
}

async fn relay(mut client: impl AsyncRead + AsyncWrite + Unpin, rules: &Rules) -> std::io::Result<()> {
    let mut mock = TcpStream::connect(("127.0.0.1", rules.upstream)).await?;
    let mut login = Login { done: rules.mechanism.is_none(), exchanged: String::new() };
    loop {
        let request = read(&mut client).await?;
        let mut body = &request[..];
        let api = body.get_i16();
        let version = body.get_i16();
        let mut answer = body.get_u32().to_be_bytes().to_vec();
        take_text(&mut body);
        let mut forward = async || mock.write_all(&sized(&request)).await.and(read(&mut mock).await);
        match api {
            API_VERSIONS => {
                let known = [[PRODUCE, 7, 7], [METADATA, 4, 4], [SASL_HANDSHAKE, 1, 1], [SASL_AUTHENTICATE, 0, 0]];
                answer.put_i16(if version == 0 { 0 } else { 35 });
                answer.put_u32(known.len() as u32);
                known.as_flattened().iter().for_each(|number| answer.put_i16(*number));
            }
            SASL_HANDSHAKE => {
                let ours = rules.mechanism.unwrap().as_bytes();
                answer.put_i16(if take_text(&mut body) == ours { 0 } else { 33 });
                answer.put_u32(1);
                put_text(&mut answer, ours);
            }
            SASL_AUTHENTICATE => {
                let reply = login.step(rules.mechanism.unwrap(), str::from_utf8(&body[4..]).unwrap());
                answer.put_i16(if reply.is_some() { 0 } else { 58 });
                answer.put_i16(-1);
                answer.put_slice(&sized(reply.unwrap_or_default().as_bytes()));
            }
            _ if !login.done => return Ok(()),
            METADATA => {
                answer = forward().await?;
                let [theirs, ours] =
                    [rules.upstream, rules.own_port].map(|port| [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat());
                let at = answer.windows(theirs.len()).position(|window| window == theirs).unwrap();
                answer[at..at + ours.len()].copy_from_slice(&ours);
            }
            _ => {
                take_text(&mut body);
                assert_eq!(body.get_i16(), -1, "all replicas in sync must confirm");
                let act = rules.judge.lock().unwrap()(request.len());
                match act {
                    Act::Throttle => {
                        answer = forward().await?;
                        *answer.last_mut().unwrap() = 1;
                    }
                    Act::Refuse(code) => answer.extend(refusal(body, code)),
                    Act::RefusePartition(partition, code) => match without_partition(&request, body, partition) {
                        Some(rest) => {
                            mock.write_all(&sized(&rest)).await?;
                            answer = read(&mut mock).await?;
                            add_refusal(&mut answer, partition, code);
                        }
                        None => answer = forward().await?,
                    },
                    Act::Hang => std::future::pending().await,
                    Act::HangUp => return forward().await.map(drop),
                }
            }
        }
        client.write_all(&sized(&answer)).await?;
        client.flush().await?;
    }
}

/// `request` begins at its timeout.
fn refusal(mut request: &[u8], code: i16) -> Vec<u8> {
    request.advance(8);
    let mut answer = 1_u32.to_be_bytes().to_vec();
    put_text(&mut answer, take_text(&mut request));
    answer.put_u32(1);
    answer.put_slice(&request[4..8]);
    answer.put_i16(code);
    // Two offsets, a time, and the throttle.
    answer.put_bytes(0, 28);
    answer
}

/// `request` without its records for `partition`, if it has any. `body` is its end, from the timeout on.
fn without_partition(request: &[u8], mut body: &[u8], partition: i32) -> Option<Vec<u8>> {
    body.advance(8);
    take_text(&mut body);
    let mut rest = request[..request.len() - body.len()].to_vec();
    let count = body.get_u32();
    rest.put_u32(count - 1);
    let mut found = false;
    for _ in 0..count {
        let index = body.get_i32();
        let length = body.get_u32() as usize;
        let records = body.split_off(..length).unwrap();
        if index == partition {
            found = true;
        } else {
            rest.put_i32(index);
            rest.put_slice(&sized(records));
        }
    }
    found.then_some(rest)
}

/// Adds one partition's error to the answer for one topic.
fn add_refusal(answer: &mut Vec<u8>, partition: i32, code: i16) {
    let mut rest = &answer[8..];
    take_text(&mut rest);
    let count_at = answer.len() - rest.len();
    let mut added = Vec::new();
    added.put_u32(rest.get_u32() + 1);
    added.put_i32(partition);
    added.put_i16(code);
    // Two offsets and a time.
    added.put_bytes(0, 24);
    answer.splice(count_at..count_at + 4, added);
}

/// The server's side of PLAIN (RFC 4616) and SCRAM (RFC 5802).
struct Login {
    done: bool,
    exchanged: String,
}

impl Login {
    /// `None` refuses.
    fn step(&mut self, mechanism: &str, said: &str) -> Option<String> {
        let (derivation, algorithm) = match mechanism {
            "SCRAM-SHA-256" => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256),
            "SCRAM-SHA-512" => (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512),
            _ => {
                self.done = said == "\0tester\0p@ss";
                return self.done.then(String::new);
            }
        };
        if let Some(nonce) = said.strip_prefix("n,,n=tester,r=") {
            let challenge = format!("r={nonce}front,s={},i=4096", STANDARD.encode("salt"));
            self.exchanged = format!("{},{challenge}", &said["n,,".len()..]);
            return Some(challenge);
        }
        let (rest, proof) = said.split_once(",p=")?;
        let exchanged = format!("{},{rest}", self.exchanged);
        let mut salted = vec![0; algorithm.digest_algorithm().output_len()];
        pbkdf2::derive(derivation, 4096.try_into().unwrap(), b"salt", b"p@ss", &mut salted);
        let sign =
            |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(algorithm, key), text.as_bytes()).as_ref().to_vec();
        let client_key = sign(&salted, "Client Key");
        let signature = sign(digest::digest(algorithm.digest_algorithm(), &client_key).as_ref(), &exchanged);
        let expected: Vec<_> = client_key.iter().zip(signature).map(|(a, b)| a ^ b).collect();
        self.done = proof == STANDARD.encode(expected);
        self.done.then(|| format!("v={}", STANDARD.encode(sign(&sign(&salted, "Server Key"), &exchanged))))
    }
}
