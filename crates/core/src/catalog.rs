//! What a database knows about a table besides its columns.

use serde::{Deserialize, Serialize};

use crate::name::TableName;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// Empty in an index that is yet to be made, and may be called anything.
    pub name: String,
    pub columns: Vec<IndexColumn>,
    pub unique: bool,
    pub primary: bool,
    pub clustered: bool,
    /// Set where a list of columns does not say it all, as for a partial index or one on an expression.
    pub special: Option<Special>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexColumn {
    pub name: String,
    pub descending: bool,
}

/// What follows the table's name in `CREATE INDEX`, in one database's words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Special {
    pub system: String,
    pub definition: String,
}

impl Index {
    pub fn on(columns: &[String]) -> Self {
        let columns = columns.iter().map(|name| IndexColumn { name: name.clone(), descending: false }).collect();
        Self { columns, ..Self::default() }
    }

    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// Whether `wanted` would add nothing to a table that has this index.
    pub fn serves_as(&self, wanted: &Self) -> bool {
        self.special == wanted.special
            && (self.special.is_some() || self.columns == wanted.columns)
            && (self.unique || !wanted.unique)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub name: String,
    pub child: TableName,
    pub columns: Vec<String>,
    pub parent: TableName,
    pub parent_columns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckConstraint {
    pub name: String,
    pub condition: String,
    pub columns: Vec<String>,
}
