//! The job's checks and the target's own constraints, as one list of rules.

use super::layout::Layout;
use super::refusal::named;
use super::{Context, Refusal};
use crate::change::{Build, Check, Rule};
use crate::data::Column;
use crate::job::{CheckSetting, List};

pub fn checks(context: &Context, layout: &Layout, key: &[String]) -> Result<Vec<Check>, Refusal> {
    let mut checks = Vec::new();
    for setting in context.job.settings.checks.iter().flatten() {
        checks.extend(from_setting(context, layout, setting)?);
    }
    if matches!(layout.build, Build::Alter(_)) {
        checks.extend(constraints(context, layout, key));
    }
    Ok(checks)
}

fn from_setting(context: &Context, layout: &Layout, setting: &CheckSetting) -> Result<Vec<Check>, Refusal> {
    let loaded: Vec<Column> = layout.fields.iter().map(|field| field.column.clone()).collect();
    let resolve = |names: &[String]| -> Result<Vec<String>, Refusal> {
        let find = |name| named(&loaded, context.job.settings.renamed(name), "checks", "the loaded rows");
        names.iter().map(|name| Ok(find(name)?.name.clone())).collect()
    };
    let check = |default_name: String, rule| Check { name: setting.name.clone().unwrap_or(default_name), rule };
    let not_null = resolve(List::of(&setting.not_null))?.into_iter();
    let mut checks: Vec<_> = not_null.map(|name| check(format!("not_null({name})"), Rule::NotNull(name))).collect();
    if let Some(unique) = &setting.unique {
        let columns = resolve(&unique.items)?;
        checks.push(check(format!("unique({})", columns.join(", ")), Rule::Unique { columns, enforced: false }));
    }
    if let Some((parent, parent_columns)) = setting.parent() {
        let name = format!("references {parent}({})", parent_columns.join(", "));
        let columns = resolve(setting.columns.as_ref().map_or(&parent_columns, |list| &list.items))?;
        let parent = context.job.in_target(parent);
        let parent = if parent.resembles(&context.job.target) { context.target.name.clone() } else { parent };
        checks.push(check(name, Rule::References { columns, parent, parent_columns }));
    }
    checks.extend(setting.condition.iter().map(|sql| check(sql.clone(), Rule::Condition(sql.clone()))));
    Ok(checks)
}

/// Those that can be judged from the loaded columns alone. The database enforces the rest.
fn constraints(context: &Context, layout: &Layout, key: &[String]) -> Vec<Check> {
    let Some(table) = &context.target.table else { return Vec::new() };
    let field = |name: &String| layout.fields.iter().find(|field| field.column.name == *name);
    let loaded = |names: &[String]| names.iter().all(|name| field(name).is_some());
    let follows_from_key = |columns: &[String]| {
        let exact = columns.iter().filter_map(field).all(|field| !field.column.is_loose());
        exact && !key.is_empty() && key.iter().all(|name| columns.contains(name))
    };
    let unique = table.indexes.iter().filter(|index| index.unique && index.special.is_none()).filter_map(|index| {
        let columns = index.column_names();
        (loaded(&columns) && !follows_from_key(&columns))
            .then_some((&index.name, Rule::Unique { columns, enforced: true }))
    });
    let outgoing = table.foreign_keys.iter().filter(|key| key.child == context.target.name && loaded(&key.columns));
    let references = outgoing.map(|key| {
        let (columns, parent, parent_columns) = (key.columns.clone(), key.parent.clone(), key.parent_columns.clone());
        (&key.name, Rule::References { columns, parent, parent_columns })
    });
    let conditions = table.checks.iter().filter(|check| loaded(&check.columns));
    let conditions = conditions.map(|check| (&check.name, Rule::Condition(check.condition.clone())));
    conditions.chain(references).chain(unique).map(|(name, rule)| Check { name: name.clone(), rule }).collect()
}
