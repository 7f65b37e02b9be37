//! The migration to format 2, on what 0.1.0 stored. The end-to-end tests check what the API shows afterwards.

use std::path::{Path, PathBuf};

use super::*;
use crate::{api::Selection, id::DeadLetterId};

/// As 0.1.0 stored a dead letter whose filters it could not load.
const FORGET_RULES: &str =
    r#"UPDATE dead_letters SET rule = NULL, cause = replace(cause, '"rule":"all"', '"rule":null')"#;

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/released/0.1.0").join(name)
}

async fn is_whole_and_knows_its_rules(fixture: &Fixture) {
    assert_eq!(fixture.storage.check(false).await.unwrap(), []);
    let (key, backlog) = fixture.storage.backlogs().await.unwrap().pop().unwrap();
    assert_eq!((backlog.entries, backlog.dead_letters, fixture.entries(key.clone()).await.len()), (30, 1, 30));
    let which = Selection { rule: "all".parse().ok(), ..Selection::default() };
    let letters =
        fixture.storage.dead_letters(key.tenant, which.clone(), DeadLetterId::default(), 10).await.unwrap().page.items;
    assert_eq!(Vec::from_iter(letters.into_iter().map(|letter| letter.cause.rule)), [which.rule]);
    assert_eq!(fixture.storage.damaged(), 0);
}

#[tokio::test]
async fn a_file_gets_its_checksums_and_its_dead_letters_their_rules() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("db");
    std::fs::write(&path, std::fs::read(released("data/bucketsieve.db")).unwrap()).unwrap();
    assert_eq!(rusqlite::Connection::open(&path).unwrap().execute(FORGET_RULES, []).unwrap(), 1);
    let fixture = Fixture::open(dir, None).await;
    is_whole_and_knows_its_rules(&fixture).await;
    // 0.1.0 refuses any format beyond 1.
    assert_eq!(fixture.file().pragma_query_value(None, "user_version", |row| row.get(0)), Ok(4));
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn a_database_gets_the_same_and_takes_no_more_writes_from_older_nodes() {
    use futures_util::SinkExt;

    let (schema, address) = cluster::named_schema().await;
    let sql = cluster::client().await;
    let dump = std::fs::read_to_string(released("postgres.sql")).unwrap().replace(" public.", &format!(" {schema}."));
    let dump = dump.replace("'public.", &format!("'{schema}."));
    // Each table's rows follow a COPY statement, and end at a line with a backslash and a full stop.
    for part in dump.split("\n\\.\n") {
        let (statements, copy) = part.split_at(part.find("\nCOPY ").unwrap_or(part.len()));
        let statements = Vec::from_iter(statements.lines().filter(|line| !line.starts_with('\\')));
        sql.batch_execute(&statements.join("\n")).await.unwrap();
        if let Some((command, rows)) = copy.split_once(';') {
            let mut sink = std::pin::pin!(sql.copy_in(command).await.unwrap());
            sink.send(bytes::Bytes::from(rows.trim_start_matches('\n').to_owned())).await.unwrap();
            sink.finish().await.unwrap();
        }
    }
    sql.batch_execute(&format!("SET search_path = {schema}")).await.unwrap();
    assert_eq!(sql.execute(FORGET_RULES, &[]).await.unwrap(), 1);

    is_whole_and_knows_its_rules(&Fixture::open(tempfile::tempdir().unwrap(), Some(address)).await).await;
    assert_eq!(sql.query_one("SELECT format FROM bucketsieve", &[]).await.unwrap().get::<_, i64>(0), 4);
    let older = [
        "SELECT last_event, trimmed_to, dead_last_id FROM tenants FOR NO KEY UPDATE",
        "INSERT INTO documents VALUES (1, 'rule', 'r', '{}')",
        "INSERT INTO blobs VALUES (1, 'revision/1', NULL, '')",
    ];
    for statement in older {
        assert!(sql.execute(statement, &[]).await.is_err(), "{statement}");
    }
}
