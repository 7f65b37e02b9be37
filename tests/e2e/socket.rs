//! The socket's bounds on connections and heads.

use bucketsieve_tests::{Server, assert_mentions};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

async fn start_of_a_request(server: &Server, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

/// What comes before the server closes the connection.
async fn rest(mut stream: TcpStream) -> String {
    let mut answer = Vec::new();
    let _reset = stream.read_to_end(&mut answer).await;
    String::from_utf8(answer).unwrap()
}

#[tokio::test]
async fn silent_connections_make_room_and_time_out() {
    let server = Server::start_with(tempfile::tempdir().unwrap(), "max_connections = 8").await;
    let tenant = server.tenant().await;
    let mut listener = tenant.listen("").await;
    let mut silent = Vec::new();
    for _ in 0..40 {
        silent.push(start_of_a_request(&server, "GET /-/healthy HTTP/1.1\r\nHost: a").await);
    }
    let whole = start_of_a_request(&server, "GET /-/healthy HTTP/1.1\r\nConnection: close\r\n\r\n").await;
    assert_mentions(rest(whole).await, &["200 OK"]);
    for stream in silent {
        assert_eq!(rest(stream).await, "");
    }
    tenant.send([bucketsieve_tests::events::put("a")]).await;
    assert_eq!(listener.key().await, "a");
}

#[tokio::test]
async fn a_huge_head_is_refused() {
    let server = Server::start().await;
    for headers in [format!("x: {}\r\n", "y".repeat(66_000)), "x: y\r\n".repeat(200)] {
        let stream = start_of_a_request(&server, &format!("GET /-/healthy HTTP/1.1\r\n{headers}\r\n")).await;
        assert_mentions(rest(stream).await, &[" 431 "]);
    }
}

#[tokio::test]
async fn a_tenants_stalled_bodies_hold_up_only_itself() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let other = server.tenant_with("other", serde_json::json!({})).await;
    let mut stalled = Vec::new();
    for (line, token, bytes) in
        [("PUT /v1/tenants/acme/rules/a", &tenant.token, 1 << 20), ("POST /v1/ingest", &tenant.native.token, 8 << 20)]
    {
        for _ in 0..40 {
            let head = format!("{line} HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Length: {bytes}\r\n\r\n{{");
            stalled.push(start_of_a_request(&server, &head).await);
        }
    }
    other.send([bucketsieve_tests::events::put("a")]).await;
    other.get("/rules").await.ok();
    server.admin.get("/v1/tenants/acme/rules").await.ok();
    drop(stalled);
    tenant.get("/rules").await.ok();
    tenant.send([bucketsieve_tests::events::put("a")]).await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn tls_follows_its_certificate_files() {
    use bucketsieve_tests::{ADMIN_TOKEN, Shell, eventually, outside::Address};

    // Each of these servers has an authority of its own.
    let [first, second] = ["nginx", "valkey"].map(|kind| Address::shared(kind).tls());
    let dir = tempfile::tempdir().unwrap();
    let mut shell = Shell::default();
    let folder = dir.path().to_owned();
    let install =
        |name: &str, from: &serde_json::Value| std::fs::write(folder.join(name), from[name].as_str().unwrap()).unwrap();
    ["cert", "key"].into_iter().for_each(|name| install(name, &first));
    let server = Server::start_with(dir, "tls_cert = 'cert'\ntls_key = 'key'").await;
    shell.export("URL", &format!("https://{}", server.address()));
    shell.export("TOKEN", ADMIN_TOKEN);
    shell.variables.push(("SSL_CERT_FILE".to_owned(), folder.join("ca").display().to_string()));
    install("ca", &first);
    shell.run("tenant list").await;
    assert!(server.admin.try_call("GET", "/-/healthy", &[], "").await.is_none());

    let logs = async |text: &str| {
        shell.try_run("tenant list").await;
        server.process.log().contains(text).then_some(())
    };
    install("cert", &second);
    eventually("a complaint", async || logs("keeping the old certificate").await).await;
    shell.run("tenant list").await;
    install("key", &second);
    eventually("the change", async || logs("serving a new certificate").await).await;
    shell.fails("tenant list", &["TLS"]).await;
    install("ca", &second);
    shell.run("tenant list").await;
}
