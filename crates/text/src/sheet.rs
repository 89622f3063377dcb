//! A workbook's sheet as delimited text: text cells quoted, and numbers and dates in their plain spelling.

use std::io::{self, Cursor, Read, Write};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use highwater_core::data::{Value, calendar};
use highwater_core::name::{self, Suggestion};
use highwater_core::{Error, Result};

use crate::refusal;

/// The texts of a workbook are held in memory.
const MOST_UNPACKED_BYTES: u64 = 2 << 30;
/// Excel's own limits.
const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub fn write_as_text(name: &str, bytes: &[u8], sheet: Option<&str>, out: &mut dyn Write) -> Result<()> {
    let damaged = |problem: String| Error::Damaged { place: name.to_owned(), format: "xlsx", problem };
    if !unpacks_within_limit(bytes).map_err(|error| damaged(error.to_string()))? {
        return Err(refusal(name, "it unpacks to more than 2 GB", "Save it as CSV"));
    }
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(|error| damaged(error.to_string()))?;
    let Some(sheet) = choose(name, &mut workbook, sheet)? else { return Ok(()) };
    let mut cells = workbook.worksheet_cells_reader(&sheet).map_err(|error| damaged(error.to_string()))?;
    let mut at = (0, 0);
    while let Some(cell) = cells.next_cell().map_err(|error| damaged(error.to_string()))? {
        let (place, Some(text)) = (cell.get_position(), spell(cell.get_value())) else { continue };
        if place < at || place.0 >= MOST_ROWS || place.1 >= MOST_COLUMNS {
            return Err(damaged(format!("a cell of row {} is out of place", u64::from(place.0) + 1)));
        }
        let commas = if place.0 > at.0 { place.1 } else { place.1 - at.1 };
        write!(out, "{}{}{text}", "\n".repeat((place.0 - at.0) as usize), ",".repeat(commas as usize))
            .map_err(Error::Scratch)?;
        at = place;
    }
    writeln!(out).map_err(Error::Scratch)
}

/// Goes by the sizes that the archive states, and then makes sure that they are true.
fn unpacks_within_limit(bytes: &[u8]) -> io::Result<bool> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
    let mut room = MOST_UNPACKED_BYTES;
    for number in 0..archive.len() {
        let entry = archive.by_index(number)?;
        let stated = entry.size();
        if stated > room || io::copy(&mut entry.take(stated + 1), &mut io::sink())? > stated {
            return Ok(false);
        }
        room -= stated;
    }
    Ok(true)
}

/// The sheet that is asked for, or the only one with anything on it.
fn choose(file: &str, workbook: &mut Workbook, asked: Option<&str>) -> Result<Option<String>> {
    let sheets: Vec<_> =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect();
    if let Some(asked) = asked {
        let missing = || {
            refusal(
                file,
                format!("it has no sheet `{asked}`"),
                Suggestion::among(asked, sheets.iter().map(|sheet| &sheet.name)).to_string(),
            )
        };
        return Ok(Some(name::find(&sheets, asked, |sheet| &sheet.name).ok_or_else(missing)?.name.clone()));
    }
    let mut is_blank = |sheet: &str| -> Result<bool, XlsxError> {
        let mut cells = workbook.worksheet_cells_reader(sheet)?;
        while let Some(cell) = cells.next_cell()? {
            if spell(cell.get_value()).is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    };
    let visible = sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible).map(|sheet| sheet.name);
    let mut filled: Vec<_> = visible.filter(|sheet| !is_blank(sheet).unwrap_or(false)).collect();
    match filled.len() {
        0 | 1 => Ok(filled.pop()),
        _ => Err(refusal(file, format!("several sheets have rows: {}", filled.join(", ")), "Name one in `sheet`")),
    }
}

fn spell(cell: &DataRef) -> Option<String> {
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    Some(match cell {
        DataRef::Empty => return None,
        DataRef::Int(int) => int.to_string(),
        // Excel keeps 15 digits, and what a formula leaves beyond them is noise that nobody sees.
        DataRef::Float(float) => format!("{float:.14e}").parse().unwrap_or(*float).to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => quoted(text),
        DataRef::SharedString(text) => quoted(text),
        DataRef::DateTime(time) => spell_time(time),
        DataRef::Error(error) => quoted(&error.to_string()),
    })
}

fn spell_time(time: &ExcelDateTime) -> String {
    const LAST_DAY: f64 = 2_958_466.0;
    let days = time.as_f64();
    if !(0.0..LAST_DAY).contains(&days) || time.is_duration() && days >= 4.0 {
        return days.to_string();
    }
    if time.is_duration() || days < 1.0 {
        return Value::Time((days * 86_400_000.0).round() as i64 * 1000).to_string();
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let day = calendar::days_from_civil(year.into(), month.into(), day.into());
    match (i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second)) * calendar::SECOND
        + i64::from(milli) * 1000
    {
        0 => Value::Date(day as i32).to_string(),
        micros => Value::Timestamp(day * calendar::DAY + micros).to_string(),
    }
}
