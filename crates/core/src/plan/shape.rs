//! The source's columns as the job wants them: chosen, renamed, and given their roles.

use super::Refusal;
use super::refusal::named;
use crate::data::{Column, Type};
use crate::job::{Deletes, List, Mode, Settings};
use crate::name::same_ignoring_case;
use crate::reading::RANK_COLUMN;
use crate::source::SourceTable;

const SOURCE: &str = "the source";

pub struct Shape {
    /// The columns to load, each with its name in the target.
    pub chosen: Vec<(Column, String)>,
    /// The target's names for the columns that are left out on purpose.
    pub left_out: Vec<String>,
    pub flag: Option<Column>,
    pub rank: Option<Column>,
    pub cursor: Vec<Column>,
    pub cursor_type: Type,
    /// The `key` setting. Empty where there is none.
    pub key: Vec<Column>,
}

impl Shape {
    pub fn of(settings: &Settings, source: &SourceTable) -> Result<Self, Refusal> {
        let all = &source.columns;
        let list = |list, setting| -> Result<Vec<Column>, Refusal> {
            List::of(list).iter().map(|name| named(all, name, setting, SOURCE).cloned()).collect()
        };
        for (from, _) in settings.rename.iter().flatten() {
            named(all, from, "rename", SOURCE)?;
        }
        // A key or a cursor may go by either end's name.
        let by_either_name = |list, setting| -> Result<Vec<Column>, Refusal> {
            let renamed = |name| all.iter().find(|column| same_ignoring_case(settings.renamed(&column.name), name));
            let find =
                |name| named(all, name, setting, SOURCE).or_else(|unknown| renamed(name).ok_or(unknown)).cloned();
            List::of(list).iter().map(String::as_str).map(find).collect()
        };
        let flag = match &settings.deletes {
            Some(Deletes::Flag(name)) => Some(named(all, name, "deletes", SOURCE)?.clone()),
            _ => Column::find(all, "_delete").filter(|_| settings.mode() == Mode::Merge).cloned(),
        };
        let excluded = list(&settings.exclude, "exclude")?;
        let mut chosen = if settings.columns.is_some() { list(&settings.columns, "columns")? } else { all.clone() };
        chosen
            .retain(|column| !excluded.contains(column) && Some(column) != flag.as_ref() && column.name != RANK_COLUMN);

        let target_name = |column: &Column| settings.renamed(&column.name).to_owned();
        let cursor = by_either_name(&settings.cursor, "cursor")?;
        Ok(Self {
            left_out: all.iter().filter(|column| !chosen.contains(column)).map(target_name).collect(),
            chosen: chosen.iter().map(|column| (column.clone(), target_name(column))).collect(),
            flag,
            rank: Column::find(all, RANK_COLUMN).cloned(),
            cursor_type: cursor_type(&cursor)?,
            cursor,
            key: by_either_name(&settings.key, "key")?,
        })
    }
}

pub fn cursor_type(cursor: &[Column]) -> Result<Type, Refusal> {
    cursor.iter().try_fold(Type::Unknown, |so_far, column| {
        let ty = column.ty;
        let grows = ty.is_number() || ty.is_dated() || ty.is_text() || matches!(ty, Type::Uuid | Type::Unknown);
        let common = match so_far.common(ty) {
            None if so_far.is_dated() && ty.is_dated() => Some(Type::INSTANT),
            common => common.filter(|_| so_far == Type::Unknown || so_far.is_text() == ty.is_text()),
        };
        common.filter(|_| grows).ok_or_else(|| Refusal::CursorType { name: column.name.clone(), ty })
    })
}
