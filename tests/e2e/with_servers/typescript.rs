//! A TypeScript project with packages from npm, from nothing to a server, at the default limits.

use bucketsieve_tests::{
    Receiver, Server, Shell, assert_mentions,
    events::{put, with},
    outside::programs,
};
use serde_json::json;

const WITH_PACKAGES: &str = r#"import dayjs from "dayjs";
import { z } from "zod";
import type { Envelope, Message, Result } from "./bucketsieve";

const Upload = z.object({ key: z.string().min(1), size: z.number().max(100_000) });

export async function filter(event: Envelope): Promise<Result<Message>> {
  const [record] = event.Records;
  const { key, size } = Upload.parse(record.s3.object);
  const due = dayjs(record.eventTime).add(1, "month").format("YYYY-MM-DD");
  return { body: `${decodeKey(key)},${size},${due}`, content_type: "text/csv" };
}
"#;

async fn run_in(shell: &Shell, program: &str, arguments: &[&str]) {
    let mut command = tokio::process::Command::new(program);
    let output = command.args(arguments).current_dir(&shell.cwd).envs(shell.variables.clone()).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[tokio::test]
async fn a_new_project_builds_with_zod_and_dayjs_and_its_errors_point_into_the_source() {
    let mut shell = Shell::default();
    let path = format!("{}:{}", programs("guest-node").display(), std::env::var("PATH").unwrap());
    let cache = format!("{}/npm", env!("CARGO_TARGET_TMPDIR"));
    shell.variables.extend([("PATH".to_owned(), path), ("npm_config_cache".to_owned(), cache)]);
    shell.run("filter new thumbs --lang ts").await;
    shell.cwd.push("thumbs");
    assert_mentions(shell.run("filter build").await, &["Built ./filter.js"]);
    run_in(&shell, "node_modules/.bin/tsc", &[]).await;
    assert_mentions(shell.run("filter test").await, &["2 passed, 0 failed"]);

    run_in(&shell, "npm", &["install", "--no-audit", "--no-fund", "zod@4.6.7", "dayjs@1.11.23"]).await;
    shell.write("src/filter.ts", WITH_PACKAGES);
    run_in(&shell, "node_modules/.bin/tsc", &[]).await;
    shell.run("filter build").await;
    shell.write("huge.json", with(put("a"), json!({"size": 100_001})).to_string());
    shell.fails("filter test huge.json", &["too_big", " at src/filter.ts:9:"]).await;

    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.upload_script("thumbs", shell.read("filter.js")).await.ok();
    tenant.route(hook.target(), json!([{"module": "thumbs", "params": {"mode": "message"}}])).await;
    tenant.send([with(put("a b.jpg"), json!({"time": "2026-01-31T10:00:00Z"}))]).await;
    let got = hook.wait_for(1).await.remove(0);
    assert_eq!((&got.body[..], got.header("content-type")), (&b"a b.jpg,5,2026-02-28"[..], "text/csv"));

    shell.write("src/filter.ts", "const table: any = undefined;\n\nexport default table.first;\n");
    shell.fails("filter build", &["TypeError", " at src/filter.ts:3:"]).await;
    shell.write("src/filter.ts", "export default (;\n");
    shell.fails("filter build", &["src/filter.ts:1:16"]).await;
}
