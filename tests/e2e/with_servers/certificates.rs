//! Certificates as OpenSSL makes them. curl and psql say which of them must be accepted.

use std::path::Path;

use bucketsieve_tests::{
    Receiver, Server, Tenant, assert_mentions,
    events::with,
    outside::{Own, programs},
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::sinks::{Sink, table::Table};

const MAKE: &str = r#"
    make() { name=$1; shift; openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout $name.key -out $name.pem "$@"; }
    leaf() { name=$1 ca=$2; shift 2; make $name -config /dev/null -CA $ca.pem -CAkey $ca.key -subj /CN=localhost "$@"; }
    make ca -subj /CN=ca
    make impostor -subj /CN=ca
    make narrow -subj /CN=narrow -addext 'nameConstraints=critical,permitted;DNS:example.com'
    openssl req -x509 -noenc -newkey rsa:2048 -keyout self.key -out self.pem -subj /CN=localhost
    leaf v1 ca -x509v1 -sha384
    openssl x509 -in v1.pem -text | grep 'Version: 1'
    leaf forged impostor -x509v1
    leaf expired ca -x509v1 -not_before 20200101000000Z -not_after 20200102000000Z
    leaf common ca -addext basicConstraints=CA:FALSE
    leaf outside narrow -addext basicConstraints=CA:FALSE
    leaf marked ca -addext basicConstraints=CA:TRUE -addext subjectAltName=DNS:localhost
    leaf client ca -addext basicConstraints=CA:TRUE -addext extendedKeyUsage=clientAuth
    leaf other ca -addext subjectAltName=DNS:other.test
    make middle -config /dev/null -CA ca.pem -CAkey ca.key -subj /CN=middle -addext basicConstraints=CA:TRUE,pathlen:0
    make lower -config /dev/null -CA middle.pem -CAkey middle.key -subj /CN=lower -addext basicConstraints=CA:TRUE
    leaf chained middle -x509v1 && cat middle.pem >>chained.pem
    leaf deep lower -x509v1 && cat lower.pem middle.pem >>deep.pem
    make server -config /dev/null -CA ca.pem -CAkey ca.key -subj /CN=server -addext basicConstraints=CA:FALSE
    leaf rogue server -x509v1 && cat server.pem >>rogue.pem
"#;

/// The server's certificate, the one in `tls.ca`, and what a refusal says.
const CASES: [(&str, &str, Option<&str>); 12] = [
    ("self", "self", None),
    ("v1", "ca", None),
    ("common", "ca", None),
    ("marked", "ca", None),
    ("self", "ca", Some("not signed by a trusted authority; put its issuer's certificate")),
    ("forged", "ca", Some("not signed by a trusted authority")),
    ("expired", "ca", Some("expired at 2020-01-02")),
    ("client", "ca", Some("not meant for a server")),
    ("other", "ca", Some("is not for `localhost` but for `other.test`; set `tls.server_name`")),
    ("chained", "ca", None),
    ("deep", "ca", Some("not signed by a trusted authority")),
    ("rogue", "ca", Some("not signed by a trusted authority")),
];

async fn succeeds(dir: &Path, script: &str) -> bool {
    let path = format!("{}:/usr/bin:/bin", programs("servers").display());
    let output = Command::new("sh").args(["-ec", script]).current_dir(dir).env("PATH", path).output().await.unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    output.status.success()
}

struct Bench {
    files: TempDir,
    peer: Own,
    tenant: Tenant,
    _server: Server,
}

impl Bench {
    async fn start(kind: &str) -> Self {
        let files = tempfile::tempdir().unwrap();
        assert!(succeeds(files.path(), MAKE).await);
        let server = Server::start().await;
        Self { files, peer: Own::start(kind, &[]).await, tenant: server.tenant().await, _server: server }
    }

    fn pem(&self, name: &str) -> String {
        std::fs::read_to_string(self.files.path().join(name)).unwrap()
    }

    /// The peer also accepts the clients that `ca` has signed.
    async fn serve(&mut self, name: &str) {
        for (from, to) in
            [(&*format!("{name}.pem"), "server.pem"), (&format!("{name}.key"), "server.key"), ("ca.pem", "ca.pem")]
        {
            std::fs::write(self.peer.address.dir.join(to), self.pem(from)).unwrap();
        }
        self.peer.restart().await;
    }

    async fn check(&self, target: &Value, tls: Value, refusal: Option<&str>) {
        self.tenant.put("/targets/out", with(target.clone(), json!({"tls": tls}))).await.ok();
        let answer = self.tenant.act("test", json!({})).await;
        assert_eq!(answer["ok"], refusal.is_none(), "{answer}");
        assert_mentions(answer["reason"].as_str().unwrap_or_default(), refusal.as_slice());
    }
}

#[tokio::test]
async fn a_webhook_accepts_what_curl_accepts() {
    let mut bench = Bench::start("nginx").await;
    let hook = Receiver::start().await;
    let url = format!("https://localhost:{}/limited/{}/hook", bench.peer.address.port, hook.port);
    let target = json!({"kind": "webhook", "url": url});
    for (served, trusted, refusal) in CASES.into_iter().chain([("common", "common", None)]) {
        bench.serve(served).await;
        let curl = format!("curl -fsS --noproxy '*' --cacert {trusted}.pem {url}");
        assert_eq!(succeeds(bench.files.path(), &curl).await, refusal.is_none(), "curl: {served}");
        bench.check(&target, json!({"ca": bench.pem(&format!("{trusted}.pem"))}), refusal).await;
    }

    // curl lets this one pass, since it holds a name without a dot against no constraint.
    bench.serve("outside").await;
    bench.check(&target, json!({"ca": bench.pem("narrow.pem")}), Some("not signed by a trusted authority")).await;

    bench.serve("other").await;
    let ca = bench.pem("ca.pem");
    bench.check(&target, json!({"ca": ca, "server_name": "other.test"}), None).await;
    bench.check(&target, json!({"ca": ca, "verify": "ca"}), None).await;
    bench.check(&target, json!({"ca": bench.pem("self.pem"), "verify": "ca"}), Some("not signed")).await;
    bench.check(&target, json!({"verify": "none"}), None).await;

    let mutual = with(target.clone(), json!({"url": url.replace("limited", "mutual")}));
    let identity = |key: &str| json!({"verify": "none", "cert": bench.pem("v1.pem"), "key": bench.pem(key)});
    bench.check(&mutual, identity("v1.key"), None).await;
    let mismatched = with(mutual, json!({"tls": identity("other.key")}));
    bench.tenant.put("/targets/out", mismatched).await.refused(422, &["tls.key", "another certificate"]);

    let plain = json!({"kind": "webhook", "url": hook.url().replace("http:", "https:")});
    bench.check(&plain, Value::Null, Some("does not speak TLS on this port")).await;
}

#[tokio::test]
async fn postgresql_accepts_what_psql_accepts() {
    let mut bench = Bench::start("postgresql").await;
    let table = Table::on("postgresql", &bench.peer.address);
    let url = table.url().replace("127.0.0.1", "localhost");
    let target = |options: &str| with(table.target(), json!({"url": format!("{url}?{options}")}));
    // One of them is also signed with SHA-384, which changes the hash that binds the login.
    let strict = "sslmode=verify-full&channel_binding=require";
    for (served, trusted, refusal) in [CASES[0], CASES[1], CASES[2], CASES[5]] {
        bench.serve(served).await;
        table.session().await;
        let psql = format!("psql '{url}?{strict}&sslrootcert={trusted}.pem' -c ''");
        assert_eq!(succeeds(bench.files.path(), &psql).await, refusal.is_none(), "psql: {served}");
        bench.check(&target(strict), json!({"ca": bench.pem(&format!("{trusted}.pem"))}), refusal).await;
        bench.check(&target("sslmode=prefer"), Value::Null, None).await;
    }
}
