//! A core's fields, and which of them takes a column.

use std::cmp::Reverse;

use highwater_core::change::{Alteration, Build, Change};
use highwater_core::data::{Column, Limits, Type};
use highwater_core::plan::Refusal;
use highwater_core::target::{Documents, Storage, TargetTable};
use highwater_core::{Error, Result, name};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::SYSTEM;
use crate::client::Client;
use crate::list::{self, Notation};
use crate::value::Kind;

/// Solr sets it in every document, and it only grows.
pub const VERSION: &str = "_version_";

#[derive(Clone, Debug)]
pub struct Field {
    /// A dynamic field's has a `*` at one end.
    pub name: String,
    pub kind: Kind,
    pub is_multi_valued: bool,
    pub is_required: bool,
    pub is_stored: bool,
    pub has_doc_values: bool,
    is_indexed: bool,
    /// Solr adds values of its own: a default, or copies from other fields.
    is_filled: bool,
}

pub struct Schema {
    pub key: String,
    fields: Vec<Field>,
    /// The longest first, as Solr tries them.
    dynamic: Vec<Field>,
    /// The names and patterns of the fields that are copied to others.
    copied: Vec<String>,
    /// The core is set up to add the fields that it lacks.
    is_schemaless: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    name: String,
    r#type: String,
    multi_valued: bool,
    required: bool,
    stored: bool,
    doc_values: bool,
    indexed: bool,
    default: Option<Json>,
}

/// The columns for which the change adds fields.
pub fn additions(change: &Change) -> impl Iterator<Item = &Column> {
    let alterations = if let Build::Alter(alterations) = &change.table.build { &alterations[..] } else { &[] };
    alterations
        .iter()
        .filter_map(|alteration| if let Alteration::Add(column) = alteration { Some(column) } else { None })
}

pub fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

impl Schema {
    /// `None` where there is no such core.
    pub fn fetch(client: &Client, core: &str) -> Result<Option<Self>> {
        let Some(whole) = client.get(core, "schema", &[])?.if_found()? else { return Ok(None) };
        let whole = &whole["schema"];
        let field = |listed: Listed| {
            let ty = items(&whole["fieldTypes"]).iter().find(|ty| ty["name"] == listed.r#type);
            let is_copied_to = items(&whole["copyFields"]).iter().any(|copy| copy["dest"] == listed.name);
            Field {
                kind: Kind::of_class(ty.and_then(|ty| ty["class"].as_str()).unwrap_or_default()),
                is_multi_valued: listed.multi_valued,
                is_required: listed.required && listed.default.is_none() && !is_copied_to,
                is_stored: listed.stored,
                has_doc_values: listed.doc_values,
                is_indexed: listed.indexed,
                is_filled: listed.default.is_some() || is_copied_to,
                name: listed.name,
            }
        };
        let list = |handler: &str, member: &str| -> Result<Vec<Field>> {
            let listed = client.get(core, handler, &[("showDefaults", "true")])?.into_json()?[member].take();
            let listed: Vec<Listed> = serde_json::from_value(listed).map_err(|error| Error::Damaged {
                place: format!("the schema of `{core}`"),
                format: SYSTEM,
                problem: error.to_string(),
            })?;
            Ok(listed.into_iter().map(field).collect())
        };
        let mut dynamic = list("schema/dynamicfields", "dynamicFields")?;
        dynamic.sort_by_key(|field| Reverse(field.name.len()));
        let no_key = || Refusal::Unsupported(format!("`{core}` has no uniqueKey. Add one to its schema"));
        Ok(Some(Self {
            key: whole["uniqueKey"].as_str().ok_or_else(no_key)?.to_owned(),
            fields: list("schema/fields", "fields")?,
            dynamic,
            copied: items(&whole["copyFields"])
                .iter()
                .filter_map(|copy| Some(copy["source"].as_str()?.to_owned()))
                .collect(),
            is_schemaless: is_schemaless(client, core)?,
        }))
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        let by_pattern = || self.dynamic.iter().find(|field| name::fits_pattern(name, &field.name));
        self.fields.iter().find(|field| field.name == name).or_else(by_pattern)
    }

    /// The field that takes the column, or the one that would be added for it.
    pub fn field_for(&self, column: &Column) -> Field {
        self.field(&column.name).cloned().unwrap_or_else(|| Field::new_for(column))
    }

    pub fn is_copied(&self, name: &str) -> bool {
        self.copied.iter().any(|source| source == name || name::fits_pattern(name, source))
    }

    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(|field| field.is_required).map(|field| field.name.as_str())
    }

    pub fn table(&self) -> TargetTable {
        let column = |field: &Field| Column::new(&field.name, field.kind.ty());
        // Names with an underscore at each end are Solr's own. A value for `_version_` would even be a condition.
        let (own, fields): (Vec<_>, Vec<_>) =
            self.fields.iter().partition(|field| field.name.starts_with('_') && field.name.ends_with('_'));
        TargetTable {
            columns: fields.into_iter().map(column).collect(),
            computed: own.into_iter().map(|field| field.name.clone()).collect(),
            documents: Some(Documents {
                key: self.key.clone(),
                patterns: self.dynamic.iter().map(column).collect(),
                takes_new_columns: self.is_schemaless,
            }),
            ..TargetTable::default()
        }
    }
}

/// A user who may not read the configuration is taken to have a fixed schema.
fn is_schemaless(client: &Client, core: &str) -> Result<bool> {
    let config = client.get(core, "config/updateRequestProcessorChain", &[])?.into_json().unwrap_or_default();
    Ok(items(&config["config"]["updateRequestProcessorChain"]).iter().any(|chain| {
        let steps = chain.to_string();
        (chain["default"] == "true" || chain["default"] == true)
            && (steps.contains("add-schema-fields") || steps.contains("AddSchemaFields"))
    }))
}

impl Field {
    fn new_for(column: &Column) -> Self {
        let element = column.native.as_ref().and_then(|native| native.base.strip_suffix("[]"));
        let kind = match (element, column.ty) {
            (Some(element), _) if element.starts_with("timestamp") => Kind::Date,
            (Some("double precision"), _) => Kind::Double,
            (Some(element), _) => element.parse().map_or(Kind::Exact, |ty| new_kind(ty, Kind::Exact)),
            (None, ty) => new_kind(ty, if ty == Type::Json { Kind::Exact } else { Kind::Parsed }),
        };
        Self {
            name: column.name.clone(),
            kind,
            is_multi_valued: element.is_some() || column.ty == Type::Json,
            is_required: false,
            is_stored: true,
            has_doc_values: false,
            is_indexed: kind != Kind::Binary,
            is_filled: false,
        }
    }

    /// For the Schema API, with the types of Solr's default configuration. `is_exact` keeps text in one piece.
    pub fn definition(&self, is_exact: bool) -> Json {
        let ty = match self.kind {
            Kind::Parsed if !is_exact => "text_general",
            Kind::Exact | Kind::Parsed | Kind::Period => "string",
            Kind::Bool => "boolean",
            Kind::Int | Kind::Long => "plong",
            Kind::Float | Kind::Double => "pdouble",
            Kind::Date => "pdate",
            Kind::Binary => "binary",
        };
        json!({"name": self.name, "type": ty, "multiValued": self.is_multi_valued, "stored": true, "indexed": self.is_indexed})
    }

    pub fn is_retrievable(&self) -> bool {
        self.is_stored || (self.has_doc_values && self.kind != Kind::Parsed)
    }

    /// Whether it returns what it was sent, and nothing else.
    pub fn is_comparable(&self) -> bool {
        self.is_retrievable() && !self.is_filled
    }

    /// Whether a query finds exactly the documents that have a value.
    pub fn is_searchable(&self) -> bool {
        (self.is_indexed || self.has_doc_values) && !matches!(self.kind, Kind::Parsed | Kind::Period | Kind::Binary)
    }

    /// How the column spells its lists of this field's values, if it has such.
    pub fn list_in(&self, column: &Column) -> Option<Notation> {
        Notation::of(column).filter(|_| self.is_multi_valued)
    }
}

fn new_kind(ty: Type, for_text: Kind) -> Kind {
    match ty {
        Type::Bool => Kind::Bool,
        Type::Int16 | Type::Int32 | Type::Int64 | Type::Decimal(..=18, 0) => Kind::Long,
        Type::Bytes => Kind::Binary,
        // A double would round a long code.
        Type::Uuid | Type::Time(_) | Type::Decimal(_, 0) => Kind::Exact,
        _ if ty.is_number() => Kind::Double,
        _ if ty.is_dated() => Kind::Date,
        _ => for_text,
    }
}

impl Storage for Schema {
    fn system(&self) -> &'static str {
        SYSTEM
    }

    fn column_for(&self, incoming: &Column) -> Column {
        Column {
            native: list::mark(incoming),
            ..Column::new(&incoming.name, if incoming.ty == Type::Unknown { Type::TEXT } else { incoming.ty })
        }
    }

    fn column_in_documents(&self, incoming: &Column) -> Result<Column, Refusal> {
        let (field, name) = (self.field_for(incoming), &incoming.name);
        let nullable = !field.is_required && *name != self.key;
        match field.kind.carrier(incoming.ty) {
            _ if field.list_in(incoming).is_some() => Ok(Column { nullable, ..incoming.clone() }),
            _ if Notation::of(incoming) == Some(Notation::Sql) => Err(Refusal::Unsupported(format!(
                "the column `{name}` is an array, and its field takes one value. Make the field multiValued, or cast \
                 the column to text"
            ))),
            ty if ty.may_hold(incoming.ty) => Ok(Column { nullable, ..Column::new(name, ty) }),
            ty => Err(Refusal::Unsupported(format!(
                "the column `{name}` is of type {}, and its field holds {ty}. Cast the column, or `rename` it to \
                 another field",
                incoming.ty
            ))),
        }
    }

    fn limits(&self, column: &Column) -> Limits {
        self.field_for(column).kind.limits(column.ty)
    }

    fn is_database(&self) -> bool {
        false
    }
}
