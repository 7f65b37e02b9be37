//! A connection that stays under its owner's control after it is handed to a client library.
//!
//! Libraries buffer whatever the peer sends and keep sockets open in background tasks. The [`StreamGuard`] bounds the
//! first and ends the second.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll, ready},
};

use futures_util::task::AtomicWaker;
use rustls::pki_types::CertificateDer;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

struct Shared {
    unread: AtomicUsize,
    cut: AtomicBool,
    reader: AtomicWaker,
    writer: AtomicWaker,
}

pub struct Stream {
    io: Box<dyn Io>,
    /// The server's own, if the stream is encrypted.
    pub(super) peer_certificate: Option<CertificateDer<'static>>,
    shared: Arc<Shared>,
}

/// Dropping it makes every further read and write of its [`Stream`] fail.
pub struct StreamGuard {
    budget: usize,
    shared: Arc<Shared>,
}

impl StreamGuard {
    /// Lets the peer send a full budget again. Call it before each exchange.
    pub fn renew(&self) {
        self.shared.unread.store(self.budget, SeqCst);
    }

    /// Whether the library has let go of the stream, as it does when the peer hangs up.
    pub fn is_closed(&self) -> bool {
        Arc::strong_count(&self.shared) == 1
    }
}

impl Drop for StreamGuard {
    fn drop(&mut self) {
        self.shared.cut.store(true, SeqCst);
        self.shared.reader.wake();
        self.shared.writer.wake();
    }
}

impl Stream {
    pub fn new(io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, budget: usize) -> (Self, StreamGuard) {
        let reader = AtomicWaker::new();
        let writer = AtomicWaker::new();
        let shared = Arc::new(Shared { unread: budget.into(), cut: false.into(), reader, writer });
        (Self { io: Box::new(io), peer_certificate: None, shared: Arc::clone(&shared) }, StreamGuard { budget, shared })
    }

    fn poll_guarded<T>(
        &mut self,
        waker: fn(&Shared) -> &AtomicWaker,
        cx: &mut Context<'_>,
        poll: impl FnOnce(Pin<&mut dyn Io>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        waker(&self.shared).register(cx.waker());
        if self.shared.cut.load(SeqCst) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        poll(Pin::new(&mut *self.io), cx)
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        ready!(self.poll_guarded(|shared| &shared.reader, cx, |io, cx| io.poll_read(cx, buf)))?;
        let read = buf.filled().len() - before;
        if self.shared.unread.fetch_update(SeqCst, SeqCst, |unread| unread.checked_sub(read)).is_err() {
            buf.set_filled(before);
            return Poll::Ready(Err(io::Error::other("the server's answer is too long")));
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_guarded(|shared| &shared.writer, cx, |io, cx| io.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_guarded(|shared| &shared.writer, cx, |io, cx| io.poll_write_vectored(cx, bufs))
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_guarded(|shared| &shared.writer, cx, |io, cx| io.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_guarded(|shared| &shared.writer, cx, |io, cx| io.poll_shutdown(cx))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, duplex, join, repeat, sink};

    use super::*;

    #[tokio::test]
    async fn an_endless_answer_runs_out_of_budget() {
        let (mut stream, guard) = Stream::new(join(repeat(0), sink()), 100);
        stream.read_exact(&mut [0; 100]).await.unwrap();
        guard.renew();
        stream.read_exact(&mut [0; 100]).await.unwrap();
        assert!(stream.read_u8().await.unwrap_err().to_string().contains("too long"));
    }

    #[tokio::test]
    async fn dropping_the_guard_ends_a_waiting_read() {
        let (ours, _theirs) = duplex(8);
        let (mut stream, guard) = Stream::new(ours, 100);
        let reading = tokio::spawn(async move { stream.read_u8().await });
        tokio::task::yield_now().await;
        drop(guard);
        assert_eq!(reading.await.unwrap().unwrap_err().kind(), io::ErrorKind::ConnectionAborted);
    }
}
