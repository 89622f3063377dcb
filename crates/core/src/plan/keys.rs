//! How rows are matched, and the indexes that the table gets.

use super::layout::Layout;
use super::shape::Shape;
use super::{Context, Refusal};
use crate::catalog::{Index, IndexColumn};
use crate::change::Build;
use crate::data::Column;
use crate::job::{IndexKind, Mode};
use crate::source::SourceTable;

/// All names are the target's.
pub struct Keys {
    /// The columns by which rows match, tags first. Empty where they match by all their values.
    pub matching: Vec<String>,
    /// Those of them that tell the source's rows apart.
    pub own: Vec<String>,
    /// Whether the table is to enforce `matching`. `append` only borrows the source's key.
    pub declared: bool,
    pub distinct: bool,
    /// The cursor's columns, if all are loaded.
    pub cursor: Vec<String>,
}

impl Keys {
    pub fn of(context: &Context, source: &SourceTable, shape: &Shape, layout: &Layout) -> Result<Self, Refusal> {
        let settings = &context.job.settings;
        let loaded = |names: Vec<String>, setting| -> Result<Vec<String>, Refusal> {
            names.into_iter().map(|name| layout.name_for(&name).ok_or(Refusal::NotLoaded { setting, name })).collect()
        };
        let cursor = match loaded(Column::names(&shape.cursor), "cursor") {
            Err(_) if settings.since_last_run() => Vec::new(),
            cursor => cursor?,
        };
        let fixed = context.documents().map(|documents| &documents.key);
        let declared = settings.key.is_some() || fixed.is_some() || settings.mode() != Mode::Append;
        let mut key = match (&settings.key, fixed) {
            (Some(_), _) => loaded(Column::names(&shape.key), "key")?,
            (None, Some(fixed)) => vec![fixed.clone()],
            (None, None) => loaded(source.primary_key(), "key").unwrap_or_default(),
        };
        let is_read =
            |name: &String| layout.fields.iter().any(|field| field.column.name == *name && field.source().is_some());
        if let Some(fixed) = fixed.filter(|fixed| key != [fixed.as_str()] || !is_read(fixed)) {
            return Err(Refusal::NotTheTargetsKey(fixed.clone()));
        }
        if key.is_empty() && settings.mode() == Mode::Merge {
            return Err(Refusal::NoKey);
        }
        let own = key.clone();
        if !key.is_empty() && !declared {
            key = in_order([cursor.clone(), key]);
        }
        let in_key = |column: &IndexColumn| {
            let field = layout.fields.iter().find(|field| field.source().is_some_and(|from| from.name == column.name));
            field.is_some_and(|field| {
                key.contains(&field.column.name)
                    && field.column.ty.holds(field.as_sent().ty)
                    && field.source().is_some_and(|from| !from.nullable)
            })
        };
        let proves = |index: &Index| index.unique && index.special.is_none() && index.columns.iter().all(in_key);
        let distinct = key.is_empty() || source.indexes.iter().any(proves);
        let matching = if key.is_empty() { key } else { in_order([layout.tag_names(), key]) };
        Ok(Self { matching, own, declared, distinct, cursor })
    }

    /// The indexes that the table lacks. Columns of a primary key on a new table become NOT NULL.
    pub fn indexes(&self, context: &Context, source: &SourceTable, layout: &mut Layout) -> Vec<Index> {
        let settings = &context.job.settings;
        let is_new = !matches!(layout.build, Build::Alter(_));
        let mut wanted = Vec::new();
        if self.declared && !self.matching.is_empty() && (is_new || context.standing.state.made) {
            wanted.push(Index { unique: true, primary: true, ..Index::on(&self.matching) });
        }
        for index in &source.indexes {
            let is_first =
                if source.indexes.iter().any(|index| index.clustered) { index.clustered } else { index.primary };
            let kind = if is_first { IndexKind::Clustered } else { IndexKind::Secondary };
            if settings.indexes.iter().flatten().any(|asked| *asked == kind) {
                match translate(index, layout, context) {
                    Ok(index) => wanted.push(index),
                    Err(why) => layout.warnings.push(format!("the index `{}` is not copied: {why}", index.name)),
                }
            }
        }
        // These spare a scan of the table when looking for its newest rows, or for a value that has to be unique.
        if is_new || context.standing.state.made {
            if !self.declared && !self.matching.is_empty() {
                wanted.push(Index::on(&self.matching));
            } else if settings.mode() == Mode::Window || (settings.mode() == Mode::Append && self.matching.is_empty()) {
                let on_cursor = |name: &String| Index::on(&in_order([layout.tag_names(), vec![name.clone()]]));
                wanted.extend(self.cursor.iter().map(on_cursor));
            }
            let loaded =
                |name: &String| Column::find(&layout.columns, settings.renamed(name)).map(|found| found.name.clone());
            let unique = settings.checks.iter().flatten().filter_map(|check| check.unique.as_ref());
            let unique = unique.filter_map(|list| list.items.iter().map(loaded).collect::<Option<Vec<_>>>());
            wanted.extend(unique.map(|columns| Index::on(&columns)));
        }

        let existing = context.target.table.as_ref().map_or(&[][..], |table| &table.indexes);
        let mut present = if is_new { Vec::new() } else { existing.to_vec() };
        if layout.build == Build::Replace {
            let has = |column: &IndexColumn| Column::find(&layout.columns, &column.name).is_some();
            let is_old_key = |index: &Index| index.column_names() == context.standing.state.key;
            let carried = existing.iter().filter(|index| !is_old_key(index) && index.columns.iter().all(has));
            wanted.splice(wanted.len().min(1)..wanted.len().min(1), carried.cloned());
        }
        let known = present.len();
        for mut index in wanted {
            let never_null = |column: &IndexColumn| {
                let field = layout.fields.iter().find(|field| field.column.name == column.name);
                field.is_some_and(|field| field.source().is_none_or(|source| !source.nullable))
            };
            index.primary &= index.columns.iter().all(never_null) && !present.iter().any(|other| other.primary);
            if !present.iter().any(|other| other.serves_as(&index)) {
                present.push(index);
            }
        }
        let lacking = present.split_off(known);
        let primary = lacking.iter().find(|index| index.primary && is_new).map_or_default(Index::column_names);
        let columns = layout.columns.iter_mut().chain(layout.fields.iter_mut().map(|field| &mut field.column));
        columns.filter(|column| primary.contains(&column.name)).for_each(|column| column.nullable = false);
        if context.storage.is_database() { lacking } else { Vec::new() }
    }
}

/// A source's index in the target's names, or why there can be none.
fn translate(index: &Index, layout: &Layout, context: &Context) -> Result<Index, String> {
    if !context.storage.is_database() {
        return Err("the target has no indexes".to_owned());
    }
    let rename = |column: &IndexColumn| match layout.name_for(&column.name) {
        Some(name) => Ok(IndexColumn { name, ..*column }),
        None => Err(format!("its column `{}` is not loaded", column.name)),
    };
    let columns = index.columns.iter().map(rename).collect::<Result<Vec<_>, _>>()?;
    let tags = if index.unique { layout.tag_names() } else { Vec::new() };
    let verbatim = columns == index.columns && tags.is_empty();
    match &index.special {
        Some(special) if special.system != context.storage.system() || !verbatim => {
            Err(format!("`{}` cannot be translated", special.definition))
        }
        _ => {
            let columns = Index::on(&tags).columns.into_iter().chain(columns).collect();
            Ok(Index { name: String::new(), columns, unique: index.unique || index.primary, ..index.clone() })
        }
    }
}

/// The lists joined, with each name once.
fn in_order(lists: [Vec<String>; 2]) -> Vec<String> {
    lists.into_iter().flatten().collect::<indexmap::IndexSet<_>>().into_iter().collect()
}
