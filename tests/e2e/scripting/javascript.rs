//! Script modules, and what a script finds around it.

use bucketsieve_tests::{Receiver, Server, Shell, assert_mentions, events::put};
use serde_json::json;

use super::{draft, js, result_of, tenant_of, upload};

#[tokio::test]
async fn a_script_is_a_module_with_versions_that_outlasts_a_restart() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    // It is sixteen times what params may have.
    let large = format!(
        "const table = '{}';\nexport default async (event, params) => [table.length, params.script]",
        "x".repeat(1 << 20)
    );
    let first = tenant.upload_script("shape", large.clone()).await.ok();
    assert_eq!((&first["version"], &first["script"]), (&json!(1), &json!(true)));
    tenant.route(hook.target(), json!([{"module": "shape", "params": {"script": "mine"}}])).await;
    tenant.upload_script("shape", "\u{feff}export function filter() { return 2 }\r\n").await.ok();
    let download = tenant.get("/modules/shape/versions/1").await;
    assert_eq!((download.text(), download.headers["content-type"].to_str().unwrap()), (large, "text/javascript"));

    server.restart().await;
    let tenant = tenant.reconnected();
    tenant.send([put("a")]).await;
    assert_eq!(hook.wait_for(1).await[0].json(), json!([1 << 20, "mine"]));
    assert_eq!(result_of(&tenant, json!({"module": "shape"})).await, "2");
}

#[tokio::test]
async fn a_script_that_cannot_run_is_refused_at_its_upload() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    for (script, reason) in [
        (&b"export default () =>\n 1 +* 2"[..], "at line 2"),
        (b"export const other = 1", "must define `function filter"),
        (b"import z from 'zod'; export default z", "bundle"),
        (b"for (;;);", "`configure_fuel`"),
        (b"await new Promise(() => {}); export default () => 1", "never settles"),
        (b"", "not a script"),
        (b"\0asm\x01\0\0\0", "application/wasm"),
        (b"export default () => '\xe9'", "not text"),
    ] {
        tenant.upload_script("bad", script).await.refused(422, &[reason]);
    }
    tenant.upload("bad", "export default () => 1").await.refused(422, &["text/javascript"]);
}

#[tokio::test]
async fn a_script_goes_through_rule_files_drafts_and_exports() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    let shell = Shell::signed_in(&server, "acme", &tenant);
    let utf16: Vec<u8> = "\u{feff}export default () => 'é1'".encode_utf16().flat_map(u16::to_le_bytes).collect();
    shell.write("one.js", utf16);
    shell.write("two.mjs", "export default () => 'two'");
    shell.write(
        "rules.yaml",
        "modules: {shape: one.js}\nrules: {all: {bucket: photos, target: out, filters: [{module: shape}]}}",
    );
    shell.run("apply rules.yaml").await;
    assert_eq!(tenant.dry_run(upload()).await["message"]["body"], r#""é1""#);
    assert_mentions(
        shell.run("dry-run event=put bucket=photos key=a --module shape=two.mjs").await,
        &[r#"body: "two""#],
    );

    shell.run("module put shape two.mjs").await;
    shell.run("export saved/rules.yaml").await;
    assert_eq!(shell.read("saved/modules/shape.js"), "export default () => 'two'");
    assert_mentions(shell.read("saved/rules.yaml"), &["modules/shape@1.js"]);
    assert_mentions(shell.run("apply saved/rules.yaml --prune").await, &["nothing to change"]);
}

#[tokio::test]
async fn the_web_apis_give_what_a_browser_gives() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    // The second test case of RFC 4231.
    let hmac = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    let hex = "b => Array.from(new Uint8Array(b), n => n.toString(16).padStart(2, '0')).join('')";
    for (body, expected) in [
        ("return new URLSearchParams({k: e.Key, n: 1}).toString()".to_owned(), json!("k=photos%2F2026%2Fcaf%C3%A9+a.pdf&n=1")),
        ("const p = new URLSearchParams('?b=1&a=x+y&b=2'); p.sort(); p.set('b', 3); p.delete('c'); return [...p, p.size]".into(), json!([["a", "x y"], ["b", "3"], 2])),
        ("const u = new URL('../a b?x=1#h', 'HTTPS://u@Bücher.example:443/d/e/'); u.searchParams.append('y', '&'); return [u, u.origin]".into(), json!(["https://u@xn--bcher-kva.example/d/a%20b?x=1&y=%26#h", "https://xn--bcher-kva.example"])),
        ("const u = new URL('http://a/'), p = u.searchParams; u.search = 'q=1'; u.port = 'x'; return [p.get('q'), u.href, URL.canParse('a')]".into(), json!(["1", "http://a/?q=1", false])),
        ("return [...new TextEncoder().encode('é\\ud800')]".into(), json!([195, 169, 239, 191, 189])),
        ("const d = new TextDecoder(); return [[239, 187, 191, 195], [169, 255]].map(b => d.decode(new Uint8Array(b), {stream: b[0] == 239}))".into(), json!(["", "é\u{fffd}"])),
        ("return new TextEncoder().encodeInto('aé', new Uint8Array(2))".into(), json!({"read": 1, "written": 1})),
        ("const a = {d: new Date(5), m: new Map([[1, [2]]])}; a.a = a; const b = structuredClone(a); return [b.a === b, b.m.get(1) !== a.m.get(1), +b.d]".into(), json!([true, true, 5])),
        ("try { structuredClone({f() {}}) } catch (error) { return error.name }".into(), json!("DataCloneError")),
        ("return [sha256('abc'), hmacSha256('Jefe', 'what do ya want for nothing?'), btoa('a'), atob('YQ==')]".into(), json!([abc, hmac, "YQ==", "a"])),
        (format!("return ({hex})(await crypto.subtle.digest('SHA-256', new TextEncoder().encode('abc')))"), json!(abc)),
        (format!("const t = new TextEncoder(), k = await crypto.subtle.importKey('raw', t.encode('Jefe'), {{name: 'HMAC', hash: 'SHA-256'}}, false, ['sign']);
          return ({hex})(await crypto.subtle.sign('HMAC', k, t.encode('what do ya want for nothing?')))"), json!(hmac)),
        ("return [new Date().toLocaleString('en-US', {timeZone: 'UTC'}), (3145728.5).toLocaleString('en-US'), (100).toLocaleString('en')]".into(), json!(["3/4/2026, 5:06:07 AM", "3,145,728.5", "100"])),
    ] {
        assert_eq!(result_of(&tenant, js(&format!("async function filter(e) {{ {body} }}"))).await, expected.to_string(), "{body}");
    }

    let fuel = async |body: &str| {
        draft(&tenant, js(&format!("const filter = e => {body}")), upload()).await["filters"][0]["fuel"]
            .as_u64()
            .unwrap()
    };
    assert!(fuel("hmacSha256('key', e.Key)").await < fuel("e.Key").await + 100_000);
    for (call, reason) in [
        ("new Date().toLocaleString('ja-JP')", "the locale \"ja-JP\" is not available"),
        (
            "new Date().toLocaleTimeString(undefined, {timeZone: 'Asia/Tokyo'})",
            "timeZone: \"Asia/Tokyo\" is not available",
        ),
        ("(1).toLocaleString('en-US', {style: 'percent'})", "style"),
        ("'a'.localeCompare('B', 'de')", "no locale"),
        ("new URL('nowhere')", "TypeError: Invalid URL at line 1"),
    ] {
        assert_mentions(result_of(&tenant, js(&format!("const filter = () => {call}"))).await, &[reason]);
    }
    let own = "class URL {}; var crypto = 1; function sha256() { return 2 } const filter = () => [crypto, sha256()]";
    assert_eq!(result_of(&tenant, js(own)).await, "[1,2]", "a script may have these names for itself");
}

#[tokio::test]
async fn a_dry_run_warns_when_a_failed_test_becomes_the_payload() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    for (result, warns) in [("e.Records[0].awsRegion && true", true), ("0", true), ("'0'", false), ("false", false)] {
        let got = draft(&tenant, js(&format!("const filter = e => {result}")), upload()).await;
        assert_eq!(
            got["warnings"][0].as_str().is_some_and(|warning| warning.contains("as the payload")),
            warns,
            "{result}"
        );
    }
}

#[tokio::test]
async fn filters_that_share_an_instance_see_nothing_of_each_other() {
    let server = Server::start().await;
    let script = "let seen = []; function filter(event, params) { seen.push(event.Key); return [params.name, seen] }";
    let tenant = tenant_of(&server).await;
    for name in ["one", "two"].into_iter().cycle().take(6) {
        let filter = json!({"module": "builtin:js", "params": {"script": script, "name": name}});
        let body = draft(&tenant, filter, put(name)).await["message"]["body"].take();
        assert_eq!(body, json!([name, [format!("photos/{name}")]]).to_string());
    }
}
