//! Finds a file's delimiter and its header, from its first lines.

use highwater_core::Result;
use highwater_core::job::Settings;
use highwater_core::reading::{FileFormat, Header};

use super::delimited::{Dialect, Splitter, is_filled};
use super::{Cell, Kind, Layout, MOST_COLUMNS};
use crate::content::Content;
use crate::{refusal, typing};

/// The rarer a character is in data, the earlier it stands.
const DELIMITERS: [u8; 4] = *b"\t;|,";
const SAMPLE_RECORDS: usize = 100;
const BYTE_ORDER_MARK: &str = "\u{feff}";

struct Line<'a> {
    cells: Vec<Cell<'a>>,
    /// Where it starts and ends, each with the lines before that place.
    start: (u64, u64),
    end: (u64, u64),
    filled: usize,
    /// Up to its last filled cell.
    extent: usize,
}

/// `None` if there is no header yet. Unless the file `is_complete`, a line counts only once it has ended.
pub fn layout(
    name: &str,
    content: &Content,
    format: Option<FileFormat>,
    is_complete: bool,
    settings: &Settings,
) -> Result<Option<Layout>> {
    let mut head = content.read(0, 1 << 16)?;
    if head.iter().filter(|byte| **byte == b'\n').count() < 2 {
        head = content.read(0, 4 << 20)?;
    }
    let is_all = is_complete && head.len() as u64 == content.length;
    // Offsets count bytes, so what is no UTF-8 must keep its length. The survey refuses it.
    let head: String =
        head.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len())).collect();
    let text = head.trim_start_matches(BYTE_ORDER_MARK);
    let skipped = (head.len() - text.len()) as u64;
    let first = text.trim_start().chars().next();
    if head.contains('\0') && head.bytes().filter(|byte| *byte == 0).count() * 4 > head.len() {
        return Err(refusal(name, "it is no UTF-8 text", "If it is UTF-16, set `encoding: utf-16le`"));
    }
    if format == Some(FileFormat::Jsonl) && first == Some('[') {
        return Err(refusal(
            name,
            "it is one JSON array, not JSON Lines",
            "Put each object on a line of its own, as `jq -c '.[]'` does",
        ));
    }
    let line_end = if text.trim_end_matches('\r').contains('\r') && !text.contains('\n') { b'\r' } else { b'\n' };
    if format.map_or(first == Some('{'), |format| format == FileFormat::Jsonl) {
        return Ok(Some(Layout { dialect: None, line_end, names: Vec::new(), header: Vec::new(), body: (skipped, 0) }));
    }

    let is_sheet = format == Some(FileFormat::Xlsx);
    let sample = |dialect: Dialect| {
        sample(dialect, if is_all { text } else { &text[..dialect.whole_records(text.as_bytes())] }, skipped, settings)
    };
    let dialect = |delimiter| Dialect { delimiter, line_end, is_padded: false, is_sheet };
    // Excel heeds a first line such as `sep=;`.
    let announced =
        text.lines().next().and_then(|line| line.trim_matches('"').strip_prefix("sep=")).filter(|mark| mark.len() == 1);
    let delimiter = match settings.delimiter.as_deref().or(announced).map(str::as_bytes) {
        _ if is_sheet => b',',
        Some(b"tab" | b"\\t") => b'\t',
        Some(b"space") => b' ',
        Some(&[byte]) if !b"\"\r\n".contains(&byte) => byte,
        Some(_) => return Err(refusal(name, "`delimiter` is not one plain character", "Write it like \";\" or tab")),
        None => DELIMITERS.into_iter().rev().max_by_key(|&delimiter| fit(&sample(dialect(delimiter)))).unwrap_or(b','),
    };
    let lines = |dialect| sample(dialect).into_iter().skip(announced.iter().len()).collect::<Vec<_>>();
    let mut dialect = dialect(delimiter);
    let found = lines(dialect);
    if settings.delimiter.is_none() && announced.is_none() && !is_sheet && is_one_column(&found) {
        // A byte that text does not hold.
        dialect.delimiter = 0;
    } else if let Some(header) = find_header(name, &found, settings)? {
        dialect.is_padded =
            !is_sheet && header.cells.len() > 1 && header.cells[1..].iter().all(|cell| cell.text.starts_with(' '));
    }
    let found = lines(dialect);
    find_header(name, &found, settings)?.map(|header| from_header(name, dialect, header, &found, settings)).transpose()
}

fn sample<'a>(dialect: Dialect, text: &'a str, skipped: u64, settings: &Settings) -> Vec<Line<'a>> {
    let (mut splitter, mut lines) = (Splitter::new(dialect, text, 0), Vec::new());
    let first = if let Some(Header::OnLine(line)) = settings.header { u64::from(line) } else { 0 };
    while !splitter.is_done() && lines.len() < SAMPLE_RECORDS {
        let (start, mut cells) = ((skipped + splitter.offset as u64, splitter.lines), Vec::new());
        splitter.next(&mut cells);
        let (filled, extent) = (
            cells.iter().filter(|cell| is_filled(cell)).count(),
            cells.iter().rposition(is_filled).map_or(0, |last| last + 1),
        );
        if filled > 0 && start.1 + 1 >= first {
            lines.push(Line { cells, start, end: (skipped + splitter.offset as u64, splitter.lines), filled, extent });
        }
    }
    lines
}

/// How many lines a delimiter splits into the same number of fields.
fn fit(lines: &[Line]) -> usize {
    let alike = |width: usize| lines.iter().filter(|line| line.cells.len() == width).count();
    lines.iter().map(|line| line.cells.len()).filter(|width| *width > 1).map(alike).max().unwrap_or(0)
}

/// A column of text has a delimiter in some of its values, and one of numbers may have decimal commas.
fn is_one_column(lines: &[Line]) -> bool {
    let is_unsplit = |line: &Line| line.cells.len() == 1;
    let is_number = |line: &Line| line.cells.len() <= 2 && line.cells.iter().all(looks_like_data);
    lines.first().is_some_and(is_unsplit)
        && (lines.iter().filter(|line| is_unsplit(line)).count() * 3 > lines.len() * 2
            || lines[1..].iter().all(is_number))
}

fn looks_like_data(cell: &Cell) -> bool {
    cell.kind == Kind::Plain || typing::is_number_or_date(&cell.text)
}

/// The first line that is no title. With `header: false` that is the first row.
fn find_header<'l, 'a>(name: &str, lines: &'l [Line<'a>], settings: &Settings) -> Result<Option<&'l Line<'a>>> {
    if settings.header.is_some_and(|header| header != Header::Present(true)) {
        return Ok(lines.first());
    }
    let mut extents: Vec<_> = lines.iter().map(|line| line.extent).collect();
    extents.sort_unstable();
    let usual = extents.get(extents.len() * 3 / 4).copied().unwrap_or(0);
    let is_title = |at: usize| {
        let (line, Some(next)) = (&lines[at], lines.get(at + 1)) else { return false };
        let stands_apart = next.start.1 > line.end.1 && next.extent > line.extent;
        line.extent < usual && (stands_apart || line.filled * 2 <= usual || line.cells[0].text.starts_with('#'))
    };
    let Some(at) = (0..lines.len()).find(|&at| !is_title(at)) else { return Ok(None) };
    let header = &lines[at];
    if settings.header.is_none() && looks_like_data(&header.cells[0]) {
        let problem = format!("line {} looks like a row, not like the names of columns", header.start.1 + 1);
        return Err(refusal(
            name,
            problem,
            "Set `header: false` if there are none, or `header` to the number of their line",
        ));
    }
    if settings.header.is_none() && at > 0 && may_be_header(&lines[at - 1], header, lines.get(at + 1)) {
        let number = lines[at - 1].start.1 + 1;
        let problem = format!("line {number} may be a title, or the names of only some columns");
        return Err(refusal(
            name,
            problem,
            format!("Set `header: {number}` for names, or `header: {}` for a title", number + 1),
        ));
    }
    let is_prose = |line: &Line| line.cells[1..].iter().all(|cell| cell.text.starts_with(' '));
    let follows_one_word = at == 1
        && lines[0].cells.len() == 1
        && lines[0].end.1 == header.start.1
        && !lines[0].cells[0].text.contains(' ');
    if settings.header.is_none() && settings.delimiter.is_none() && follows_one_word && is_prose(header) {
        return Err(refusal(
            name,
            "line 1 may be a title or the name of its only column",
            "Set `header: 2` for a title, or `delimiter: tab` for one column",
        ));
    }
    Ok(Some(header))
}

/// Whether what was taken for a title could name the columns, with `below` as the first row.
fn may_be_header(title: &Line, below: &Line, row: Option<&Line>) -> bool {
    let is_like_names = title.filled > 1
        && title.cells.len() == below.cells.len()
        && !title.cells[0].text.starts_with('#')
        && !title.cells.iter().any(|cell| is_filled(cell) && looks_like_data(cell));
    let names_data = |(name, value): (&Cell, &Cell)| {
        is_filled(name) && !looks_like_data(name) && is_filled(value) && looks_like_data(value)
    };
    is_like_names
        && title.end.1 == below.start.1
        && !row.is_some_and(|row| below.cells.iter().zip(&row.cells).any(names_data))
}

fn from_header(file: &str, dialect: Dialect, header: &Line, lines: &[Line], settings: &Settings) -> Result<Layout> {
    let has_names = settings.header != Some(Header::Present(false));
    // A delimiter at the end of each line makes no column.
    let is_used = |place: usize| lines.iter().filter(|line| line.start >= header.start).any(|line| line.extent > place);
    let width = if has_names {
        (header.extent..header.cells.len()).rfind(|&place| is_used(place)).map_or(header.extent, |last| last + 1)
    } else {
        header.cells.len()
    };
    if width > MOST_COLUMNS {
        return Err(refusal(
            file,
            format!("it has more than {MOST_COLUMNS} columns"),
            "Check `delimiter` and the line ends",
        ));
    }
    let mut names = indexmap::IndexSet::new();
    for (number, cell) in (1..).zip(&header.cells[..width]) {
        let name = if has_names && is_filled(cell) { cell.text.trim().to_owned() } else { format!("column_{number}") };
        let mut spellings = [name.clone()].into_iter().chain((2..).map(|copy| format!("{name}_{copy}")));
        names.extend(spellings.find(|name| !names.contains(name)));
    }
    let written = header.cells[..width].iter().filter(|_| has_names).map(|cell| cell.text.to_string()).collect();
    Ok(Layout {
        dialect: Some(dialect),
        line_end: dialect.line_end,
        names: names.into_iter().collect(),
        header: written,
        body: if has_names { header.end } else { header.start },
    })
}
