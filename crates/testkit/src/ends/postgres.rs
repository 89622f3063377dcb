//! A database of its own on a PostgreSQL server, read as the server's text.

use std::collections::HashMap;

use postgres::types::Type;
use postgres::{Client, NoTls, SimpleQueryMessage};

use super::{End, Rows};
use crate::servers::PostgresServer;

pub struct PostgresEnd {
    pub database: String,
    url: String,
    connections: HashMap<String, Client>,
}

impl PostgresEnd {
    pub fn on(server: &PostgresServer) -> Self {
        let database = server.new_database();
        Self { url: server.url(&database), database, connections: HashMap::new() }
    }
}

fn spell(text: Option<&str>, ty: &Type) -> String {
    let Some(text) = text else { return "NULL".to_owned() };
    match *ty {
        Type::BOOL => u8::from(text == "t").to_string(),
        Type::NUMERIC => super::number(text),
        Type::FLOAT4 | Type::FLOAT8 => text.parse::<f64>().expect("a float").to_string(),
        Type::TIME | Type::TIMESTAMP | Type::TIMESTAMPTZ => super::time(text.trim_end_matches("+00")),
        Type::BYTEA => text[1..].to_owned(),
        _ => text.to_owned(),
    }
}

impl End for PostgresEnd {
    fn url(&self) -> String {
        self.url.clone()
    }

    fn sql_on(&mut self, connection: &str, script: &str) -> Rows {
        let client = self
            .connections
            .entry(connection.to_owned())
            .or_insert_with(|| Client::connect(&self.url, NoTls).expect("a connection"));
        let mut run = |sql: &str| -> Result<Rows, postgres::Error> {
            let rows = client
                .simple_query(sql)?
                .into_iter()
                .filter_map(|message| if let SimpleQueryMessage::Row(row) = message { Some(row) } else { None });
            let rows: Vec<_> = rows.collect();
            let types: Vec<_> = if rows.is_empty() {
                Vec::new()
            } else {
                client.prepare(sql)?.columns().iter().map(|column| column.type_().clone()).collect()
            };
            Ok(rows
                .iter()
                .map(|row| {
                    types
                        .iter()
                        .enumerate()
                        .map(|(column, ty)| spell(row.get(column), ty))
                        .collect::<Vec<_>>()
                        .join("|")
                })
                .collect())
        };
        super::statements(script).fold(Vec::new(), |_, sql| run(sql).unwrap_or_else(|error| panic!("{sql}: {error:?}")))
    }

    fn columns(&mut self, table: &str) -> Vec<String> {
        self.sql(&format!("SELECT attname FROM pg_attribute WHERE attrelid = '\"{table}\"'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"))
    }
}
