//! Accepts connections, bounds them, and lets requests finish at a stop.

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use axum::{extract::Request, response::Response};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::{GracefulShutdown, Watcher},
};
use prometheus_client::metrics::counter::Counter;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

use super::connections::{Connection, Connections};

/// For the TLS handshake and the head of the first request.
const FIRST_HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// For each later head, and so also how long an idle connection is kept. It is longer than the 90 s of Go's clients,
/// so that they close first: MinIO without a queue loses the event that it sends into a closing connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_HEAD_BYTES: usize = 64 << 10;

/// How connections are taken.
pub struct SocketConfig {
    pub max_connections: usize,
    pub tls: Option<TlsAcceptor>,
    pub evictions: Counter,
}

impl SocketConfig {
    pub const DEFAULT_CONNECTIONS: usize = 8192;
}

impl Default for SocketConfig {
    fn default() -> Self {
        Self { max_connections: Self::DEFAULT_CONNECTIONS, tls: None, evictions: Counter::default() }
    }
}

/// What answers requests.
pub trait Site:
    Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static
{
}

impl<S: Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static> Site
    for S
{
}

/// Serves until `stop` ends, and then for up to `grace` while requests are open.
pub async fn serve(
    socket: TcpListener,
    socket_config: SocketConfig,
    site: impl Site,
    stop: impl Future<Output = ()>,
    grace: Duration,
) {
    let open = GracefulShutdown::new();
    let connections = Connections::new(socket_config.max_connections);
    let accept = async {
        loop {
            let (stream, peer) = match socket.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    // Most likely there are no descriptors left, and trying again at once would spin.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let (place, evicted) = connections.admit(peer.ip());
            socket_config.evictions.inc_by(evicted.into());
            let served = serve_connection(
                stream,
                socket_config.tls.clone(),
                site.clone(),
                Arc::clone(&place.connection),
                open.watcher(),
            );
            tokio::spawn(async move {
                let silence = async {
                    tokio::time::sleep(FIRST_HEAD_TIMEOUT).await;
                    if place.connection.has_had_request.load(Relaxed) {
                        std::future::pending().await
                    }
                };
                tokio::select! {
                    ended = served => ended.unwrap_or_else(|error| tracing::debug!(%error, "a connection ended badly")),
                    () = silence => {}
                    () = place.connection.evicted.notified() => {}
                }
            });
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(socket);
    if tokio::time::timeout(grace, open.shutdown()).await.is_err() {
        tracing::warn!("stopping with requests open");
    }
}

async fn serve_connection(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    site: impl Site,
    connection: Arc<Connection>,
    open: Watcher,
) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    // Ends a connection whose client has taken none of our answer for this long.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(Duration::from_secs(60)))?;
    let stream = match tls {
        Some(tls) => Either::Left(Box::new(tls.accept(stream).await?)),
        None => Either::Right(stream),
    };
    let service = service_fn(move |request| {
        connection.has_had_request.store(true, Relaxed);
        site.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_header_size(MAX_HEAD_BYTES);
    open.watch(http.serve_connection(TokioIo::new(stream), service)).await.map_err(std::io::Error::other)
}
