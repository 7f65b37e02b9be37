//! A fake PostgreSQL that answers as no real one does. A tenant chooses its target's server.

use std::sync::{Arc, Mutex};

use bucketsieve_tests::{
    Server, assert_mentions,
    events::{delete, with},
};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

async fn read_body(client: &mut TcpStream) -> std::io::Result<Vec<u8>> {
    let mut body = vec![0; client.read_u32().await? as usize - 4];
    client.read_exact(&mut body).await?;
    Ok(body)
}

/// Accepts every statement, and says that each has one column of a type that PostgreSQL does not have.
async fn serve(mut client: TcpStream, heard: Arc<Mutex<String>>) -> std::io::Result<()> {
    const UNKNOWN_TYPE: u32 = 999_999;
    let column = message(b'T', &[&b"\0\x01key\0"[..], &[0; 6], &UNKNOWN_TYPE.to_be_bytes(), &[0; 8]].concat());
    let done = message(b'C', b"SELECT 0\0");
    let ready = message(b'Z', b"I");
    read_body(&mut client).await?;
    client.write_all(&[message(b'R', &[0; 4]), ready.clone()].concat()).await?;
    loop {
        let kind = client.read_u8().await?;
        let body = read_body(&mut client).await?;
        heard.lock().unwrap().push_str(&String::from_utf8_lossy(&body));
        let answer = match kind {
            b'Q' => [&column[..], &done, &ready].concat(),
            b'P' => message(b'1', &[]),
            b'B' => message(b'2', &[]),
            b'D' => [&message(b't', &[0; 2])[..], &column].concat(),
            b'E' => done.clone(),
            b'S' => ready.clone(),
            _ => Vec::new(),
        };
        client.write_all(&answer).await?;
    }
}

/// The library would ask about each type that the answer names in turn, one stack frame deeper each time.
#[tokio::test]
async fn the_server_is_never_asked_about_a_type() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://u@{}/d?sslmode=disable", listener.local_addr().unwrap());
    let heard = Arc::<Mutex<String>>::default();
    let shared = Arc::clone(&heard);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve(client, Arc::clone(&shared)));
        }
    });

    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.route(json!({"kind": "postgresql", "url": url, "table": "files", "format": "mirror"}), json!([])).await;
    tenant.send([with(delete("it's"), json!({"version_id": "1"}))]).await;
    tenant.drained("out").await;
    let heard = heard.lock().unwrap();
    assert!(!heard.contains("pg_type"));
    assert_mentions(&*heard, &["SELECT key::text", "'photos/it''s'"]);
}
