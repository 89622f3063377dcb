//! The XML at the start of a file. Fields are declared in the order in which Qlik writes their elements.

use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::symbol::MOST_SYMBOLS;
use crate::{Damage, Error, Result};

/// The newest build of Qlik whose files this crate was compared with.
const BUILD: &str = "50689";
/// A code is read with one load of eight bytes, and may start at the last bit of the first.
const WIDEST_CODE: usize = 56;

/// Makes a module for `#[serde(with)]` that keeps a list as elements called `$element` inside one other.
macro_rules! list {
    ($module:ident, $element:literal) => {
        mod $module {
            use serde::{Deserialize, Deserializer, Serialize, Serializer};

            #[derive(Serialize, Deserialize)]
            struct List<T> {
                #[serde(rename = $element)]
                items: Option<T>,
            }

            pub fn serialize<T: Serialize, S: Serializer>(items: &[T], out: S) -> Result<S::Ok, S::Error> {
                List { items: Some(items) }.serialize(out)
            }

            pub fn deserialize<'a, T: Deserialize<'a>, D: Deserializer<'a>>(from: D) -> Result<Vec<T>, D::Error> {
                Ok(List::deserialize(from)?.items.unwrap_or_default())
            }
        }
    };
}

list!(fields, "QvdFieldHeader");
list!(lineage, "LineageInfo");
list!(strings, "String");

/// A [`crate::Writer`] fills in the counts, sizes and offsets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename = "QvdTableHeader", rename_all = "PascalCase")]
pub struct Header {
    #[serde(default)]
    pub qv_build_no: String,
    #[serde(default)]
    pub creator_doc: String,
    /// As `2024-01-31 10:00:00`.
    #[serde(default)]
    pub create_utc_time: String,
    #[serde(default)]
    pub source_create_utc_time: String,
    #[serde(default)]
    pub source_file_utc_time: String,
    #[serde(default)]
    pub source_file_size: String,
    #[serde(default)]
    pub stale_utc_time: String,
    #[serde(default)]
    pub table_name: String,
    #[serde(with = "fields")]
    pub fields: Vec<Field>,
    #[serde(default)]
    pub compression: Presence,
    pub record_byte_size: usize,
    pub no_of_records: u64,
    /// Where the index lies, counted from the end of the header.
    pub offset: u64,
    pub length: u64,
    #[serde(default, with = "lineage")]
    pub lineage: Vec<Lineage>,
    #[serde(default)]
    pub comment: String,
    #[serde(default, skip_serializing)]
    pub encryption_info: Presence,
    #[serde(default, with = "strings", skip_serializing_if = "Vec::is_empty")]
    pub table_tags: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Field {
    #[serde(rename = "FieldName")]
    pub name: String,
    pub bit_offset: usize,
    pub bit_width: usize,
    /// Added to the bits in a record to give a symbol's place. A negative sum is NULL.
    pub bias: i32,
    #[serde(default)]
    pub number_format: NumberFormat,
    pub no_of_symbols: usize,
    /// Where its symbols lie, counted from the end of the header.
    pub offset: u64,
    pub length: u64,
    #[serde(default)]
    pub comment: String,
    #[serde(default, with = "strings")]
    pub tags: Vec<String>,
}

/// How Qlik shows a number that has no text. Only a hint: `REAL` occurs on fields of text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NumberFormat {
    /// `UNKNOWN`, `ASCII`, `INTEGER`, `REAL`, `FIX`, `MONEY`, `DATE`, `TIME`, `TIMESTAMP` or `INTERVAL`.
    #[serde(rename = "Type")]
    pub kind: String,
    #[serde(rename = "nDec")]
    pub decimals: i32,
    #[serde(rename = "UseThou")]
    pub uses_thousands: i32,
    #[serde(rename = "Fmt")]
    pub pattern: String,
    #[serde(rename = "Dec")]
    pub decimal_separator: String,
    #[serde(rename = "Thou")]
    pub thousands_separator: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Lineage {
    pub discriminator: String,
    pub statement: String,
}

/// An element of which it only matters whether anything is in it. It is written empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    #[serde(rename = "$value", default, skip_serializing)]
    content: Vec<IgnoredAny>,
}

impl NumberFormat {
    pub fn new(kind: &str, pattern: &str) -> Self {
        let (decimal_separator, thousands_separator) = Default::default();
        let (kind, pattern) = (kind.to_owned(), pattern.to_owned());
        Self { kind, decimals: 0, uses_thousands: 0, pattern, decimal_separator, thousands_separator }
    }
}

impl Default for NumberFormat {
    fn default() -> Self {
        Self::new("UNKNOWN", "")
    }
}

impl Field {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| own == tag)
    }

    pub(crate) fn damage(&self, problem: &'static str) -> Damage {
        Damage::Field { name: self.name.clone(), problem }
    }
}

impl Header {
    /// `data_size` is the number of bytes after the header. Every size in the result fits in them.
    pub(crate) fn parse(xml: &[u8], data_size: u64) -> Result<Self> {
        let unreadable = |problem: &dyn ToString| Damage::Header(problem.to_string().chars().take(200).collect());
        let xml = str::from_utf8(xml).map_err(|error| unreadable(&error))?;
        let header: Self = quick_xml::de::from_str(xml).map_err(|error| unreadable(&error))?;
        if !header.encryption_info.content.is_empty() {
            return Err(Error::Encrypted);
        } else if !header.compression.content.is_empty() {
            return Err(Error::Compressed);
        }
        header.check_index(data_size, xml.len() as u64)?;
        header.check_fields()?;
        Ok(header)
    }

    fn check_index(&self, data_size: u64, header_size: u64) -> Result<(), Damage> {
        let Self { no_of_records: rows, record_byte_size: record_size, offset, length, .. } = *self;
        let described = u128::from(offset) + u128::from(length);
        if described > data_size.into() {
            return Err(Damage::Truncated { described, present: data_size });
        }
        // Records of no bytes would let a small file claim any number of rows.
        if rows.checked_mul(record_size as u64) != Some(length) || rows > header_size + data_size {
            return Err(Damage::IndexSize { rows, record_size, length });
        }
        Ok(())
    }

    fn check_fields(&self) -> Result<(), Damage> {
        if self.fields.is_empty() {
            return Err(Damage::NoFields);
        }
        let mut names = HashSet::new();
        for field in &self.fields {
            if !names.insert(&field.name) {
                return Err(field.damage("is there twice"));
            } else if field.no_of_symbols as u64 > field.length / 2 || field.no_of_symbols > MOST_SYMBOLS {
                return Err(field.damage("claims more values than it has room for"));
            } else if field.bit_width > WIDEST_CODE {
                return Err(field.damage("takes too many bits"));
            }
        }
        let bits = |field: &Field| (field.bit_offset as u64, field.bit_width as u64);
        // With no rows, nothing depends on where the bits would be.
        if self.no_of_records > 0 {
            self.check_apart(bits, (self.record_byte_size as u64).saturating_mul(8), "has its bits out of place")?;
        }
        self.check_apart(|field| (field.offset, field.length), self.offset, "has its values out of place")
    }

    /// Fails if the fields' parts, each a start and a length, overlap or pass `limit`.
    fn check_apart(&self, part: fn(&Field) -> (u64, u64), limit: u64, problem: &'static str) -> Result<(), Damage> {
        let mut fields: Vec<_> = self.fields.iter().filter(|field| part(field).1 > 0).collect();
        fields.sort_by_key(|field| part(field));
        let follow = |free: u64, field: &&Field| {
            let (start, length) = part(field);
            start.checked_add(length).filter(|end| start >= free && *end <= limit).ok_or_else(|| field.damage(problem))
        };
        fields.iter().try_fold(0, follow).map(drop)
    }

    /// With the bytes that end it.
    pub(crate) fn into_xml(mut self) -> Result<String> {
        let is_banned = |letter: char| matches!(letter, '\0'..='\x08' | '\x0B'..='\x1F' | '\u{FFFE}' | '\u{FFFF}');
        let mut names = self.fields.iter().map(|field| &field.name).chain([&self.table_name]);
        if let Some(name) = names.find(|name| name.contains(is_banned)) {
            return Err(Error::BadName(name.clone()));
        }
        for (number, default) in [(&mut self.qv_build_no, BUILD), (&mut self.source_file_size, "-1")] {
            if number.is_empty() {
                default.clone_into(number);
            }
        }
        let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n".to_owned();
        let mut serializer = quick_xml::se::Serializer::new(&mut xml);
        serializer.indent(' ', 2).expand_empty_elements(true);
        self.serialize(serializer).map_err(|error| Error::Header(error.to_string()))?;
        Ok(xml.replace('\n', "\r\n") + "\r\n\0")
    }
}
