use bucketsieve_tests::{Server, assert_mentions};

use super::{gzip, sources};

#[tokio::test]
async fn every_kind_refuses_what_is_past_the_limits_and_goes_on() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let bomb = gzip(&vec![b' '; 1 << 20]).repeat(200);
    let empty_parts = gzip(b"").repeat(100_000);
    for (source, body) in sources(&server, &tenant).await {
        let post = async |body: &[u8]| source.call("POST", "/v1/ingest", body.to_vec()).await;
        post(&bomb).await.refused(413, &["once decompressed", "8388608"]);
        post(&empty_parts).await.refused(400, &["more than 256 parts"]);
        post(&gzip(body.to_string().as_bytes())[..60]).await.refused(400, &["cannot be decompressed"]);
        post("[".repeat(1 << 20).as_bytes()).await.refused(400, &["not JSON"]);
        post("{}".repeat(100_001).as_bytes()).await.refused(400, &["more than 100000 records"]);
        let brotli = source.try_call("POST", "/v1/ingest", &[("content-encoding", "br")], "x").await;
        brotli.unwrap().refused(415, &["send gzip"]);

        let nested = format!(r#""deep":{}{},"key":"#, "[".repeat(10_000), "]".repeat(10_000));
        let deep = post(body.to_string().replacen(r#""key":"#, &nested, 1).as_bytes()).await;
        assert_mentions(deep.text(), &["64 levels"]);

        let padded = format!("{body}{}", " ".repeat(1 << 20));
        assert_eq!(post(&gzip(padded.as_bytes())).await.ok()["accepted"], 1);
    }
    tenant.call("PUT", "/sources/any", bomb).await.refused(413, &["too large"]);
}
