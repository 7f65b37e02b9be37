//! TLS for MySQL through our own dialler.
//!
//! The library takes no stream, and its own TLS accepts fewer certificates than ours. So it connects to a Unix socket of
//! ours, which it knows to be private, and this relays its packets. The request for TLS is one more packet in the login,
//! so the later packets of the login are renumbered.

use std::io;

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, UnixListener, UnixStream},
};

use crate::net::{Dialer, Endpoint};

const CLIENT_SSL: u16 = 0x0800;
/// The request for TLS is the start of the login's first packet.
const SSL_REQUEST_BYTES: usize = 32;
const OK: u8 = 0x00;
const ERROR: u8 = 0xff;

pub struct Tunnel {
    listener: UnixListener,
    /// What the library connects to.
    pub path: String,
}

struct Packet {
    number: u8,
    payload: Vec<u8>,
}

impl Packet {
    async fn read(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let [low, middle, high, number] = from.read_u32_le().await?.to_le_bytes();
        let mut payload = vec![0; u32::from_le_bytes([low, middle, high, 0]) as usize];
        from.read_exact(&mut payload).await?;
        Ok(Self { number, payload })
    }

    async fn write(&self, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let [low, middle, high, _] = (self.payload.len() as u32).to_le_bytes();
        to.write_all(&[&[low, middle, high, self.number], &self.payload[..]].concat()).await?;
        to.flush().await
    }

    /// For a greeting. The flags follow the version's text, a connection id, a nonce and a filler.
    fn offers_tls(&self) -> bool {
        let flags =
            self.payload.iter().position(|byte| *byte == 0).and_then(|end| self.payload.get(end + 14..)?.first_chunk());
        flags.is_some_and(|flags| u16::from_le_bytes(*flags) & CLIENT_SSL != 0)
    }
}

fn failed(error: io::Error) -> String {
    format!("the connection to MySQL failed: {error}")
}

impl Tunnel {
    pub fn listen() -> Result<Self, String> {
        let name = format!("bucketsieve-{:032x}", fastrand::u128(..));
        // On Linux, a socket needs no file.
        let path = match cfg!(target_os = "linux") {
            true => format!("\0{name}"),
            false => std::env::temp_dir().join(name).display().to_string(),
        };
        Ok(Self { listener: UnixListener::bind(&path).map_err(failed)?, path })
    }

    /// Ends once TLS is set up. The relay then runs until either side hangs up.
    pub async fn serve(self, dialer: &Dialer, endpoint: &Endpoint) -> Result<(), String> {
        let mut library = self.accept().await.map_err(failed)?;
        drop(self);
        let mut tcp = dialer.connect_tcp(endpoint).await?;
        let Some(login) = ask_for_tls(&mut library, &mut tcp).await? else { return Ok(()) };
        let (mut server, guard) = dialer.encrypt(endpoint, tcp, usize::MAX).await?;
        login.write(&mut server).await.map_err(failed)?;
        tokio::spawn(async move {
            let _guard = guard;
            let (from_library, to_library) = library.split();
            let (from_server, to_server) = tokio::io::split(server);
            tokio::select! {
                _ = upward(from_library, to_server) => {}
                _ = downward(from_server, to_library) => {}
            }
        });
        Ok(())
    }

    /// Any process of the machine can connect, and must not get a connection with our client certificate.
    async fn accept(&self) -> io::Result<UnixStream> {
        loop {
            let (stream, _) = self.listener.accept().await?;
            if stream.peer_cred()?.pid() == Some(std::process::id().cast_signed()) {
                return Ok(stream);
            }
        }
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        if !self.path.starts_with('\0') {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

/// Returns the packet that must be sent first under TLS. `None` if the server has refused, which the library has heard.
async fn ask_for_tls(library: &mut UnixStream, server: &mut TcpStream) -> Result<Option<Packet>, String> {
    let greeting = Packet::read(server).await.map_err(failed)?;
    let is_refusal = greeting.payload.first() == Some(&ERROR);
    if !is_refusal && !greeting.offers_tls() {
        return Err("the server does not offer TLS".to_owned());
    }
    greeting.write(library).await.map_err(failed)?;
    if is_refusal {
        return Ok(None);
    }
    let mut payload = Packet::read(library).await.map_err(failed)?.payload;
    let start = payload.first_chunk_mut::<SSL_REQUEST_BYTES>().ok_or("the server's greeting is not MySQL's")?;
    start[1] |= CLIENT_SSL.to_le_bytes()[1];
    Packet { number: 1, payload: start.to_vec() }.write(server).await.map_err(failed)?;
    Ok(Some(Packet { number: 2, payload }))
}

/// The first command after the login has the number 0.
async fn upward(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<u64> {
    loop {
        let packet = Packet::read(&mut from).await?;
        if packet.number == 0 {
            packet.write(&mut to).await?;
            return tokio::io::copy(&mut from, &mut to).await;
        }
        Packet { number: packet.number.wrapping_add(1), ..packet }.write(&mut to).await?;
    }
}

async fn downward(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<u64> {
    loop {
        let packet = Packet::read(&mut from).await?;
        let ends_login = matches!(packet.payload.first(), Some(&OK | &ERROR));
        Packet { number: packet.number.wrapping_sub(1), ..packet }.write(&mut to).await?;
        if ends_login {
            return tokio::io::copy(&mut from, &mut to).await;
        }
    }
}
