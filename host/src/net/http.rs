//! One HTTP/1.1 connection. It follows no redirect.

use std::{error::Error, future::poll_fn, io, pin::pin, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    body::Body,
    client::conn::http1::{self, Connection, SendRequest},
    header::{HOST, HeaderValue, USER_AGENT},
};
use hyper_util::rt::TokioIo;

use super::{Dialer, Endpoint, Schemes, Stream, StreamGuard};
use crate::printable::causes;

pub const HTTP: Schemes = Schemes { plain: ("http", 80), secure: ("https", 443) };

/// Room for the status line, the headers and chunk framing.
const HEAD_BYTES: usize = 128 << 10;

/// Why a request got no status.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    /// The server does not speak HTTP, or ended TLS with an alert. In TLS 1.3, the refusal of a client certificate
    /// comes only after the first request.
    #[error("{0}")]
    Protocol(String),
    #[error("{0}")]
    Interrupted(String),
}

impl From<hyper::Error> for HttpError {
    fn from(error: hyper::Error) -> Self {
        let cause = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        let is_tls = cause.is_some_and(|cause| cause.kind() == io::ErrorKind::InvalidData);
        if error.is_parse() || is_tls { Self::Protocol(causes(&error)) } else { Self::Interrupted(causes(&error)) }
    }
}

/// Most callers only pass the reason on.
impl From<HttpError> for String {
    fn from(error: HttpError) -> Self {
        error.to_string()
    }
}

pub struct HttpConnection {
    sender: SendRequest<Full<Bytes>>,
    /// It runs only within `send`, which saves two switches between tasks for each request. `None` once it has ended.
    driver: Option<Box<Connection<TokioIo<Stream>, Full<Bytes>>>>,
    host: HeaderValue,
    max_body: usize,
    body_timeout: Duration,
    guard: StreamGuard,
}

impl HttpConnection {
    /// Bodies of answers are cut after about `max_body` bytes.
    pub async fn open(dialer: &Dialer, endpoint: &Endpoint, max_body: usize) -> Result<Self, String> {
        let host = HeaderValue::try_from(endpoint.authority()).map_err(|error| error.to_string())?;
        let (stream, guard) = dialer.dial(endpoint, 2 * max_body + HEAD_BYTES).await?;
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(|error| causes(&error))?;
        Ok(Self { sender, driver: Some(Box::new(driver)), host, max_body, body_timeout: Duration::MAX, guard })
    }

    /// Also cuts a body that takes longer than this, for a caller that only needs the status.
    pub fn with_body_timeout(self, body_timeout: Duration) -> Self {
        Self { body_timeout, ..self }
    }

    /// That the server has hung up since the last request shows only in the next.
    pub fn is_closed(&self) -> bool {
        self.driver.is_none()
    }

    /// Like [`Self::is_closed`], but first reads what has come since the last request.
    pub fn has_hung_up(&mut self) -> bool {
        self.driver.take_if(|driver| driver.now_or_never().is_some());
        self.is_closed()
    }

    /// Fails only if no status arrives: a server that has answered has decided, whatever becomes of the body.
    pub async fn send(&mut self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let agent = const { HeaderValue::from_static(concat!("bucketsieve/", env!("CARGO_PKG_VERSION"))) };
        request.headers_mut().insert(HOST, self.host.clone());
        request.headers_mut().entry(USER_AGENT).or_insert(agent);
        self.guard.renew();
        drive(&mut self.driver, self.sender.ready()).await?;
        let response = self.sender.send_request(request.map(Full::new));
        let response = drive(&mut self.driver, response).await?;
        let (head, mut incoming) = response.into_parts();
        if incoming.is_end_stream() {
            return Ok(Response::from_parts(head, Bytes::new()));
        }
        let mut body = Vec::new();
        let read = async {
            while body.len() < self.max_body {
                match incoming.frame().await {
                    Some(Ok(frame)) => body.extend_from_slice(frame.data_ref().map_or(&[], |data| data)),
                    end => return end.is_none(),
                }
            }
            false
        };
        if tokio::time::timeout(self.body_timeout, drive(&mut self.driver, read)).await != Ok(true) {
            self.driver = None;
        }
        Ok(Response::from_parts(head, body.into()))
    }
}

/// Runs the connection while `work` waits for it. Dropping a driver that has ended fails all that still waits.
async fn drive<T>(driver: &mut Option<impl Future + Unpin>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|cx| {
        driver.take_if(|driver| driver.poll_unpin(cx).is_ready());
        work.as_mut().poll(cx)
    })
    .await
}
