//! Statements that create and change tables, within the limits on a row's size and an index's.

use highwater_core::catalog::{Index, IndexColumn};
use highwater_core::change::{Alteration, Definition};
use highwater_core::data::{Column, Type};
use highwater_core::name::TableName;
use highwater_sql::{Dialect, SEQUENCE, list};

use crate::dialect::{MysqlDialect, quote};
use crate::{SYSTEM, types};

/// Starts the comment on a table that Highwater made. The table's identity follows.
pub const MADE: &str = "highwater: ";

const KEY_BYTES: u32 = 3072;
const ROW_BYTES: u32 = 65_000;
/// No value of a fixed size takes more.
const FIXED_BYTES: u32 = 32;
/// How much of a long value an index that is not unique looks at.
const PREFIX: u32 = 191;

/// The most bytes that a value takes. `None` for a type that is kept outside the row.
fn width(sql: &MysqlDialect, column: &Column) -> Option<u32> {
    let declaration = sql.declaration(column);
    let size = types::sizes(&declaration).first().copied().unwrap_or_default();
    match declaration.split(['(', ' ']).next().unwrap_or_default() {
        "char" | "varchar" => Some(4 * size),
        "binary" | "varbinary" => Some(size),
        kind if kind.ends_with("text") || kind.ends_with("blob") => None,
        _ => Some(FIXED_BYTES),
    }
}

/// The columns that are too long for an index on all of `columns`, with the length that each may have.
fn overlong<'a>(sql: &MysqlDialect, columns: &[&'a Column]) -> Vec<(&'a Column, u32)> {
    let widths: Vec<_> = columns.iter().map(|column| width(sql, column).unwrap_or(KEY_BYTES + 1)).collect();
    if widths.iter().sum::<u32>() <= KEY_BYTES {
        return Vec::new();
    }
    let share = KEY_BYTES / columns.len() as u32;
    let room = KEY_BYTES - widths.iter().filter(|width| **width <= share).sum::<u32>();
    let long: Vec<_> = columns.iter().zip(widths).filter(|(_, width)| *width > share).collect();
    let each = room / long.len() as u32;
    let too_long = long.into_iter().filter(|(_, width)| *width > each);
    too_long.map(|(column, _)| (*column, if column.ty == Type::Bytes { each } else { each / 4 })).collect()
}

fn columns_of<'a>(index: &Index, columns: &'a [Column]) -> Vec<&'a Column> {
    index.columns.iter().filter_map(|column| Column::find(columns, &column.name)).collect()
}

/// The length to which a column has to be bounded, for each of `indexes` to hold all of it.
fn bound<'a>(
    sql: &MysqlDialect,
    column: &Column,
    all: &[Column],
    indexes: impl Iterator<Item = &'a Index>,
) -> Option<u32> {
    let overlong = indexes.flat_map(|index| overlong(sql, &columns_of(index, all)));
    overlong.filter(|(long, _)| long.name == column.name).map(|(_, length)| length).min()
}

fn key_bound(sql: &MysqlDialect, column: &Column, definition: &Definition) -> Option<u32> {
    bound(sql, column, &definition.columns, definition.indexes.iter().filter(|index| index.unique))
}

/// Whether the table gets a column that holds less than the plan takes it to.
pub fn bounds_a_key(sql: &MysqlDialect, definition: &Definition) -> bool {
    definition.columns.iter().any(|column| key_bound(sql, column, definition).is_some())
}

fn define(sql: &MysqlDialect, column: &Column, bound: Option<u32>) -> String {
    let (declaration, comment) = match bound {
        Some(length) if column.ty == Type::Bytes => (format!("varbinary({length})"), types::FOR_A_KEY),
        Some(length) => (sql.declaration(&Column::new("", Type::Text(Some(length)))), types::FOR_A_KEY),
        None => (sql.declaration(column), if types::is_in_utc(column) { types::IN_UTC } else { "" }),
    };
    let comment = if comment.is_empty() { String::new() } else { format!(" COMMENT '{comment}'") };
    format!("{} {declaration} {}NULL{comment}", quote(&column.name), if column.nullable { "" } else { "NOT " })
}

/// Turns the widest `varchar` columns that are in no index into `longtext`, until a row fits.
fn within_a_row(sql: &MysqlDialect, columns: &[Column], indexes: &[Index]) -> Vec<Column> {
    let mut columns = columns.to_vec();
    let taken = |column: &Column| width(sql, column).unwrap_or(FIXED_BYTES) + 2;
    let may_move = |column: &&mut Column| {
        matches!(column.ty, Type::Text(Some(_)))
            && !indexes.iter().any(|index| index.column_names().contains(&column.name))
    };
    let room = ROW_BYTES.saturating_sub(KEY_BYTES * indexes.len().min(4) as u32);
    while columns.iter().map(taken).sum::<u32>() > room
        && let Some(widest) = columns.iter_mut().filter(may_move).max_by_key(|column| taken(column))
    {
        let declaration = sql.declaration(widest);
        let collation = declaration.split_once(" COLLATE ").map_or("", |(_, collation)| collation);
        *widest = Column { nullable: widest.nullable, ..types::describe(&widest.name, "longtext", collation, "") };
    }
    columns
}

fn index(sql: &MysqlDialect, index: &Index, columns: &[Column]) -> String {
    if let Some(special) = index.special.as_ref().filter(|special| special.system == SYSTEM) {
        return special.definition.clone();
    }
    let long = if index.unique { Vec::new() } else { overlong(sql, &columns_of(index, columns)) };
    let part = |part: &IndexColumn| {
        let prefix = long.iter().find(|(column, _)| column.name == part.name);
        let prefix = prefix.map_or_default(|(_, length)| format!("({})", PREFIX.min(*length)));
        format!("{}{prefix}{}", quote(&part.name), if part.descending { " DESC" } else { "" })
    };
    let kind = if index.primary {
        "PRIMARY "
    } else if index.unique {
        "UNIQUE "
    } else {
        ""
    };
    format!("{kind}KEY ({})", list(index.columns.iter().map(part)))
}

fn options(sql: &MysqlDialect) -> String {
    format!("ENGINE = InnoDB ROW_FORMAT = DYNAMIC COLLATE {}", types::exact_collation(sql.server.is_mariadb))
}

pub fn create_table(sql: &MysqlDialect, table: &TableName, definition: &Definition) -> String {
    let columns = within_a_row(sql, &definition.columns, &definition.indexes);
    let parts = columns.iter().map(|column| define(sql, column, key_bound(sql, column, definition)));
    let indexes = definition.indexes.iter().map(|wanted| index(sql, wanted, &columns));
    let comment = if definition.is_ours { format!(" COMMENT '{MADE}{}'", sql.new_identity) } else { String::new() };
    format!("CREATE TABLE {} ({}) {}{comment}", sql.table(table), list(parts.chain(indexes)), options(sql))
}

pub fn create_stage(sql: &MysqlDialect, name: &str, columns: &[Column]) -> String {
    let columns = within_a_row(sql, columns, &[]);
    let columns = list(columns.into_iter().map(|column| define(sql, &Column { nullable: true, ..column }, None)));
    format!("CREATE TEMPORARY TABLE {name} ({columns}, {SEQUENCE} bigint PRIMARY KEY) {}", options(sql))
}

/// With no index to go by, a join compares every row with every other.
pub fn index_stage(sql: &MysqlDialect, name: &str, key: &[Column], lookups: &[Vec<Column>]) -> Option<String> {
    const MOST_PARTS: usize = 4;
    // A prefix suits a `varchar` whether or not it became `longtext` to fit the row.
    let part = |column: &Column| {
        let letters = |bytes| if column.ty == Type::Bytes { bytes } else { bytes / 4 };
        let has_length = matches!(types::kind(column), "" | "char" | "varchar" | "binary" | "varbinary");
        match width(sql, column) {
            Some(_) if !has_length || !(column.ty.is_text() || column.ty == Type::Bytes) => quote(&column.name),
            bytes => format!("{}({})", quote(&column.name), bytes.map_or(PREFIX, letters).clamp(1, PREFIX)),
        }
    };
    let mut indexes: Vec<_> = (lookups.iter().map(Vec::as_slice).chain([key]))
        .map(|columns| list(columns.iter().filter(|column| column.ty != Type::Json).take(MOST_PARTS).map(part)))
        .filter(|parts| !parts.is_empty())
        .map(|parts| format!("ADD KEY ({parts})"))
        .collect();
    indexes.dedup();
    (!indexes.is_empty()).then(|| format!("ALTER TABLE {name} {}", list(indexes)))
}

pub fn alter_table(sql: &MysqlDialect, definition: &Definition, alterations: &[Alteration]) -> Option<String> {
    let existing = sql.table.as_ref().filter(|_| definition.is_ours);
    let indexes = existing.map_or(&[][..], |table| &table.indexes);
    let is_so = |wider: &Column| {
        let found = existing.and_then(|table| Column::find(&table.columns, &wider.name));
        found.is_some_and(|found| sql.declaration(found) == sql.declaration(wider))
    };
    let action = |alteration: &Alteration| match alteration {
        Alteration::Add(column) => Some(format!("ADD COLUMN {}", define(sql, column, None))),
        Alteration::Drop(name) => Some(format!("DROP COLUMN {}", quote(name))),
        Alteration::Widen(column) => (!is_so(column)).then(|| {
            format!("MODIFY COLUMN {}", define(sql, column, bound(sql, column, &definition.columns, indexes.iter())))
        }),
    };
    let actions = list(alterations.iter().filter_map(action));
    (!actions.is_empty()).then(|| format!("ALTER TABLE {} {actions}", sql.table(&definition.name)))
}

pub fn add_indexes(sql: &MysqlDialect, definition: &Definition) -> String {
    let bounded = definition.columns.iter().filter(|_| definition.is_ours).filter_map(|column| {
        Some(format!("MODIFY COLUMN {}", define(sql, column, Some(key_bound(sql, column, definition)?))))
    });
    let added = definition.indexes.iter().map(|wanted| format!("ADD {}", index(sql, wanted, &definition.columns)));
    format!("ALTER TABLE {} {}", sql.table(&definition.name), list(bounded.chain(added)))
}
