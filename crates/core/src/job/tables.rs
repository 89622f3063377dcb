//! From the job's entries to the tables of one run.

use jiff::civil::Weekday;
use wildmatch::WildMatch;

use super::{Job, JobError, List, Settings};
use crate::name::{self, Suggestion, TableName};
use crate::source::{Listed, Origin};

/// Everything that the planner needs to know of the job for one table.
#[derive(Clone, Debug)]
pub struct TableJob {
    /// The table's name in the job, in reports and on the command line.
    pub label: String,
    pub target: TableName,
    pub origin: Origin,
    pub settings: Settings,
    pub week_starts: Weekday,
    pub target_schema: Option<String>,
}

pub(super) fn is_wildcard(name: &str) -> bool {
    name.contains('*')
}

impl Job {
    pub fn has_wildcard(&self) -> bool {
        self.entries.iter().any(|(name, _)| is_wildcard(name))
    }

    /// The job's tables, in its order, with wildcards standing for those in `listed`.
    pub fn tables(&self, listed: &[Listed], target_has_schemas: bool) -> Vec<TableJob> {
        let table = |label: &str, settings: &Settings| {
            let origin = match &settings.query {
                Some(sql) => Origin::Query(sql.clone()),
                None => Origin::Table(settings.from.clone().unwrap_or_else(|| label.to_owned())),
            };
            let target_schema = self.target_schema.clone().filter(|_| target_has_schemas);
            let target = if target_has_schemas { TableName::parse(label) } else { TableName::bare(label) };
            let target = TableName { schema: target.schema.or(target_schema.clone()), ..target };
            let (label, settings) = (label.to_owned(), settings.clone());
            TableJob { label, target, origin, settings, week_starts: self.week_starts, target_schema }
        };
        let mut tables = Vec::new();
        for (name, settings) in &self.entries {
            if is_wildcard(name) {
                let covered = listed.iter().filter(|listed| self.wildcard_for(listed) == Some(name));
                tables.extend(covered.map(|listed| table(&listed.label(), settings)));
            } else {
                tables.push(table(name, settings));
            }
        }
        tables
    }

    /// The longest wildcard that covers a source table, unless the table is named or skipped.
    pub fn wildcard_for(&self, listed: &Listed) -> Option<&String> {
        let spellings = [listed.label(), listed.name.to_string()];
        let is_it = |name: &String| spellings.iter().any(|spelling| name::same_ignoring_case(spelling, name));
        let matches = |pattern: &str, name: &String| WildMatch::new_case_insensitive(pattern).matches(name);
        let named =
            self.entries.iter().any(|(name, settings)| is_it(name) || settings.from.as_ref().is_some_and(is_it));
        let covers = |pattern: &str| is_wildcard(pattern) && spellings.iter().any(|name| matches(pattern, name));
        let (pattern, settings) =
            self.entries.iter().filter(|(name, _)| covers(name)).max_by_key(|(name, _)| name.len())?;
        let skips = |skip: &String| spellings.iter().chain([&listed.name.name]).any(|name| matches(skip, name));
        (!named && !listed.name.is_internal() && !List::of(&settings.skip).iter().any(skips)).then_some(pattern)
    }
}

impl Listed {
    pub fn label(&self) -> String {
        if self.in_default_schema { self.name.name.clone() } else { self.name.to_string() }
    }
}

impl TableJob {
    /// The tables that `--table` names, in the job's order. With no names, all of them.
    pub fn choose(tables: Vec<Self>, names: &[String]) -> Result<Vec<Self>, JobError> {
        let find = |name: &String| {
            let found = name::find(&tables, name, |table| &table.label);
            let found = found.or_else(|| tables.iter().find(|table| table.target.to_string() == *name));
            found.map(|table| table.label.clone()).ok_or_else(|| {
                let suggestion = Suggestion::among(name, tables.iter().map(|table| &table.label));
                JobError::plain(format!("the job has no table `{name}`"), suggestion.to_string())
            })
        };
        let chosen = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        Ok(tables.into_iter().filter(|table| names.is_empty() || chosen.contains(&table.label)).collect())
    }

    /// The tables that `references` checks name.
    pub fn parents(&self) -> impl Iterator<Item = TableName> {
        self.settings.checks.iter().flatten().filter_map(|check| check.parent()).map(|(name, _)| self.in_target(name))
    }

    pub fn in_target(&self, name: TableName) -> TableName {
        TableName { schema: name.schema.or(self.target_schema.clone()), ..name }
    }

    /// The name of this table's stream in the saved state.
    pub fn stream_name(&self) -> String {
        let mut tags: Vec<_> = self.settings.tags().map(|(name, value)| format!("{name}={value:?}")).collect();
        tags.sort();
        tags.join(",")
    }
}
