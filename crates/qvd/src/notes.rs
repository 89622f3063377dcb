//! What Highwater keeps in a header. It goes into the lineage, an element that Qlik knows and that takes any text.

use std::collections::BTreeMap;

use highwater_core::Result;
use highwater_core::data::Type;
use qvd_codec::{Header, Lineage};
use serde::{Deserialize, Serialize};

const CREATOR: &str = "Highwater";
const DISCRIMINATOR: &str = "Highwater;";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// No other program has written the file, so every symbol follows from its value and its column's type.
    pub made: bool,
    /// By field name. Symbols alone do not tell a decimal from a float, or a UUID from text.
    pub types: BTreeMap<String, Type>,
    pub state: Option<String>,
}

impl Notes {
    /// Qlik may pass a lineage on to files that it derives, so notes count only where Highwater wrote the file.
    pub fn of(header: &Header) -> Result<Self> {
        match header.lineage.iter().find(|entry| entry.discriminator == DISCRIMINATOR) {
            Some(entry) if header.creator_doc == CREATOR => Ok(serde_json::from_str(&entry.statement)?),
            _ => Ok(Self::default()),
        }
    }

    pub fn sign(&self, header: &mut Header) -> Result<()> {
        // Of the characters that XML cannot hold, JSON leaves these two unescaped.
        let statement = serde_json::to_string(self)?.replace('\u{FFFE}', "\\ufffe").replace('\u{FFFF}', "\\uffff");
        header.lineage.retain(|entry| entry.discriminator != DISCRIMINATOR);
        header.lineage.push(Lineage { discriminator: DISCRIMINATOR.to_owned(), statement });
        header.creator_doc = CREATOR.to_owned();
        header.create_utc_time = jiff::Timestamp::now().strftime("%F %T").to_string();
        Ok(())
    }
}
