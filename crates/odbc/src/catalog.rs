//! Tables, columns and keys as the driver lists them, and the rest from the product's own catalog.

use highwater_core::Result;
use highwater_core::catalog::{CheckConstraint, ForeignKey, Index, IndexColumn, Special};
use highwater_core::data::{Column, OwnedValue, Type, collect};
use highwater_core::name::{self, TableName};
use highwater_core::plan::Refusal;
use highwater_core::target::TargetTable;
use highwater_sql::{Dialect, checks_in};
use indexmap::IndexMap;
use odbc_api::handles::StatementRef;
use odbc_api::sys::SqlDataType;
use odbc_api::{ColumnDescription, CursorImpl, DataType, ResultSetMetadata};

use crate::link::Link;
use crate::product::fill;
use crate::{fault, types};

/// Matches any name in a catalog function.
const ANY: &str = "%";

/// One row of a catalog function's answer, numbered from 1 as ODBC documents it.
struct Entry(Vec<OwnedValue>);

impl Entry {
    fn text(&self, number: usize) -> String {
        self.0.get(number - 1).filter(|value| !value.is_null()).map_or_default(ToString::to_string)
    }

    fn number<T: std::str::FromStr + Default>(&self, number: usize) -> T {
        self.text(number).parse().unwrap_or_default()
    }
}

impl Link {
    fn entries(&self, cursor: Result<CursorImpl<StatementRef>, odbc_api::Error>, columns: usize) -> Result<Vec<Entry>> {
        let (cursor, columns) = (self.checked(cursor)?, vec![Column::new("entry", Type::TEXT); columns]);
        Ok(collect(&columns, |sink| self.drain(cursor, &columns, sink))?.into_iter().map(Entry).collect())
    }

    /// The catalog, the schema and the name, as catalog functions take them.
    fn arguments(&self, table: &TableName) -> [String; 3] {
        let schema = self.outgoing(table.schema.as_deref().unwrap_or_default()).into_owned();
        let name = self.outgoing(&table.name).into_owned();
        if self.product.catalog.schemas_are_catalogs {
            [schema, String::new(), name]
        } else {
            [String::new(), schema, name]
        }
    }

    fn table_in(&self, entry: &Entry) -> TableName {
        let schema = entry.text(if self.product.catalog.schemas_are_catalogs { 1 } else { 2 });
        TableName { schema: Some(schema).filter(|schema| !schema.is_empty()), name: entry.text(3) }
    }

    /// `kinds` is a list such as `TABLE,VIEW`, or empty for all.
    fn matching(&self, pattern: &TableName, kinds: &str) -> Result<Vec<TableName>> {
        let ([catalog, schema, name], mut statement) = (self.arguments(pattern), self.statement()?);
        let entries = self.entries(statement.tables_cursor(&catalog, &schema, &name, kinds), 3)?;
        Ok(entries.iter().map(|entry| self.table_in(entry)).collect())
    }

    /// The tables that hold rows of their own, in every schema that is not the database's.
    pub fn tables(&self, default_schema: Option<&str>) -> Result<Vec<TableName>> {
        if let Some(query) = self.product.catalog.tables {
            let table = |[schema, name]: [Option<String>; 2]| TableName { schema, name: name.unwrap_or_default() };
            return Ok(self.texts(query)?.into_iter().map(table).collect());
        }
        let schema = default_schema.filter(|_| self.product.catalog.schemas_are_catalogs).map(str::to_owned);
        self.matching(&TableName { schema, name: ANY.to_owned() }, "TABLE")
    }

    pub fn exists(&self, table: &TableName) -> Result<bool> {
        Ok(self.matching(table, "")?.contains(table))
    }

    /// The table or view with this name, or else the only one that differs in letter case.
    pub fn find(&self, wanted: &TableName) -> Result<Option<TableName>> {
        if self.exists(wanted)? {
            return Ok(Some(wanted.clone()));
        }
        let spellings = [str::to_owned, str::to_uppercase, str::to_lowercase];
        let mut schemas = spellings.map(|spell| wanted.schema.as_deref().map(spell)).to_vec();
        schemas.dedup();
        for schema in schemas {
            let mut tables = self.matching(&TableName { schema, name: ANY.to_owned() }, "")?;
            tables.retain(|table| table.resembles(wanted));
            if let Some(found) = name::find(&tables, &wanted.name, |table| &table.name) {
                return Ok(Some(found.clone()));
            }
        }
        Ok(None)
    }

    /// The rows of one of the product's queries about a table, if it has that query.
    fn ask<const COLUMNS: usize>(&self, query: Option<&str>, table: &TableName) -> Result<Vec<[String; COLUMNS]>> {
        let Some(query) = query else { return Ok(Vec::new()) };
        let (schema, name) = (self.literal(table.schema.as_deref().unwrap_or_default()), self.literal(&table.name));
        let whole = self.literal(&self.dialect.table(table));
        let rows = self.texts(&fill(query, &[("schema", &schema), ("name", &name), ("table", &whole)]))?;
        Ok(rows.into_iter().map(|row| row.map(Option::unwrap_or_default)).collect())
    }

    /// Tells a table from an earlier one of its name. Empty where nothing does.
    pub fn identity(&self, table: &TableName) -> Result<String> {
        Ok(self.ask(self.product.catalog.identity, table)?.pop().map_or_default(|[id]| id))
    }

    pub fn refuse_unsafe_engine(&self, table: &TableName) -> Result<()> {
        let refuse = |[engine]: [String; 1]| Err(Refusal::CannotRollBack { table: table.clone(), engine }.into());
        self.ask(self.product.catalog.unsafe_engine, table)?.pop().map_or(Ok(()), refuse)
    }

    /// All but the constraints, which only a target needs.
    pub fn describe(&self, table: &TableName) -> Result<TargetTable> {
        let ([catalog, schema, name], mut statement) = (self.arguments(table), self.statement()?);
        let entries = self.entries(statement.columns_cursor(&catalog, &schema, &name, ANY), 11)?;
        let details: Vec<[String; 3]> = self.ask(self.product.catalog.columns, table)?;
        let column = |entry: &Entry| {
            let (name, type_name) = (entry.text(4), entry.text(6));
            let described = DataType::new(SqlDataType(entry.number(5)), entry.number(7), entry.number(9));
            let ty = types::described(self.product, described);
            let declared = details.iter().find(|[own, declaration, _]| *own == name && !declaration.is_empty());
            let column = match (declared, types::named(self.product, &type_name)) {
                (Some([_, declaration, _]), _) => types::column(self.product, &name, declaration, ty),
                (None, Some(Type::Instant(_))) => Column::new(name, Type::INSTANT),
                (None, Some(Type::Numeric)) if !matches!(ty, Type::Decimal(..)) => Column::new(name, Type::Numeric),
                (None, _) => Column::new(name, ty),
            };
            Column { nullable: entry.text(11) != "0", ..column }
        };
        // The name was taken as a pattern, in which `_` stands for any letter.
        let mut columns: Vec<_> = entries.iter().filter(|entry| self.table_in(entry) == *table).map(column).collect();
        let indexes = self.indexes(table, &columns)?;
        let key = indexes.iter().find(|index| index.primary).map_or_default(Index::column_names);
        columns.iter_mut().for_each(|column| column.nullable &= !key.contains(&column.name));
        let with_role =
            |role: &str| details.iter().filter(|[.., own]| own == role).map(|[name, ..]| name.clone()).collect();
        Ok(TargetTable {
            columns,
            computed: with_role("computed"),
            sequenced: with_role("sequenced"),
            indexes,
            ..TargetTable::default()
        })
    }

    fn indexes(&self, table: &TableName, columns: &[Column]) -> Result<Vec<Index>> {
        let ([catalog, schema, name], mut statement) = (self.arguments(table), self.statement()?);
        let [catalog, schema] = [&catalog, &schema].map(|part| Some(part.as_str()).filter(|part| !part.is_empty()));
        let mut key = self.entries(statement.primary_keys_cursor(catalog, schema, &name), 6)?;
        key.retain(|entry| entry.text(3) == table.name);
        key.sort_by_key(|entry| entry.number::<u32>(5));
        let mut primary = key.first().map(|first| Index {
            name: Some(first.text(6)).filter(|name| !name.is_empty()).unwrap_or("primary key".to_owned()),
            primary: true,
            unique: true,
            ..Index::on(&key.iter().map(|entry| entry.text(4)).collect::<Vec<_>>())
        });
        let mut others = IndexMap::<String, Index>::new();
        for [name, unique, column, descending, partial] in self.ask(self.product.catalog.indexes, table)? {
            let index = others.entry(name.clone()).or_default();
            if partial == "1" || !columns.iter().any(|known| known.name == column) {
                // No target claims to be this system, so such an index is neither copied nor judged.
                index.special = Some(Special { system: "ODBC".to_owned(), definition: name.clone() });
            } else {
                index.columns.push(IndexColumn { name: column, descending: descending == "1" });
            }
            (index.name, index.unique) = (name, unique == "1");
        }
        // A key does not hold for the rows of tables that inherit from this one.
        primary.iter_mut().for_each(|key| key.unique = others.get(&key.name).is_none_or(|index| index.unique));
        let is_key =
            |index: &Index| primary.as_ref().is_some_and(|key| index.unique == key.unique && key.serves_as(index));
        Ok(primary.iter().cloned().chain(others.into_values().filter(|index| !is_key(index))).collect())
    }

    pub fn checks(&self, table: &TableName, columns: &[Column]) -> Result<Vec<CheckConstraint>> {
        let checks = |[name, text]: [String; 2]| {
            let named =
                move |check| if name.is_empty() { check } else { CheckConstraint { name: name.clone(), ..check } };
            checks_in(&text, self.dialect.syntax(), &Column::names(columns)).into_iter().map(named)
        };
        Ok(self.ask(self.product.catalog.checks, table)?.into_iter().flat_map(checks).collect())
    }

    /// Those from or to `table`, or with none, all.
    pub fn foreign_keys(&self, table: Option<&TableName>) -> Result<Vec<ForeignKey>> {
        let mut keys = IndexMap::<_, ForeignKey>::new();
        let rows = self.ask(self.product.catalog.foreign_keys, table.unwrap_or(&TableName::default()))?;
        for [name, child_schema, child, column, parent_schema, parent, parent_column] in rows {
            let [child, parent] = [(child_schema, child), (parent_schema, parent)]
                .map(|(schema, name)| TableName { schema: Some(schema).filter(|schema| !schema.is_empty()), name });
            let blank = ForeignKey { name, child, columns: Vec::new(), parent, parent_columns: Vec::new() };
            let key = keys.entry((blank.child.clone(), blank.name.clone())).or_insert(blank);
            key.columns.push(column);
            key.parent_columns.push(parent_column);
        }
        Ok(keys
            .into_values()
            .filter(|key| table.is_none_or(|table| [&key.child, &key.parent].contains(&table)))
            .collect())
    }

    /// A query's columns. Drivers guess whether they may be NULL, so all are taken to.
    pub fn describe_query(&self, query: &str) -> Result<Vec<Column>> {
        // With loose types, the driver goes by the first row.
        let few = if self.product.types.are_loose { "LIMIT 1" } else { "WHERE 1 = 0" };
        let (select, mut statement) = (format!("SELECT * FROM ({query}) AS q {few}"), self.statement()?);
        let mut cursor = self
            .checked(statement.execute(&self.spelled(&select), ()))?
            .ok_or_else(|| fault::refusal("the query returns no rows"))?;
        let mut columns = Vec::new();
        for number in 1..=self.checked(cursor.num_result_cols())? as u16 {
            let mut description = ColumnDescription::default();
            self.checked(cursor.describe_col(number, &mut description))?;
            let ty = types::described(self.product, description.data_type);
            let is_unsigned = self.product.types.has_unsigned && self.checked(cursor.column_is_unsigned(number))?;
            columns.push(Column::new(
                self.incoming(&description.name),
                if is_unsigned { types::unsigned(ty) } else { ty },
            ));
        }
        drop(cursor);
        let Some(form) = self.product.catalog.type_of else { return Ok(columns) };
        let names = columns.iter().map(|column| fill(form, &[("x", &self.dialect.quote(&column.name))]));
        let names = names.collect::<Vec<_>>().join(", ");
        let select = format!("SELECT {names} FROM (SELECT 1) AS one LEFT JOIN ({query}) AS q ON 1 = 0");
        let declarations = self.values(&select, &vec![Column::new("type", Type::TEXT); columns.len()])?.concat();
        let declared = |(column, declaration): (&Column, &OwnedValue)| {
            types::column(self.product, &column.name, &declaration.to_string(), column.ty)
        };
        Ok(columns.iter().zip(&declarations).map(declared).collect())
    }
}
