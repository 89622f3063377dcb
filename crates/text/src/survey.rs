//! The first pass over the text: cuts it into chunks of whole records, and weighs every value.

use std::sync::Mutex;

use highwater_core::data::Type;
use highwater_core::job::Settings;
use highwater_core::{Error, Result, Stop, cores, name};
use indexmap::IndexMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::follow::Stretch;
use crate::refusal;
use crate::syntax::{Layout, MOST_COLUMNS, MOST_RECORD_BYTES};
use crate::typing::{Evidence, Rules};

pub const CHUNK_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub file: usize,
    pub start: u64,
    pub end: u64,
    /// How many lines come before it.
    pub lines: u64,
    /// Shows whether the bytes are still the same when they are read again.
    pub hash: u64,
}

/// What was found in one stretch.
#[derive(Default)]
pub struct Findings {
    /// Each column, with the offset and the place at which it was first met.
    pub columns: IndexMap<String, ((u64, usize), Evidence)>,
    pub rows: u64,
    /// How far it was read, and the lines up to there.
    pub end: (u64, u64),
    /// Likewise, where a last record with no line break starts.
    pub unfinished: Option<(u64, u64)>,
}

pub struct Survey<'a> {
    /// A stretch with no layout is not text, or has no header yet.
    pub files: &'a [(Stretch, Option<Layout>)],
    pub settings: &'a Settings,
    pub rules: &'a Rules,
    pub stop: &'a Stop,
}

/// Goes through the files in order, since only that shows which line breaks are inside quotes.
struct Cutter<'a> {
    files: &'a [(Stretch, Option<Layout>)],
    file: usize,
    findings: Vec<Findings>,
    chunks: Vec<Chunk>,
}

impl Cutter<'_> {
    fn next(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Chunk>> {
        while let Some((stretch, layout)) = self.files.get(self.file) {
            if let Some(chunk) = layout.as_ref().map(|layout| self.cut(stretch, layout, bytes)).transpose()?.flatten() {
                self.chunks.push(chunk);
                return Ok(Some(chunk));
            }
            self.file += 1;
        }
        Ok(None)
    }

    fn cut(&mut self, stretch: &Stretch, layout: &Layout, bytes: &mut Vec<u8>) -> Result<Option<Chunk>> {
        let found = &mut self.findings[self.file];
        let (start, lines) = found.end;
        let (mut wanted, mut whole) = (CHUNK_BYTES, 0);
        bytes.clear();
        while whole == 0 && start + (bytes.len() as u64) < stretch.content.length {
            if bytes.len() > MOST_RECORD_BYTES {
                return Err(refusal(
                    place(&stretch.name, lines + 1),
                    "the record is longer than 64 MB",
                    "Look for a quote that is never closed",
                ));
            }
            let had = bytes.len();
            stretch.content.read_into(start + had as u64, start + wanted, bytes)?;
            if bytes.len() == had {
                return Err(Error::Restart(format!("{} was cut short while it was read", stretch.name)));
            }
            (wanted, whole) = ((wanted * 4).min(MOST_RECORD_BYTES as u64 + 1), layout.whole_records(bytes));
        }
        if whole == 0 && stretch.is_complete && !bytes.is_empty() {
            (found.unfinished, whole) = (Some(found.end), bytes.len());
        }
        bytes.truncate(whole);
        found.end = (start + whole as u64, lines + memchr::memchr_iter(layout.line_end, bytes).count() as u64);
        Ok((whole > 0).then(|| Chunk { file: self.file, start, end: found.end.0, lines, hash: xxh3_64(bytes) }))
    }
}

pub fn place(file: &str, line: u64) -> String {
    format!("{file}, line {line}")
}

/// A chunk's text, and whether it ends in half a letter, which is left off.
pub fn text_of<'b>(file: &str, chunk: &Chunk, bytes: &'b [u8]) -> Result<(&'b str, bool)> {
    let error = match std::str::from_utf8(bytes) {
        Ok(text) => return Ok((text, false)),
        Err(error) => error,
    };
    let valid = std::str::from_utf8(&bytes[..error.valid_up_to()]).unwrap_or_default();
    let line = chunk.lines + valid.matches('\n').count() as u64 + 1;
    match error.error_len() {
        None => Ok((valid, true)),
        Some(_) => Err(refusal(
            place(file, line),
            "it is not UTF-8",
            "Set `encoding`. Excel in Western Europe and the Americas writes windows-1252",
        )),
    }
}

impl Survey<'_> {
    pub fn run(&self) -> Result<(Vec<Findings>, Vec<Chunk>)> {
        let start = |(stretch, layout): &(Stretch, Option<Layout>)| Findings {
            end: layout.as_ref().map_or(stretch.start, |layout| stretch.start.max(layout.body)),
            columns: layout
                .iter()
                .flat_map(|layout| layout.names.iter().cloned().zip((0..).map(|at| ((0, at), Evidence::default()))))
                .collect(),
            ..Findings::default()
        };
        let cutter = Mutex::new(Cutter {
            files: self.files,
            file: 0,
            findings: self.files.iter().map(start).collect(),
            chunks: Vec::new(),
        });
        let work = || -> Result<()> {
            let (mut bytes, locked) = (Vec::new(), || cutter.lock().map_err(|_| Error::Abandoned));
            while let Some(chunk) = { locked()?.next(&mut bytes)? } {
                let (rows, columns) = self
                    .stop
                    .check()
                    .and_then(|()| self.weigh(&chunk, &bytes))
                    .inspect_err(|_| locked().into_iter().for_each(|mut cutter| cutter.file = usize::MAX))?;
                let found = &mut locked()?.findings[chunk.file];
                found.rows += rows;
                for (at, (name, evidence)) in columns.into_iter().enumerate() {
                    let (first_met, so_far) = found.columns.entry(name).or_insert(((u64::MAX, 0), Evidence::default()));
                    *first_met = (*first_met).min((chunk.start, at));
                    so_far.add(evidence);
                }
                if found.columns.len() > MOST_COLUMNS {
                    return Err(refusal(
                        &self.files[chunk.file].0.name,
                        format!("it has more than {MOST_COLUMNS} keys"),
                        "Nest those that vary under one key",
                    ));
                }
            }
            Ok(())
        };
        let bytes: u64 = self
            .files
            .iter()
            .map(|(stretch, _)| stretch.content.length - stretch.start.0.min(stretch.content.length))
            .sum();
        let helpers = cores().min(8).min((bytes / CHUNK_BYTES) as usize + 1) - 1;
        std::thread::scope(|scope| {
            let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(work)).collect();
            helpers
                .into_iter()
                .fold(work(), |outcome, helper| outcome.and(helper.join().unwrap_or(Err(Error::Abandoned))))
        })?;
        let Cutter { mut findings, chunks, .. } = cutter.into_inner().map_err(|_| Error::Abandoned)?;
        findings.iter_mut().for_each(|found| found.columns.sort_by_cached_key(|_, (first_met, _)| *first_met));
        Ok((findings, chunks))
    }

    fn weigh(&self, chunk: &Chunk, bytes: &[u8]) -> Result<(u64, Vec<(String, Evidence)>)> {
        let (stretch, Some(layout)) = &self.files[chunk.file] else { return Ok(Default::default()) };
        let mut names = layout.names.clone();
        let declared: Vec<_> = names.iter().map(|name| declared_type(self.settings, name)).collect();
        let (mut rows, mut evidence) = (0, vec![Evidence::default(); names.len()]);
        layout.records(text_of(&stretch.name, chunk, bytes)?.0, chunk.lines, &mut names, |record| {
            rows += 1;
            if evidence.len() < record.cells.len() {
                evidence.resize(record.cells.len(), Evidence::default());
            }
            // A malformed line's fields may be in the wrong columns.
            for (at, (evidence, cell)) in
                evidence.iter_mut().zip(record.cells).enumerate().filter(|_| record.flaw.is_none())
            {
                evidence.weigh(cell, self.rules, declared.get(at).copied().flatten());
            }
            Ok(())
        })?;
        Ok((rows, names.into_iter().zip(evidence).collect()))
    }
}

pub fn declared_type(settings: &Settings, column: &str) -> Option<Type> {
    let types: Vec<_> = settings.types.iter().flatten().collect();
    name::find(&types, column, |(name, _)| name).map(|(_, ty)| **ty)
}
