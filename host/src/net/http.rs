//! One HTTP/1.1 connection. It follows no redirect and uses no proxy.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    client::conn::http1::{self, SendRequest},
    header::{HOST, HeaderValue, USER_AGENT},
};
use hyper_util::rt::TokioIo;

use super::{Dialer, Endpoint, Leash, Schemes};
use crate::model::causes;

pub const HTTP: Schemes = Schemes { plain: ("http", 80), secure: ("https", 443) };

/// Room for the status line, the headers and chunk framing.
const HEAD_BYTES: usize = 128 << 10;

pub struct HttpConnection {
    sender: SendRequest<Full<Bytes>>,
    host: HeaderValue,
    max_body: usize,
    body_patience: Duration,
    leash: Leash,
}

impl HttpConnection {
    /// Bodies of answers are cut after about `max_body` bytes.
    pub async fn open(dialer: &Dialer, endpoint: &Endpoint, max_body: usize) -> Result<Self, String> {
        let host = HeaderValue::try_from(endpoint.authority()).map_err(|error| error.to_string())?;
        let (stream, leash) = dialer.dial(endpoint, 2 * max_body + HEAD_BYTES).await.map_err(|e| e.to_string())?;
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(|error| causes(&error))?;
        tokio::spawn(driver);
        Ok(Self { sender, host, max_body, body_patience: Duration::MAX, leash })
    }

    /// Also cuts a body that takes longer than this, for a caller that only needs the status.
    pub fn with_body_patience(self, body_patience: Duration) -> Self {
        Self { body_patience, ..self }
    }

    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// Fails only if no status arrives: a server that has answered has decided, whatever becomes of the body.
    pub async fn send(&mut self, mut request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        let agent = const { HeaderValue::from_static(concat!("bucketsieve/", env!("CARGO_PKG_VERSION"))) };
        request.headers_mut().insert(HOST, self.host.clone());
        request.headers_mut().entry(USER_AGENT).or_insert(agent);
        self.leash.renew();
        self.sender.ready().await.map_err(|error| causes(&error))?;
        let response = self.sender.send_request(request.map(Full::new)).await.map_err(|error| causes(&error))?;
        let (head, mut incoming) = response.into_parts();
        let mut body = Vec::new();
        let read = async {
            while body.len() < self.max_body
                && let Some(Ok(frame)) = incoming.frame().await
            {
                body.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            }
        };
        let _ = tokio::time::timeout(self.body_patience, read).await;
        Ok(Response::from_parts(head, body.into()))
    }
}
