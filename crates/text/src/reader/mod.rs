//! The source's side of one table's run.

mod choose;

use std::sync::Arc;

use choose::Chosen;
use highwater_core::data::{Batch, OwnedValue, Rows, Sink};
use highwater_core::name::TableName;
use highwater_core::plan::Refusal;
use highwater_core::reading::{Followed, Following, Reading};
use highwater_core::source::{Clock, Listed, Origin, Part, Reader, Selection, SourceTable};
use highwater_core::variable::Variables;
use highwater_core::watermark::Transaction;
use highwater_core::{Error, Result, Session};
use highwater_sqlite::Sieve;
use jiff::Timestamp;

use crate::bookmark::{Bookmark, Entries, Entry};
use crate::survey::CHUNK_BYTES;
use crate::table::Table;
use crate::typing::Rules;
use crate::{Files, command, listing};

const PART_BYTES: u64 = 3 * CHUNK_BYTES;
const MOST_PARTS: u64 = 4096;

pub struct FileReader<'a> {
    files: &'a Files,
    session: Session,
    clock: Clock,
    /// With its number among the source's tables.
    table: Option<(Arc<Table>, usize)>,
}

impl<'a> FileReader<'a> {
    pub fn new(files: &'a Files, session: &Session) -> Self {
        Self { files, session: session.clone(), clock: Clock::local(session), table: None }
    }

    /// The table that this reader described, or else the one that another made the part from.
    fn table_for(&self, part: Option<&Part>) -> Result<Arc<Table>> {
        let number = part.and_then(|part| part.snapshot.as_ref()?.parse::<usize>().ok());
        let registered = || self.files.tables.lock().ok()?.get(number?)?.upgrade();
        self.table.as_ref().map(|(table, _)| table.clone()).or_else(registered).ok_or(Error::Abandoned)
    }
}

/// The entries for files that are followed, once the table has been read.
fn followed_entries(table: &Table, mut kept: Vec<Entry>, bookmark: &mut Bookmark) -> Result<Entries> {
    bookmark.had_blank = false;
    for file in &table.files {
        let (entry, (length, lines)) = (file.stretch.entry, file.end);
        // A file that is no more than its header cannot be told from the next one.
        if entry.length == 0 && file.rows == 0 {
            bookmark.had_blank |= entry.is_live;
            continue;
        }
        let stamp = entry.stamp.filter(|_| length == file.stretch.content.length);
        let unfinished = file.unfinished.or(entry.unfinished.filter(|_| length == entry.length));
        kept.push(Entry { length, lines, hash: file.stretch.content.fingerprint(length)?, stamp, unfinished, ..entry });
    }
    Ok(Entries(kept))
}

impl Reader for FileReader<'_> {
    fn clock(&self) -> &Clock {
        &self.clock
    }

    fn tables(&mut self) -> Result<Vec<Listed>> {
        let mut names: Vec<String> = match self.location() {
            _ if self.is_standard_input() => vec!["stdin".to_owned()],
            (_, Some(file)) => {
                let stem = listing::table_of(file).unwrap_or(file).split(['*', '?', '[']).next().unwrap_or_default();
                vec![
                    Some(stem.trim_end_matches(['-', '_', '.', ' ']))
                        .filter(|stem| !stem.is_empty())
                        .unwrap_or("files")
                        .to_owned(),
                ]
            }
            (folder, None) => listing::all_in(folder, folder)?
                .iter()
                .filter_map(|file| listing::table_of(&file.name))
                .map(str::to_owned)
                .collect(),
        };
        names.sort();
        names.dedup();
        Ok(names.iter().map(|name| Listed { name: TableName::bare(name), in_default_schema: true }).collect())
    }

    fn describe(&mut self, _origin: &Origin, _variables: &Variables) -> Result<SourceTable> {
        Err(Refusal::Unsupported("files run no queries. Use `from`, `columns` and `where`".to_owned()).into())
    }

    fn follow(
        &mut self,
        origin: &Origin,
        variables: &Variables,
        reading: &Reading,
    ) -> Result<(SourceTable, Option<Followed>)> {
        let (mut bookmark, taken) = (Bookmark::from_saved(reading.bookmark)?, Timestamp::now());
        let Chosen { choice, place, name, following } = match (&reading.settings.command, origin) {
            (Some(arguments), _) => {
                let output = (!reading.is_dry)
                    .then(|| command::output(arguments, reading, variables, &self.session.stop))
                    .transpose()?;
                self.choose_stream("the command's output", output, reading)?
            }
            _ if self.is_standard_input() => {
                self.choose_stream("standard input", Some(self.standard_input(reading)?), reading)?
            }
            (None, Origin::Table(written)) => self.choose_files(written, reading, &bookmark)?,
            (None, Origin::Query(_)) => return self.describe(origin, variables).map(|table| (table, None)),
        };
        let rules = Rules {
            date_format: reading.settings.date_format.clone(),
            decimal: reading.settings.decimal,
            zone: self.session.zone(),
        };
        let table = Arc::new(Table::survey(
            choice.stretches,
            reading,
            rules,
            &mut bookmark,
            self.files.open_typed,
            &self.session.stop,
        )?);

        let waits = |file: &&crate::table::File| file.end.0 < file.stretch.content.length;
        let warning = |file: &crate::table::File| {
            format!(
                "the last line of {} has no line break yet. It is read once the file has been still for a minute",
                file.stretch.name
            )
        };
        let warnings =
            table.files.iter().filter(|file| !file.stretch.is_complete).filter(waits).take(3).map(warning).collect();
        let (was_followed, was_loaded) = (bookmark.followed.take().is_some(), bookmark.loaded.take().is_some());
        match following {
            Following::Everything => {}
            Following::ChangedFiles => bookmark.loaded = Some(Entries(choice.kept)),
            _ if choice.retracts => bookmark.followed = Some(Entries(choice.kept)),
            _ => bookmark.followed = Some(followed_entries(&table, choice.kept, &mut bookmark)?),
        }
        bookmark.taken = if choice.retracts { bookmark.taken } else { Some(taken) };
        let is_partial =
            (following == Following::Added && was_followed) || (following == Following::ChangedFiles && was_loaded);
        let followed =
            Followed { bookmark: serde_json::to_value(bookmark)?, is_partial, retracts: choice.retracts, warnings };
        let (columns, estimated_rows) = (table.columns.clone(), Some(table.files.iter().map(|file| file.rows).sum()));
        self.table = Some((table.clone(), self.files.register(&table)?));
        Ok((
            SourceTable {
                place,
                name: name.as_deref().map(TableName::bare),
                columns,
                estimated_rows,
                ..SourceTable::default()
            },
            Some(followed),
        ))
    }

    fn highest(&mut self, selection: &Selection) -> Result<Option<Vec<OwnedValue>>> {
        let mut top = None;
        self.read(&selection.whole(), &mut |batch| {
            batch.into_rows()?.raise(&mut top, &selection.columns);
            Ok(())
        })?;
        Ok(top)
    }

    fn open_transactions(&mut self, _by_clock: bool) -> Result<Vec<Transaction>> {
        Ok(Vec::new())
    }

    fn split(&mut self, selection: &Selection, _readers: usize) -> Result<Vec<Part>> {
        let (table, number) = self.table.as_ref().ok_or(Error::Abandoned)?;
        let sizes = || table.chunks.iter().map(|chunk| chunk.end - chunk.start);
        let part_bytes = PART_BYTES.max(sizes().sum::<u64>() / MOST_PARTS);
        let (mut parts, mut start, mut bytes) = (Vec::new(), 0, 0);
        for (end, size) in (1..).zip(sizes()) {
            bytes += size;
            if bytes >= part_bytes || end == table.chunks.len() as u64 {
                parts.push(Part { slice: Some((start, end)), snapshot: Some(number.to_string()), ..selection.whole() });
                (start, bytes) = (end, 0);
            }
        }
        Ok(parts)
    }

    fn read(&mut self, part: &Part, sink: &mut Sink) -> Result<()> {
        let (table, Selection { columns, filter, variables, table: name, .. }) =
            (self.table_for(Some(part))?, &part.selection);
        let (start, end) = part.slice.unwrap_or((0, table.chunks.len() as u64));
        let needs_sql = !filter.sql.is_empty() || !filter.keys.is_empty();
        let name = name.as_ref().map_or("rows", |name| &name.name);
        let mut sieve =
            needs_sql.then(|| Sieve::new(name, &table.columns, filter, variables, &self.session)).transpose()?;
        // The columns that the filter looks at are decoded after the wanted ones.
        let looked_at =
            if needs_sql { &table.columns } else { filter.range.as_ref().map_or(&[][..], |range| &range.cursor) };
        let (decoded, zone) = ([columns, looked_at].concat(), self.session.zone());
        let mut filtered = |batch: Batch| {
            let Rows { values, flaws } = batch.into_rows()?;
            let project = |places: std::ops::Range<usize>| values.project(&places.collect::<Vec<_>>());
            let (wanted, others) =
                (Rows { values: project(0..columns.len())?, flaws }, project(columns.len()..decoded.len())?);
            let mask = match (&mut sieve, &filter.range) {
                (Some(sieve), _) => sieve.mask(&others)?,
                (None, Some(range)) => range.mask(&others, &zone),
                (None, None) => return sink(wanted.into()),
            };
            // A malformed line may lack the very value that a user's condition asks about.
            let mut mask: Vec<bool> = mask.values().iter().collect();
            wanted
                .flaws
                .iter()
                .filter(|_| !filter.sql.is_empty() && filter.keys.is_empty() && filter.range.is_none())
                .for_each(|flaw| mask[flaw.row] = true);
            sink(wanted.keep(&mask.into())?.into())
        };
        table.chunks[start as usize..end as usize]
            .iter()
            .try_for_each(|chunk| self.session.stop.check().and_then(|()| table.decode(chunk, &decoded, &mut filtered)))
    }

    fn explain(&self, selection: &Selection) -> Result<String> {
        const LISTED: usize = 10;
        let table = self.table_for(None)?;
        let files =
            table.files.iter().take(LISTED).map(|file| {
                format!("\n--   {} from byte {}: {} rows", file.stretch.name, file.stretch.start.0, file.rows)
            });
        let more =
            (table.files.len() > LISTED).then(|| format!("\n--   and {} more files", table.files.len() - LISTED));
        Ok(selection.in_words() + &files.chain(more).collect::<String>())
    }
}
