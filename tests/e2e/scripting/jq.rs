//! `builtin:jq`, and the rules that stay on jaq.

use bucketsieve_tests::{Receiver, Server, Shell, assert_mentions, events::delete};
use serde_json::{Value, json};

use super::{draft, in_mode, jq, result_of, tenant_of, upload};

#[tokio::test]
async fn it_gives_what_jq_gives_where_jaq_differed() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    for (program, expected) in [
        ("[10 * 3 % 7, .Records[0].s3.object.size / 1024 % 16]", "[2,0]"),
        (r#"{} | .labels.team = "red""#, r#"{"labels":{"team":"red"}}"#),
        (r#"["a,b", 1] | [@csv, @tsv]"#, r#"["\"a,b\",1","a,b\t1"]"#),
        (r#"["a","b","c","d"] | del(.[0,1])"#, r#"["c","d"]"#),
        (r#"try (1 / (.missing // 0)) catch "none""#, r#""none""#),
        (r#"[{Key: "env", Value: "prod"}] | from_entries"#, r#"{"env":"prod"}"#),
        (r#"[.EventName | IN("s3:ObjectCreated:Put")]"#, "[true]"),
        (r#"["a", null] | join(",")"#, r#""a,""#),
        (r#"[.Key | test("^(?!photos/tmp/)")]"#, "[true]"),
        (r#""\(.Records[0].s3.object.size / 1048576) MB""#, r#""3 MB""#),
        ("[.Records[0].s3.object.key | decode_key, (\"100%+\" | decode_key)]", "[\"2026/caf\u{e9} a.pdf\",\"100% \"]"),
        ("[now, env, $ENV, 100000000000000000001, nan]", "[1772600767.25,{},{},100000000000000000001,null]"),
    ] {
        assert_eq!(result_of(&tenant, jq(program)).await, expected, "{program}");
    }
    let removal =
        draft(&tenant, in_mode("rewrite", jq("del(.Records[0].s3.object.userMetadata.a)")), delete("a")).await;
    assert_eq!(removal["filters"][0]["verdict"], "rewrite");

    let with_params = json!({"module": "builtin:jq", "params": {"program": "$params", "mode": "emit", "min": [1.5]}});
    assert_eq!(result_of(&tenant, with_params).await, r#"{"min":[1.5]}"#);
    let logged = draft(&tenant, jq(r#"[1] | debug | "x" | stderr | halt"#), upload()).await;
    assert_eq!(
        logged["filters"][0]["logs"],
        json!([{"level": "debug", "message": "[1]"}, {"level": "error", "message": "x"}])
    );
    assert_eq!(logged["outcome"], "drop");
    for (program, reason) in
        [("error(\"no good\")", "no good"), ("1, 2", "more than one output"), ("\"x\" | halt_error", "code 5: x")]
    {
        assert_mentions(result_of(&tenant, jq(program)).await, &[reason]);
    }
}

#[tokio::test]
async fn every_kind_of_value_in_an_event_passes_through_unchanged() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    let values = r#"[null,true,-3,0,123456789012345,18446744073709551615,0.30000000000000004,1.50,"a\"\\\né😀",{},[],{"":[[]]}]"#;
    let body = format!(
        r#"{{"Records":[{{"eventName":"s3:ObjectCreated:Put", "s3":{{"bucket":{{"name":"photos"}},"object":{{"key":"a"}}}},"x" : {values} }}]}}"#
    );
    tenant.rule("all", json!({"filters": [jq(".Records[0].x")]})).await.ok();
    let report = tenant.post("/dry-run", json!({"body": body, "source_kind": "minio"})).await.ok();
    assert_eq!(report["results"][0]["rules"][0]["message"]["body"], values);
}

#[tokio::test]
async fn what_worked_in_jaq_and_is_an_error_in_jq_gives_what_jaq_gives() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    for program in [
        ".Records[0].eventTime | fromdate",
        ".Records[0].eventTime | try fromdateiso8601 catch 0",
        r#"["2026-03-04T05:06:07+02:00", "2026-03-04T05:06:07.123456789-0130", "1969-12-31 23:59:59Z"] | map(fromdate)"#,
        r#".Records[0].eventTime | strptime("%Y-%m-%dT%H:%M:%S%.fZ")"#,
        r#".Records[0].eventTime | fromdate | strftime("%F %T%.3f %f %:z")"#,
        r#"[[1], {a: 2}, "b"] | join("-")"#,
        r#"" 12 " | tonumber"#,
        "[{key: 1, value: 2}] | from_entries",
        "[{} | has(0)]",
        "[limit(-1; 1, 2)]",
        r#".Key | capture("(?P<year>[0-9]{4})")"#,
    ] {
        let on_jaq = json!({"module": "builtin:jaq", "params": {"program": program}});
        let [old, new] = [draft(&tenant, on_jaq, upload()).await, draft(&tenant, jq(program), upload()).await];
        assert!(old["message"]["body"].is_string() && new["warnings"].is_null(), "{program}: {old} {new}");
        assert_eq!(new["message"]["body"], old["message"]["body"], "{program}: {new}");
    }
}

#[tokio::test]
async fn a_large_table_works_and_a_bad_or_deep_program_is_refused_when_it_is_saved() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    let entries = Vec::from_iter((0..5000).map(|number| format!("k{number}:{number}"))).join(",");
    assert_eq!(result_of(&tenant, jq(&format!("{{{entries}}}.k4999"))).await, "4999");
    let items = Vec::from_iter((0..5000).map(|number| format!("\"{number}\""))).join(",");
    assert_eq!(result_of(&tenant, jq(&format!("[{items}] | index(\"4999\")"))).await, "4999");

    let nested = "reduce range(100) as $_ (1; [.]) | [., .] | sort | unique | tojson | fromjson | flatten";
    assert_eq!(result_of(&tenant, jq(nested)).await, "[1]");

    for (program, reason) in [
        (".a |\n \"é\" + )".to_owned(), "at line 2, column 8"),
        (".a | nope(1)".to_owned(), "nope/1 is not defined at line 1, column 6"),
        ("include \"other\"; .".to_owned(), "module not found"),
        (format!("{}.{}", "first(".repeat(8000), ")".repeat(8000)), "too deeply"),
        (format!("{}.", ".a + ".repeat(10_000)), "too deeply"),
    ] {
        tenant.rule("bad", json!({"filters": [jq(&program)]})).await.refused(422, &[reason]);
    }
    tenant
        .rule("bad", json!({"filters": [in_mode("edit", jq("."))]}))
        .await
        .refused(422, &["params.mode: unknown value `edit`"]);
}

#[tokio::test]
async fn a_program_that_only_jaq_compiles_runs_on_it_with_a_warning() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let rule = json!({"bucket": "photos", "target": "out", "filters": [jq("[.Key | isstring]")]});
    let file = json!({"targets": {"out": hook.target()}, "rules": {"applied": rule}});
    assert_mentions(&tenant.post("/apply", file.clone()).await.ok()["warnings"][0]["warning"], &["runs on jaq"]);
    assert_eq!(tenant.post("/apply", file).await.ok()["unchanged"], 2);
    assert_eq!(tenant.put("/rules/put", rule).await.ok()["on_jaq"], json!([0]));
    tenant.send([upload()]).await;
    assert_eq!(hook.wait_for(1).await[0].json(), json!([true]));
    assert_mentions(&draft(&tenant, jq("[isstring]"), upload()).await["warnings"][0], &["isstring/0 is not defined"]);
}

/// Makes each rule's `builtin:jq` what release 0.1.0 stored for it.
async fn store_as_released(server: &mut Server) {
    server.stop().await;
    let db = rusqlite::Connection::open(server.data_dir().join("bucketsieve.db")).unwrap();
    let (tenant, body): (i64, String) = db
        .query_row("SELECT tenant, body FROM documents WHERE kind = 'rule'", [], |row| Ok((row.get(0)?, row.get(1)?)))
        .unwrap();
    let old = body.replace(r#""code":["jq"]"#, r#""code":[{"builtin":"jq"}]"#);
    assert_ne!(old, body);
    let crc = |parts: &[&[u8]]| bucketsieve_tests::stored_crc(tenant, parts);
    let of_document = crc(&[b"rule", b"all", old.as_bytes()]);
    db.execute("UPDATE documents SET body = ?, crc = ? WHERE kind = 'rule'", (&old, of_document)).unwrap();
    let key: String = db.query_row("SELECT key FROM blobs", [], |row| row.get(0)).unwrap();
    db.execute("UPDATE blobs SET body = ?, crc = ?", (old.as_bytes(), crc(&[key.as_bytes(), old.as_bytes()]))).unwrap();
    drop(db);
    server.restart().await;
}

#[tokio::test]
async fn a_released_rule_stays_on_jaq_until_its_program_changes_and_a_rollback_returns_to_it() {
    const PROGRAM: &str = "{n: (10 * 3 % 7)}";
    let mut server = Server::on_sqlite().await;
    let tenant = tenant_of(&server).await;
    tenant.rule("all", json!({"filters": [jq(PROGRAM)]})).await.ok();
    store_as_released(&mut server).await;
    let tenant = tenant.reconnected();
    let body = async || tenant.dry_run(upload()).await["message"]["body"].take();

    assert_mentions(
        tenant.dry_run(upload()).await["warnings"][0].as_str().unwrap(),
        &["other bytes", "-  \"n\": 30", "+  \"n\": 2"],
    );
    assert_eq!(tenant.post("/apply", tenant.get("/export").await.ok()).await.ok()["changes"], json!([]));
    let edited = tenant.rule("all", json!({"suffix": ".pdf", "filters": [jq(PROGRAM)]})).await.ok();
    assert_mentions(&edited["warnings"][0], &["filters[0]", "runs on jaq"]);
    assert_eq!(body().await, r#"{"n":30}"#);

    let moved = tenant.rule("all", json!({"filters": [jq(&format!("{PROGRAM} # jq"))]})).await.ok();
    assert_eq!((&moved["warnings"], body().await), (&Value::Null, json!(r#"{"n":2}"#)));

    let shell = Shell::signed_in(&server, "acme", &tenant);
    shell.fails("rule rollback all 9", &["no revision 9", "3, 2, 1"]).await;
    let back = shell.json("rule rollback all 2").await;
    assert_eq!((&back["revision"], &back["suffix"], body().await), (&json!(4), &json!([".pdf"]), json!(r#"{"n":30}"#)));
}
