//! Which source column goes into which target column, and how the table has to change for that.

use super::shape::Shape;
use super::{Context, Goal, Refusal};
use crate::change::{Alteration, Build, Feed, Field, errors};
use crate::data::{Column, Type, Value};
use crate::job::NewColumns;
use crate::name::{Suggestion, same_ignoring_case};
use crate::target::{Storage, TargetTable};

pub struct Layout {
    pub fields: Vec<Field>,
    /// All of the table's columns, once it is built or altered.
    pub columns: Vec<Column>,
    pub build: Build,
    pub warnings: Vec<String>,
}

/// A column that the job has values for.
struct Wanted {
    feed: Feed,
    /// As the target would create it.
    column: Column,
    /// The setting that asks for it, unless it comes from the source.
    setting: Option<&'static str>,
}

impl Layout {
    /// For a table that is built anew.
    pub fn fresh(context: &Context, shape: &Shape, build: Build) -> Result<Self, Refusal> {
        let mut layout = Self { fields: Vec::new(), columns: Vec::new(), build, warnings: Vec::new() };
        for wanted in wanted(context, shape)? {
            layout.columns.push(wanted.column.clone());
            layout.add_field(context, wanted.column.clone(), wanted)?;
        }
        Ok(layout)
    }

    /// For a table that stays, with the columns `existing`.
    pub fn fitted(context: &Context, shape: &Shape, existing: &[Column], computed: &[String]) -> Result<Self, Refusal> {
        let (standing, settings) = (context.standing, &context.job.settings);
        let writes = context.request.goal != Goal::Verify;
        let may_alter = standing.state.made && writes;
        // Integers may be codes that had only digits so far. Other numbers, and dates, would suffer as text.
        let may_widen = |found: &Column, wider: &Column| {
            let is_harmless = !wider.ty.is_text() || found.ty == Type::Int64;
            may_alter || (writes && !context.storage.declares_types() && is_harmless)
        };
        let follows = may_alter && (settings.mode().copies_all() || context.is_first_load());
        // Other tags' rows still need the columns that this source lacks.
        let may_drop = follows && settings.tag.is_none();
        let all = wanted(context, shape)?;
        let exact: Vec<_> = all.iter().map(|wanted| wanted.column.name.clone()).collect();
        let mut alterations = Vec::new();
        let mut layout = Self { fields: Vec::new(), columns: Vec::new(), build: Build::Create, warnings: Vec::new() };

        for mut wanted in all {
            let name = wanted.column.name.clone();
            let found =
                Column::find(existing, &name).filter(|found| found.name == name || !exact.contains(&found.name));
            // A column of nothing but NULLs asks nothing of the target's.
            let has_no_type = matches!(&wanted.feed, Feed::Source(source) if source.ty == Type::Unknown);
            if let Some(found) = found.filter(|found| has_no_type && found.ty != Type::Unknown) {
                wanted.column = found.clone();
            }
            let column = match found {
                Some(found) if computed.contains(&found.name) => continue,
                Some(found) if found.ty == Type::Unknown => {
                    let typed = Column { nullable: found.nullable, ..wanted.column.named(&found.name) };
                    if !context.storage.declares_types() {
                        alterations.push(Alteration::Widen(typed.clone()));
                    }
                    typed
                }
                Some(found) => match widened(found, &wanted.column).filter(|wider| may_widen(found, wider)) {
                    Some(wider) => {
                        alterations.push(Alteration::Widen(wider.clone()));
                        wider
                    }
                    None if found.ty.may_hold(wanted.column.ty) || wanted.setting.is_some() => found.clone(),
                    None if may_drop => {
                        alterations
                            .extend([Alteration::Drop(found.name.clone()), Alteration::Add(wanted.column.clone())]);
                        wanted.column.clone()
                    }
                    None => {
                        return Err(Refusal::TypeChanged {
                            column: name,
                            incoming: wanted.column.ty,
                            existing: found.ty,
                        });
                    }
                },
                None if wanted.setting == Some("tag") && !standing.is_empty => return Err(Refusal::NoTagColumn(name)),
                None if follows
                    || (writes && settings.new_columns == Some(NewColumns::Add))
                    || (may_alter && wanted.setting.is_some()) =>
                {
                    alterations.push(Alteration::Add(wanted.column.clone()));
                    wanted.column.clone()
                }
                None if wanted.setting == Some("tag") => return Err(Refusal::NoTagColumn(name)),
                None => {
                    let warning =
                        format!("the target has no column `{name}`, so it is not loaded. `new_columns: add` adds it");
                    layout.warnings.push(warning);
                    continue;
                }
            };
            layout.add_field(context, column, wanted)?;
        }
        if layout.fields.iter().all(|field| field.source().is_none()) {
            return Err(Refusal::NoColumns);
        }

        for name in existing.iter().map(|column| &column.name).filter(|name| !computed.contains(name)) {
            let was_loaded = standing.state.columns.contains(name);
            if layout.fields.iter().any(|field| field.column.name == *name) {
                continue;
            } else if was_loaded && may_drop {
                alterations.push(Alteration::Drop(name.clone()));
            } else if shape.left_out.iter().any(|left_out| same_ignoring_case(left_out, name)) {
                layout.warnings.push(format!("`{name}` is excluded, but the target still holds it. Drop it there"));
            } else if was_loaded && settings.tag.is_none() {
                layout
                    .warnings
                    .push(format!("the source no longer has the column `{name}`. The target keeps its values"));
            }
        }
        layout.columns = altered(existing, &alterations);
        Ok(Self { build: Build::Alter(alterations), ..layout })
    }

    /// For a table of documents. A column that it has no field for is refused, since nothing can fill it in later.
    pub fn of_documents(context: &Context, shape: &Shape, table: &TargetTable) -> Result<Self, Refusal> {
        let may_add = context.job.settings.new_columns == Some(NewColumns::Add)
            || table.documents.as_ref().is_some_and(|documents| documents.takes_new_columns);
        let mut layout = Self { fields: Vec::new(), columns: Vec::new(), build: Build::Create, warnings: Vec::new() };
        let mut alterations = Vec::new();
        for wanted in wanted(context, shape)?.into_iter().filter(|wanted| !table.computed.contains(&wanted.column.name))
        {
            let name = wanted.column.name.clone();
            let name = match table.column(&name) {
                Some(found) if layout.columns.iter().any(|column| column.name == found.name) => {
                    return Err(Refusal::TwoColumnsOneName(found.name));
                }
                Some(found) => found.name,
                None if wanted.setting == Some("tag") && !context.standing.is_empty => {
                    return Err(Refusal::NoTagColumn(name));
                }
                None if may_add => {
                    alterations.push(Alteration::Add(wanted.column.clone()));
                    name
                }
                None => {
                    let suggestion = Suggestion::among(&name, Column::names(&table.columns));
                    return Err(Refusal::NoSuchField { name, suggestion });
                }
            };
            let column = context.storage.column_in_documents(&wanted.column.named(name))?;
            layout.columns.push(column.clone());
            layout.add_field(context, column, wanted)?;
        }
        Ok(Self { build: Build::Alter(alterations), ..layout })
    }

    fn add_field(&mut self, context: &Context, column: Column, wanted: Wanted) -> Result<(), Refusal> {
        let limits = context.storage.limits(&column);
        let original_limits = context.storage.limits(&wanted.column);
        let (feed, original) = match wanted.feed {
            Feed::Source(mut source) => {
                if let Some(native) = &mut source.native {
                    native.stays_native =
                        native.system == context.storage.system() && column.ty.arrow() == source.ty.arrow();
                }
                let narrow = !column.ty.holds(wanted.column.ty) || limits != original_limits;
                let original = narrow.then(|| wanted.column.named(format!("_highwater_sent_{}", self.fields.len())));
                (Feed::Source(source), original)
            }
            Feed::Constant(value) => {
                let zone = context.clock.now.time_zone();
                let fitted = value.as_bound(column.ty, zone).and_then(|value| value.cast(column.ty, zone));
                let (setting, name) = (wanted.setting.unwrap_or_default(), column.name.clone());
                let wrong = Refusal::WrongValue { setting, value: value.shown(), column: name, ty: column.ty };
                (Feed::Constant(fitted.ok_or(wrong)?), None)
            }
        };
        self.fields.push(Field {
            feed,
            column,
            limits,
            original,
            original_limits,
            compared: wanted.setting != Some("loaded_at"),
            identifies: false,
        });
        Ok(())
    }

    /// The target's name for a source column, if it is loaded.
    pub fn name_for(&self, source: &str) -> Option<String> {
        let field = self.fields.iter().find(|field| field.source().is_some_and(|column| column.name == source));
        field.map(|field| field.column.name.clone())
    }

    pub fn tag_names(&self) -> Vec<String> {
        let tags = self.fields.iter().filter(|field| field.source().is_none() && field.compared);
        tags.map(|field| field.column.name.clone()).collect()
    }

    /// The error table's columns, and how to get there from those that it has.
    pub fn error_table(&self, existing: Option<&[Column]>, storage: &dyn Storage) -> (Vec<Column>, Build) {
        let own = [
            (errors::CHECK, Type::TEXT),
            (errors::MESSAGE, Type::TEXT),
            (errors::RUN, Type::Int64),
            (errors::TIME, Type::INSTANT),
        ];
        let own = own.map(|(name, ty)| storage.column_for(&Column::new(name, ty)));
        let loaded = self.fields.iter().filter(|field| field.compared);
        let wanted = loaded.map(|field| lenient(field.as_sent().named(&field.column.name))).chain(own);
        let Some(existing) = existing else { return (wanted.collect(), Build::Create) };
        let alter = |wanted: Column| match Column::find(existing, &wanted.name) {
            Some(found) if !found.ty.may_hold(wanted.ty) => {
                Some(Alteration::Widen(Column::new(&found.name, Type::TEXT)))
            }
            Some(found) => widened(found, &wanted).map(Alteration::Widen),
            None => Some(Alteration::Add(wanted)),
        };
        let alterations: Vec<_> = wanted.filter_map(alter).collect();
        (altered(existing, &alterations), Build::Alter(alterations))
    }
}

/// The column without the constraints that a broken row may be breaking.
fn lenient(mut column: Column) -> Column {
    if let Some(native) = &mut column.native {
        native.declaration = native.base.clone();
    }
    Column { nullable: true, ..column }
}

fn wanted(context: &Context, shape: &Shape) -> Result<Vec<Wanted>, Refusal> {
    let settings = &context.job.settings;
    let stored = |column: &Column| Column { nullable: true, ..context.storage.column_for(column) };
    let constant = |setting, name: &String, value: Value<'static>| Wanted {
        column: stored(&Column::new(name, value.ty())),
        feed: Feed::Constant(value),
        setting: Some(setting),
    };
    let from_source = |(column, name): &(Column, String)| Wanted {
        feed: Feed::Source(column.clone()),
        column: stored(&column.named(name)),
        setting: None,
    };
    // Whole seconds fit a column of any precision.
    let now = Value::Instant(context.clock.now.timestamp().as_second() * 1_000_000);
    let all: Vec<_> = (shape.chosen.iter().map(from_source))
        .chain(settings.tags().map(|(name, value)| constant("tag", name, Value::text(value.clone()))))
        .chain(settings.loaded_at.iter().map(|name| constant("loaded_at", name, now.clone())))
        .collect();
    let mut names = std::collections::HashSet::new();
    match all.iter().find(|wanted| !names.insert(&wanted.column.name)) {
        Some(twin) => Err(Refusal::TwoColumnsOneName(twin.column.name.clone())),
        None if shape.chosen.is_empty() => Err(Refusal::NoColumns),
        None => Ok(all),
    }
}

/// What `existing` has to become to hold `wanted` too, if it does not already and can.
fn widened(existing: &Column, wanted: &Column) -> Option<Column> {
    let base = |column: &Column| column.native.as_ref().map(|native| native.base.clone());
    let ty = existing.ty.common(wanted.ty)?;
    let is_bounded = existing.native.as_ref().is_some_and(|native| native.limits.digits.is_some());
    let retyped = (existing.is_opaque() || is_bounded) && wanted.ty != Type::Unknown && base(existing) != base(wanted);
    let wider =
        if ty == wanted.ty && !is_bounded { wanted.named(&existing.name) } else { Column::new(&existing.name, ty) };
    (ty != existing.ty || retyped).then_some(Column { nullable: existing.nullable, ..wider })
}

fn altered(existing: &[Column], alterations: &[Alteration]) -> Vec<Column> {
    let mut columns = existing.to_vec();
    for alteration in alterations {
        match alteration {
            Alteration::Add(column) => columns.push(column.clone()),
            Alteration::Drop(name) => columns.retain(|column| column.name != *name),
            Alteration::Widen(wider) => {
                columns
                    .iter_mut()
                    .filter(|column| column.name == wider.name)
                    .for_each(|column| *column = wider.clone());
            }
        }
    }
    columns
}
