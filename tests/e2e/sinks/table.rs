//! A table in PostgreSQL or MySQL.

use std::collections::BTreeMap;

use bucketsieve_tests::{eventually, outside::Address, unique};
use mysql_async::{Conn, OptsBuilder, Row, prelude::Queryable};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};

use super::Sink;

pub struct Table {
    /// `postgresql` or `mysql`.
    pub kind: &'static str,
    /// As it is written in SQL, and in a target.
    pub name: String,
    pub port: u16,
}

/// Lasts from one statement to the next, as a lock needs.
pub enum Session {
    Postgres(Client),
    Mysql(Conn),
}

impl Table {
    pub fn new(kind: &'static str) -> Self {
        Self::on(kind, &Address::shared(kind))
    }

    pub fn both() -> [Self; 2] {
        ["postgresql", "mysql"].map(Self::new)
    }

    pub fn on(kind: &'static str, server: &Address) -> Self {
        Self { kind, name: unique("t").replace('-', "_"), port: server.port }
    }

    /// Whichever of the two is for this server.
    pub fn pick<T>(&self, postgresql: T, mysql: T) -> T {
        if self.kind == "mysql" { mysql } else { postgresql }
    }

    /// Makes the table for `access` with one more column, which keeps the order of arrival.
    pub async fn numbered(self) -> Self {
        let columns = self.pick("event_time timestamptz, event_data jsonb", "event_time DATETIME, event_data JSON");
        self.query(&format!("CREATE TABLE $T (n SERIAL PRIMARY KEY, {columns})")).await;
        self
    }

    pub fn url(&self) -> String {
        format!("{}://tester:p%40ss@127.0.0.1:{}/{}", self.kind, self.port, self.pick("postgres", "events"))
    }

    pub async fn session(&self) -> Session {
        eventually("the database", async || self.try_session().await).await
    }

    async fn try_session(&self) -> Option<Session> {
        if self.kind == "mysql" {
            let options = OptsBuilder::from_opts(&*self.url()).prefer_socket(false);
            return Conn::new(options).await.ok().map(Session::Mysql);
        }
        let stream = TcpStream::connect(("127.0.0.1", self.port)).await.ok()?;
        let (client, driver) = self.url().parse::<Config>().unwrap().connect_raw(stream, NoTls).await.ok()?;
        tokio::spawn(driver);
        Some(Session::Postgres(client))
    }

    /// `$T` stands for the table's name.
    pub async fn query(&self, sql: &str) -> Vec<Vec<String>> {
        self.session().await.query(&sql.replace("$T", &self.name)).await
    }

    /// The rows of a `namespace` or a `mirror`.
    pub async fn entries(&self) -> BTreeMap<String, String> {
        let rows = self.query(self.pick("SELECT key, value FROM $T", "SELECT key_name, value FROM $T")).await;
        rows.into_iter().map(|row| (row[0].clone(), row[1].clone())).collect()
    }

    pub async fn keys(&self) -> Vec<String> {
        self.entries().await.into_keys().collect()
    }

    /// Its columns and indexes as the server describes them.
    pub async fn layout(&self) -> String {
        let postgresql = "
            SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), attnotnull)
            FROM pg_attribute WHERE attrelid = '$T'::regclass AND attnum > 0
            UNION SELECT indexdef FROM pg_indexes WHERE tablename = '$T' ORDER BY 1";
        self.query(self.pick(postgresql, "SHOW CREATE TABLE $T")).await.concat().join("\n").replace(&self.name, "T")
    }
}

impl Session {
    pub async fn query(&mut self, sql: &str) -> Vec<Vec<String>> {
        match self {
            Self::Postgres(client) => {
                let texts = |message| match message {
                    SimpleQueryMessage::Row(row) => {
                        Some((0..row.len()).map(|at| row.get(at).unwrap().to_owned()).collect())
                    }
                    _ => None,
                };
                client.simple_query(sql).await.unwrap().into_iter().filter_map(texts).collect()
            }
            Self::Mysql(connection) => {
                let rows: Vec<Row> = connection.query(sql).await.unwrap();
                rows.into_iter().map(|row| row.unwrap().into_iter().map(mysql_async::from_value).collect()).collect()
            }
        }
    }
}

impl Sink for Table {
    fn target(&self) -> Value {
        json!({"kind": self.kind, "url": self.url(), "table": self.name, "format": "access"})
    }

    /// Needs [`Self::numbered`].
    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        let rows = self.query("SELECT event_data FROM $T ORDER BY n").await;
        rows.iter().map(|row| Self::stored(row[0].as_bytes())).collect()
    }

    /// Both keep the value and not its spelling.
    fn stored(body: &[u8]) -> Vec<u8> {
        let mut value: Value = serde_json::from_slice(body).unwrap();
        value.sort_all_objects();
        value.to_string().into()
    }
}
