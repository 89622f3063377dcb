//! Rows as the documents that Solr is sent.

use highwater_core::data::{Cells, Column, Type, Value};
use jiff::tz::TimeZone;

use crate::schema::{Field, Schema};
use crate::{list, value};

/// Why a row cannot be a document.
pub struct Objection {
    pub check: String,
    pub message: String,
}

/// One column, and the field that it fills.
pub struct Slot {
    pub column: Column,
    pub field: Field,
    is_list: bool,
    is_key: bool,
    /// The name as JSON, with its colon.
    label: String,
}

impl Slot {
    pub fn each(schema: &Schema, columns: &[Column]) -> Vec<Self> {
        let slot = |column: &Column| {
            let (field, mut label) = (schema.field_for(column), String::new());
            value::write_string(&mut label, &column.name);
            let (is_list, is_key) = (field.takes_apart(column), column.name == schema.key);
            Self { column: column.clone(), field, is_list, is_key, label: label + ":" }
        };
        columns.iter().map(slot).collect()
    }

    /// Whether a value of the column's type may still be one that the field cannot take.
    pub fn may_object(&self) -> bool {
        self.is_list || self.is_key
    }

    /// The values that the field keeps of one cell.
    pub fn values<'a>(&self, cell: Value<'a>, zone: &TimeZone) -> Result<Vec<Value<'a>>, Objection> {
        let name = &self.column.name;
        let objection = |message| Objection { check: format!("fits({name})"), message };
        let elements = match cell {
            Value::Null => Vec::new(),
            // Solr would drop it, and perhaps make up another.
            Value::Text(text) if self.is_key && text.is_empty() => return Err(objection(format!("`{name}` is empty"))),
            Value::Text(text) if self.is_list => {
                let elements = if self.column.ty == Type::Json { list::of_json(&text) } else { list::of_sql(&text) };
                elements.ok_or_else(|| objection(format!("`{name}` cannot be read as an array")))?
            }
            single => vec![single],
        };
        let keep = |element: Value<'a>| {
            self.field.kind.keep(element.clone(), zone).ok_or_else(|| {
                objection(format!("`{name}` holds {}, which is no {}", element.shown(), self.field.kind.ty()))
            })
        };
        elements.into_iter().map(keep).collect()
    }
}

/// Appends a row as a JSON object. After an objection, what was appended is of no use.
pub fn write(out: &mut String, slots: &[Slot], cells: &[Cells], row: usize, zone: &TimeZone) -> Result<(), Objection> {
    out.push('{');
    for (slot, cells) in slots.iter().zip(cells) {
        let Some(cell) = cells.get(row).non_null() else { continue };
        out.push_str(&slot.label);
        if slot.is_list {
            out.push('[');
            for element in slot.values(cell, zone)? {
                value::write_json(out, &element);
                out.push(',');
            }
            close(out, ']');
        } else {
            if slot.is_key {
                slot.values(cell.clone(), zone)?;
            }
            value::write_json(out, &cell);
        }
        out.push(',');
    }
    close(out, '}');
    Ok(())
}

/// Ends a list in which each item is followed by a comma.
fn close(out: &mut String, bracket: char) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(bracket);
}
