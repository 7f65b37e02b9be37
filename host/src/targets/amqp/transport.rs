//! Runs lapin over a stream that our own dialler opened.
//!
//! lapin takes the type of its stream from its runtime, so it gets a runtime that has ours and can dial nothing.

use std::{
    io::{self, Read, Write},
    net::SocketAddr,
    os::fd::{AsFd, AsRawFd},
    time::{Duration, Instant},
};

use async_rs::{Runtime, Tokio, traits::Reactor, util::RuntimeParts};
use futures_util::{AsyncRead, AsyncWrite};
use lapin::{AsyncTcpStream, Connection, ConnectionProperties, uri::AMQPUri};
use parking_lot::Mutex;
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};

use crate::net::{Stream, StreamGuard};

const GOODBYE: Duration = Duration::from_secs(2);

pub async fn open(stream: Stream, login: AMQPUri) -> lapin::Result<Connection> {
    let runtime = Runtime::new(RuntimeParts::new(Tokio::current(), NoDialling(Tokio::current())));
    let stream = Mutex::new(Some(stream));
    let hand_over = async move |_, _| {
        let stream = stream.lock().take().ok_or_else(|| io::Error::from(io::ErrorKind::NotConnected))?;
        Ok(AsyncTcpStream::Plain(stream.compat()))
    };
    let properties = ConnectionProperties::default().with_connection_name("bucketsieve".into());
    Connection::connector(login, runtime, hand_over, properties).await
}

/// Says goodbye if the broker listens, so that its log stays quiet, and then cuts the stream.
pub fn close(connection: Connection, guard: StreamGuard) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(async move {
            let _ = tokio::time::timeout(GOODBYE, connection.close(200, "done".into())).await;
            drop(guard);
        });
    }
}

#[derive(Clone, Debug)]
struct NoDialling(Tokio);

impl Reactor for NoDialling {
    type TcpStream = Compat<Stream>;
    type Sleep = <Tokio as Reactor>::Sleep;

    fn register<H: Read + Write + AsFd + AsRawFd + Send + 'static>(
        &self,
        socket: H,
    ) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
        self.0.register(socket)
    }

    fn sleep(&self, duration: Duration) -> Self::Sleep {
        self.0.sleep(duration)
    }

    fn interval(&self, period: Duration) -> impl futures_util::Stream<Item = Instant> + Send + 'static {
        self.0.interval(period)
    }

    fn tcp_connect_addr(&self, _: SocketAddr) -> impl Future<Output = io::Result<Self::TcpStream>> + Send + 'static {
        std::future::ready(Err(io::ErrorKind::Unsupported.into()))
    }
}
