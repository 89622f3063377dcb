//! Several files' columns as one table's, each with the type that all of its values show.

use std::collections::BTreeMap;

use highwater_core::data::{Column, Type};
use highwater_core::job::List;
use highwater_core::name::{Suggestion, same_ignoring_case};
use highwater_core::plan::Refusal;
use highwater_core::reading::{DecimalMark, FILE_COLUMN, FileFormat, LINE_COLUMN, RANK_COLUMN, Reading};
use highwater_core::{Error, Result, Stop};
use highwater_dataset::Snapshot;

use crate::bookmark::Bookmark;
use crate::follow::Stretch;
use crate::survey::{self, Chunk, Findings, Survey};
use crate::syntax::{self, Layout};
use crate::typing::{Doubt, Evidence, Habits, Rules};
use crate::{OpenTyped, refusal};

pub struct Table {
    pub columns: Vec<Column>,
    pub files: Vec<File>,
    /// A typed file is one chunk.
    pub chunks: Vec<Chunk>,
    pub rules: Rules,
    pub open_typed: OpenTyped,
}

pub struct File {
    pub stretch: Stretch,
    /// With all of the file's names. A typed file has none.
    pub layout: Option<Layout>,
    /// For each of the file's columns: which of the table's it is, and how it is written. One with neither a name
    /// nor values is none.
    pub columns: Vec<Option<(usize, Habits)>>,
    pub rows: u64,
    /// As in [`Findings`].
    pub end: (u64, u64),
    pub unfinished: Option<(u64, u64)>,
}

impl Stretch {
    fn typed_format(&self) -> Option<FileFormat> {
        self.format.filter(|format| matches!(format, FileFormat::Parquet | FileFormat::Qvd))
    }

    /// `None` for text.
    pub fn open_typed(&self, open: OpenTyped) -> Result<Option<Box<dyn Snapshot>>> {
        let Some(format) = self.typed_format() else { return Ok(None) };
        let path = self
            .content
            .path()
            .ok_or_else(|| refusal(&self.name, "this format cannot be read from a stream", "Write it to a file"))?;
        open(format, path)?
            .map(Some)
            .ok_or_else(|| Error::Restart(format!("{} was moved while it was read", self.name)))
    }
}

impl Table {
    /// Adds to `bookmark` what it learns of the columns.
    pub fn survey(
        stretches: Vec<Stretch>,
        reading: &Reading,
        rules: Rules,
        bookmark: &mut Bookmark,
        open_typed: OpenTyped,
        stop: &Stop,
    ) -> Result<Self> {
        let with_layout = |stretch: Stretch| match stretch.typed_format() {
            Some(_) => Ok((stretch, None)),
            None => {
                syntax::layout(&stretch.name, &stretch.content, stretch.format, stretch.is_complete, reading.settings)
                    .map(|layout| (stretch, layout))
            }
        };
        let files = stretches.into_iter().map(with_layout).collect::<Result<Vec<_>>>()?;
        let (findings, chunks) = Survey { files: &files, settings: reading.settings, rules: &rules, stop }.run()?;
        learn_habits(&findings, &mut bookmark.habits);

        // JSON leaves a key out where delimited text leaves a field empty, so its columns stay.
        let keeps_columns =
            files.iter().all(|(_, layout)| layout.as_ref().is_some_and(|layout| layout.dialect.is_none()));
        let is_text = files.iter().all(|(stretch, _)| stretch.typed_format().is_none());
        let is_blank = is_text && findings.iter().all(|found| found.columns.is_empty());
        let remembered = bookmark.columns.iter().filter(|_| (keeps_columns && !reading.is_whole_table) || is_blank);
        let columns = remembered.map(|name| Column::new(name, Type::Unknown)).collect();
        let mut table = Self { columns, files: Vec::new(), chunks, rules, open_typed };
        for ((stretch, layout), found) in files.into_iter().zip(findings) {
            match stretch.open_typed(open_typed)? {
                Some(snapshot) => table.add_typed(stretch, snapshot.as_ref()),
                None => table.add_text(stretch, layout, found, reading, &bookmark.habits)?,
            }
        }
        table.chunks.sort_by_key(|chunk| (chunk.file, chunk.start));
        if let Some(file) = table.files.iter().find(|file| file.rows > 0 && table.columns.is_empty()) {
            return Err(refusal(
                &file.stretch.name,
                "none of its lines is a JSON object with a key",
                "Put each object on one line",
            ));
        }
        // Even a table with no rows has a header. A file with none is what a failed export leaves.
        if is_blank && !keeps_columns && reading.is_whole_table && reading.settings.command.is_none() {
            return Err(refusal(
                &table.files[0].stretch.name,
                "it is empty, with not even a header",
                "Export it again",
            ));
        }
        bookmark.columns = Column::names(&table.columns);
        table.finish(reading)?;
        Ok(table)
    }

    /// The place of the table's column for a file's, which is widened or added. `taken` are the file's others.
    fn merge(&mut self, name: &str, ty: Type, taken: &[Option<(usize, Habits)>]) -> usize {
        let is_alike = |&place: &usize| {
            same_ignoring_case(&self.columns[place].name, name)
                && taken.iter().flatten().all(|(other, _)| *other != place)
        };
        let same_place =
            Some(taken.len()).filter(|&place| self.columns.get(place).is_some_and(|column| column.name == name));
        let found = same_place
            .or_else(|| self.columns.iter().position(|column| column.name == name))
            .or_else(|| (0..self.columns.len()).find(is_alike));
        let place = found.unwrap_or(self.columns.len());
        self.columns.extend(found.is_none().then(|| Column::new(name, ty)));
        let so_far = self.columns[place].ty;
        self.columns[place].ty =
            so_far.common(ty).unwrap_or(if so_far.is_dated() && ty.is_dated() { Type::INSTANT } else { Type::TEXT });
        place
    }

    fn add_typed(&mut self, stretch: Stretch, snapshot: &dyn Snapshot) {
        let mut columns = Vec::new();
        for column in snapshot.columns() {
            columns.push(Some((self.merge(&column.name, column.ty, &columns), Habits::default())));
        }
        let (rows, length) = (snapshot.segments().iter().sum(), stretch.content.length);
        self.chunks.push(Chunk { file: self.files.len(), start: 0, end: length, lines: 0, hash: 0 });
        self.files.push(File { stretch, layout: None, columns, rows, end: (length, 0), unfinished: None });
    }

    fn add_text(
        &mut self,
        stretch: Stretch,
        layout: Option<Layout>,
        found: Findings,
        reading: &Reading,
        learnt: &BTreeMap<String, Habits>,
    ) -> Result<()> {
        let evidence = || found.columns.values().map(|(_, evidence)| evidence);
        let in_this_file = unanimous(evidence().map(Evidence::habits));
        // Semicolons are what spreadsheets use where the decimal mark is a comma. Elsewhere a point is a point.
        let delimiter = layout.as_ref().and_then(|layout| layout.dialect).map(|dialect| dialect.delimiter);
        let mut columns = Vec::new();
        for (name, (_, evidence)) in &found.columns {
            let has_point =
                evidence.doubtful.as_ref().is_some_and(|value| value.contains('.')) && delimiter != Some(b';');
            let by_default = Habits { decimal: has_point.then_some(DecimalMark::Point), month_first: None };
            let usual = in_this_file.or(learnt.get(&name.to_lowercase()).copied().unwrap_or_default()).or(by_default);
            let settled = Column::find(&reading.settled, name).map(|column| column.ty);
            let declared =
                survey::declared_type(reading.settings, name).or(settled.filter(|ty| ty.is_text()).map(|_| Type::TEXT));
            let (ty, habits) = match (declared, evidence.conclude(usual, &self.rules)) {
                (Some(ty), _) if !ty.is_number() && !ty.is_dated() => (ty, usual),
                (_, Err(doubt)) => return Err(doubtful(&stretch.name, name, evidence, doubt)),
                (Some(ty), Ok((_, habits))) => (ty, habits),
                (None, Ok((ty, habits))) => {
                    (settled.filter(|settled| ty.is_number() && evidence.fits(habits, *settled)).unwrap_or(ty), habits)
                }
            };
            let is_margin =
                ty == Type::Unknown && layout.as_ref().is_some_and(|layout| layout.is_unnamed(columns.len()));
            columns.push((!is_margin).then(|| (self.merge(name, ty, &columns), habits)));
        }
        let layout = layout.map(|mut layout| {
            layout.names = found.columns.into_keys().collect();
            layout
        });
        self.files.push(File {
            stretch,
            layout,
            columns,
            rows: found.rows,
            end: found.end,
            unfinished: found.unfinished,
        });
        Ok(())
    }

    /// Adds the columns that are not in the files.
    fn finish(&mut self, reading: &Reading) -> Result<()> {
        let settings = reading.settings;
        if self.columns.is_empty() {
            return Ok(());
        }
        for (name, ty) in settings.types.iter().flatten() {
            let unknown = || Refusal::NoSuchColumn {
                setting: "types",
                name: name.clone(),
                place: "the source",
                suggestion: Suggestion::among(name, Column::names(&self.columns)),
            };
            let found = Column::find(&self.columns, name).ok_or_else(unknown)?.name.clone();
            self.columns.iter_mut().filter(|column| column.name == found).for_each(|column| column.ty = *ty);
        }
        let is_named = |name: &str| {
            List::of(&settings.columns).iter().any(|listed| listed == name)
                && Column::find(&self.columns, name).is_none()
        };
        let added = [
            (FILE_COLUMN, Type::TEXT, is_named(FILE_COLUMN)),
            (LINE_COLUMN, Type::Int64, is_named(LINE_COLUMN)),
            (RANK_COLUMN, Type::Int64, self.files.len() > 1),
        ];
        self.columns
            .extend(added.into_iter().filter(|(.., is_added)| *is_added).map(|(name, ty, _)| Column::new(name, ty)));
        Ok(())
    }
}

/// What all those agree on that have anything to say.
fn unanimous(habits: impl Iterator<Item = Habits> + Clone) -> Habits {
    fn agreed<T: PartialEq>(mut all: impl Iterator<Item = T>) -> Option<T> {
        all.next().filter(|first| all.all(|other| other == *first))
    }
    Habits {
        decimal: agreed(habits.clone().filter_map(|habits| habits.decimal)),
        month_first: agreed(habits.filter_map(|habits| habits.month_first)),
    }
}

/// What one file proves about a column also holds for files that leave it open, in this run and in later ones.
fn learn_habits(findings: &[Findings], learnt: &mut BTreeMap<String, Habits>) {
    let mut proved = BTreeMap::<_, Vec<_>>::new();
    for (name, (_, evidence)) in findings
        .iter()
        .flat_map(|found| &found.columns)
        .filter(|(_, (_, evidence))| evidence.habits() != Habits::default())
    {
        proved.entry(name.to_lowercase()).or_default().push(evidence.habits());
    }
    for (name, habits) in proved {
        learnt.insert(name, unanimous(habits.into_iter()));
    }
}

fn doubtful(file: &str, column: &str, evidence: &Evidence, doubt: Doubt) -> Error {
    let (problem, fix) = match doubt {
        Doubt::DecimalMark => ("may have thousands or a fraction", "`decimal: comma` or `decimal: point`"),
        Doubt::DayOrMonth => {
            ("may have the day first or the month first", "`date_format: \"%d/%m/%Y\"` or `date_format: \"%m/%d/%Y\"`")
        }
        Doubt::Century => ("may be a date with no century", "a `date_format` such as \"%d/%m/%y\""),
    };
    let value = evidence.doubtful.as_deref().unwrap_or_default();
    refusal(
        file,
        format!("{value:?} in the column `{column}` {problem}"),
        format!("Set {fix}, or keep it as it is with `types: {{{column}: text}}`"),
    )
}
