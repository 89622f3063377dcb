//! From attributes to columns, with users' own types looked up, and the statements that would create them.

use highwater_core::Result;
use highwater_core::data::{Column, Native};
use serde::Deserialize;

use super::{Attribute, bind, parsed};
use crate::client::Lease;
use crate::dialect::string;
use crate::fault;
use crate::types::{self, BaseType};

/// A type as `queries/types.sql` describes it.
#[derive(Deserialize)]
struct Described {
    declaration: String,
    oid: u32,
    modifier: i32,
    base: String,
    required: bool,
    labels: Option<Vec<String>>,
    parts: Option<Vec<Part>>,
}

/// A user's type that a column's type is made of, or that type itself.
#[derive(Deserialize)]
struct Part {
    name: String,
    schema: String,
    labels: Option<Vec<String>>,
    creation: Option<String>,
}

pub fn result_columns(lease: &Lease, select: &str) -> Result<Vec<Column>> {
    let attribute = |(name, oid, modifier)| Attribute { name, oid, modifier, ..Attribute::default() };
    columns(lease, &lease.result_columns(select)?.into_iter().map(attribute).collect::<Vec<_>>())
}

pub fn columns(lease: &Lease, attributes: &[Attribute]) -> Result<Vec<Column>> {
    let is_known = |attribute: &Attribute| {
        tokio_postgres::types::Type::from_oid(attribute.oid).is_some() && !attribute.declaration.is_empty()
    };
    let mut looked_up = look_up(lease, attributes.iter().filter(|attribute| !is_known(attribute)))?.into_iter();
    let column = |attribute: &Attribute| {
        let Attribute { oid, modifier, required, loose, .. } = *attribute;
        let (ty, native, required) = match is_known(attribute) {
            true => {
                let (ty, native) = types::logical(BaseType {
                    oid,
                    modifier,
                    declaration: attribute.declaration.clone(),
                    labels: None,
                });
                (ty, native, required)
            }
            false => {
                let found =
                    looked_up.next().ok_or_else(|| fault::malformed("a column's type is not in the catalog"))?;
                let base = BaseType {
                    oid: found.oid,
                    modifier: found.modifier,
                    declaration: found.base,
                    labels: found.labels,
                };
                let (ty, native) = types::logical(base);
                let prerequisites = found.parts.iter().flatten().flat_map(Part::prerequisites).collect();
                (ty, Native { declaration: found.declaration, prerequisites, ..native }, required || found.required)
            }
        };
        let loose = loose || native.base.ends_with("citext");
        Ok(Column { name: attribute.name.clone(), ty, nullable: !required, native: Some(Native { loose, ..native }) })
    };
    attributes.iter().map(column).collect()
}

fn look_up<'a>(lease: &Lease, attributes: impl Iterator<Item = &'a Attribute>) -> Result<Vec<Described>> {
    let (oids, modifiers): (Vec<_>, Vec<_>) =
        attributes.map(|attribute| (attribute.oid.to_string(), attribute.modifier.to_string())).unzip();
    if oids.is_empty() {
        return Ok(Vec::new());
    }
    let [oids, modifiers] = [oids, modifiers].map(|items| format!("{{{}}}", items.join(",")));
    let query = bind(include_str!("../queries/types.sql"), &[("oids", Some(&oids)), ("modifiers", Some(&modifiers))]);
    lease.script(&query)?.get(1).map_or(Ok(Vec::new()), parsed)
}

impl Part {
    /// See [`Native::prerequisites`].
    fn prerequisites(&self) -> Vec<String> {
        let name = string(&self.name);
        let schema = format!(
            "SELECT {} WHERE to_regnamespace({}) IS NULL",
            string(&format!("CREATE SCHEMA IF NOT EXISTS {}", self.schema)),
            string(&self.schema)
        );
        let creation = self
            .creation
            .iter()
            .map(|creation| format!("SELECT {} WHERE to_regtype({name}) IS NULL", string(creation)));
        let labels = self.labels.iter().map(|labels| {
            let labels: Vec<_> = labels.iter().map(|label| string(label)).collect();
            format!(
                "SELECT format('ALTER TYPE %s ADD VALUE %L %s', {name}, label, COALESCE('AFTER ' || quote_literal(previous), \
                   (SELECT 'BEFORE ' || quote_literal(enumlabel) FROM pg_enum WHERE enumtypid = to_regtype({name}) ORDER BY enumsortorder LIMIT 1))) \
                 FROM (SELECT label, place, lag(label) OVER (ORDER BY place) AS previous FROM unnest(ARRAY[{}]) WITH ORDINALITY labels (label, place)) labels \
                 WHERE NOT EXISTS (SELECT FROM pg_enum WHERE enumtypid = to_regtype({name}) AND enumlabel = label) ORDER BY place",
                labels.join(", ")
            )
        });
        [schema].into_iter().chain(creation).chain(labels).collect()
    }
}
