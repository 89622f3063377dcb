//! A Solr's cores, as a searcher sees them.

use serde_json::Value;

use super::{End, Rows};
use crate::servers::SolrServer;

/// It is no [`super::Kind`], since a core has to be made before it is loaded.
pub struct SolrEnd(pub &'static SolrServer);

/// A multi-valued field is spelled `[a, b]`.
fn spell(value: &Value) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Bool(value) => u8::from(*value).to_string(),
        Value::Number(number) => super::number(&number.to_string()),
        Value::Array(values) => format!("[{}]", values.iter().map(spell).collect::<Vec<_>>().join(", ")),
        Value::String(text) => match text.strip_suffix('Z').and_then(|time| time.split_once('T')) {
            Some((day, time)) if day.len() == "2024-01-31".len() => super::time(&format!("{day} {time}")),
            _ => text.clone(),
        },
        Value::Object(_) => value.to_string(),
    }
}

impl SolrServer {
    /// The documents that match `query`, which is ready for a URL.
    pub fn search(&self, core: &str, query: &str, fields: &[&str]) -> Rows {
        let found = self.get(&format!("{core}/select?q={query}&rows=100000&fl={}", fields.join(",")));
        let row = |document: &Value| fields.iter().map(|field| spell(&document[field])).collect::<Vec<_>>().join("|");
        let mut rows: Rows = found["response"]["docs"].as_array().expect("documents").iter().map(row).collect();
        rows.sort();
        rows
    }
}

impl End for SolrEnd {
    fn url(&self) -> String {
        self.0.url()
    }

    fn sql_on(&mut self, _connection: &str, script: &str) -> Rows {
        panic!("Solr runs no SQL: {script}")
    }

    fn rows(&mut self, table: &str, columns: &[&str]) -> Rows {
        self.0.search(table, "*:*", columns)
    }

    fn columns(&mut self, table: &str) -> Vec<String> {
        let fields = self.0.get(&format!("{table}/schema/fields"));
        fields["fields"].as_array().expect("fields").iter().map(|field| spell(&field["name"])).collect()
    }

    /// Leaves the core there, with no documents.
    fn drop_table(&mut self, table: &str) {
        self.0.post(&format!("{table}/update?commit=true"), &serde_json::json!({"delete": {"query": "*:*"}}));
    }
}
