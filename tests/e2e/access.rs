//! Every route of the OpenAPI file, with every kind of caller. `with_servers/s3/` and `queue/access.rs` do the same for
//! the calls of S3 and SQS.

use bucketsieve_tests::{ADMIN_TOKEN, Server, eventually};
use serde_json::json;

const T: &str = "/v1/tenants/{tenant}";
const CALLERS: [&str; 12] = [
    "nobody",
    "wrong",
    "expired",
    "source",
    "stranger",
    "consume",
    "test",
    "read",
    "write",
    "operator read",
    "operator write",
    "admin",
];

/// The status with which `caller` must be turned away. It follows from the route's shape alone, so that a new route
/// is held to it without anybody having to remember this test.
fn refusal(method: &str, path: &str, caller: &str) -> Option<u16> {
    let rank = |name: &str| CALLERS.iter().position(|known| *known == name);
    let needed = match (method, path) {
        (_, "/-/healthy" | "/-/ready" | "/v1/openapi.json") => return None,
        ("HEAD", "/v1/ingest" | "/v1/ingest/{token}") => return None,
        (_, "/v1/caller") => "test",
        (_, "/v1/ingest" | "/v1/ingest/{token}") => return (caller != "source").then_some(401),
        ("GET", _) if path.starts_with(T) => "read",
        _ if path == format!("{T}/dry-run") => "test",
        _ if path.starts_with(&format!("{T}/")) => "write",
        _ => "admin",
    };
    match caller {
        "nobody" | "wrong" | "expired" | "source" => Some(401),
        "stranger" if path.starts_with(T) => Some(404),
        "stranger" if needed == "test" => None,
        "operator read" => (method != "GET" && needed != "test").then_some(403),
        "operator write" => None,
        _ => (rank(caller) < rank(needed)).then_some(403),
    }
}

#[tokio::test]
async fn every_route_admits_exactly_its_callers() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let stranger = server.tenant_with("other", json!({})).await;
    let key = async |body| tenant.post("/keys", body).await.token();
    let expired = tenant.expiring_key("write").await.token();
    let [test, read] = [key(json!({"role": "test"})).await, key(json!({"role": "read"})).await];
    let consume = key(json!({"role": "consume"})).await;
    let of_operator = async |role| server.admin.post("/v1/keys", json!({"name": role, "role": role})).await.token();
    let [watcher, deputy] = [of_operator("read").await, of_operator("write").await];
    let tokens = [
        "",
        "wrong",
        &expired,
        &tenant.native.token,
        &stranger.token,
        &consume,
        &test,
        &read,
        &tenant.token,
        &watcher,
        &deputy,
        ADMIN_TOKEN,
    ];
    eventually("the key to expire", async || (tenant.with_token(&expired).get("").await.status == 401).then_some(()))
        .await;

    let document = server.admin.get("/v1/openapi.json").await.ok();
    let mut routes: Vec<_> = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, methods)| {
            methods.as_object().unwrap().keys().map(move |method| (method.to_uppercase(), &**path))
        })
        .collect();
    assert!(routes.len() > 70);
    // Deleting the tenant comes last.
    routes.sort_by_key(|(method, path)| method == "DELETE" && *path == T);
    for (method, path) in routes {
        for (caller, token) in CALLERS.into_iter().zip(tokens) {
            // The operator's write key has deleted it by then.
            if (&*method, path, caller) == ("DELETE", T, "admin") {
                server.tenant().await;
            }
            let names = [
                ("{tenant}", "acme"),
                ("{name}", "1"),
                ("{id}", "1"),
                ("{bucket}", "photos"),
                ("{token}", if token.is_empty() { "-" } else { token }),
            ];
            let url = names.iter().fold(path.to_owned(), |url, (name, value)| url.replace(name, value));
            let api = server.admin.with_token(token);
            let status = api.open(&method, &url, &[], "").await.unwrap().status().as_u16();
            let is_about_the_tenant =
                async || status == 404 && api.call(&method, &url, "").await.text().contains("tenant");
            let refused = matches!(status, 401 | 403) || is_about_the_tenant().await;
            assert_eq!(refused.then_some(status), refusal(&method, path, caller), "{caller}: {method} {path}");
            assert!(status < 500 && status != 405, "{caller}: {method} {path}: {status}");
        }
    }
}

#[tokio::test]
async fn a_key_cannot_make_one_that_outlives_it() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let until = "2999-01-01T00:00:00Z";
    let guest = tenant.with_token(&tenant.post("/keys", json!({"role": "write", "expires_at": until})).await.token());
    assert_eq!(guest.post("/keys", json!({"role": "read"})).await.ok()["expires_at"], until);
    guest
        .post("/keys", json!({"role": "read", "expires_at": "3000-01-01T00:00:00Z"}))
        .await
        .refused(422, &["no later"]);
}
