//! An HTTP connection that is opened when it is needed, and kept until others wait for a connection.

use std::time::Duration;

use bytes::Bytes;
use hyper::{Request, Response};

use super::{Dialer, Endpoint, HttpConnection};
use crate::budget::Permit;

pub struct KeptConnection {
    dialer: Dialer,
    max_body: usize,
    kept: Option<(HttpConnection, Option<Permit>)>,
}

impl KeptConnection {
    pub fn new(dialer: Dialer, max_body: usize) -> Self {
        Self { dialer, max_body, kept: None }
    }

    /// `request` may be sent twice, since the server may have closed a kept connection meanwhile. `timeout` leaves out the
    /// wait for the right to open one.
    pub async fn send(
        &mut self,
        endpoint: &Endpoint,
        request: impl Fn() -> hyper::http::Result<Request<Bytes>>,
        timeout: Duration,
    ) -> Result<Response<Bytes>, String> {
        let (mut kept, permit) = match self.kept.take() {
            Some((connection, permit)) => (Some(connection).filter(|connection| !connection.is_closed()), permit),
            None => (None, self.dialer.sockets.take().await),
        };
        let exchange = async {
            loop {
                let is_new = kept.is_none();
                let mut connection = match kept.take() {
                    Some(connection) => connection,
                    None => HttpConnection::open(&self.dialer, endpoint, self.max_body).await?,
                };
                let answer = connection.send(request().map_err(|error| error.to_string())?).await;
                if answer.is_ok() || is_new {
                    return Ok::<_, String>((connection, answer?));
                }
            }
        };
        let exchanged = tokio::time::timeout(timeout, exchange).await;
        let (connection, answer) = exchanged.map_err(|_| format!("no answer within {} s", timeout.as_secs()))??;
        self.kept = (!self.dialer.sockets.are_wanted_back()).then_some((connection, permit));
        Ok(answer)
    }
}
