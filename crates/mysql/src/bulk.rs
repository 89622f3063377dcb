//! Adds rows as an [`array`], or else by `LOAD DATA LOCAL`, or by `INSERT` where the server forbids that.
//!
//! Each way the server cuts a value that does not fit, and only warns. So every warning is a broken row.

use std::ops::Range;

use arrow_array::RecordBatch;
use highwater_core::change::{BrokenRow, RowLabel, stage};
use highwater_core::data::{BATCH_BYTES, Batches, Cells, Column, Type, Value};
use highwater_core::{Error, Result};
use highwater_sql::{SEQUENCE, STAGE, list, puts};

use crate::array::{self, Array};
use crate::client::{Client, Row};
use crate::dialect::{offset_in, quote};
use crate::encode::{self, string};
use crate::{fault, types};

/// Warnings that are about the statement, not its rows: it is deprecated, or unsafe for the binary log.
const HARMLESS: [&str; 2] = ["1287", "1592"];

/// A piece ends with the row that passes this.
const PIECE_BYTES: usize = 2 * BATCH_BYTES;

pub struct Bulk<'a> {
    pub client: &'a mut Client,
    pub table: String,
    pub columns: &'a [Column],
    pub naming_columns: &'a [String],
    pub offset: i64,
    /// In the stage: how many rows it has, which also numbers them.
    pub staged: Option<&'a mut u64>,
}

/// Rows that one statement sends.
struct Piece {
    batch: RecordBatch,
    rows: Range<usize>,
    first_number: u64,
}

enum Encoded {
    Array(Vec<u8>),
    /// The lines of `LOAD DATA`, or the rows of `VALUES`.
    Text(String),
}

impl Bulk<'_> {
    /// The next piece is encoded while the server works on the last.
    pub fn copy(&mut self, batches: &mut Batches) -> Result<u64> {
        let (mut sent, mut pending) = (0, None);
        for batch in batches {
            let (batch, mut start) = (batch?.into_rows()?.values, 0);
            while start < batch.num_rows() {
                let first_number = self.staged.as_deref().map_or(0, |staged| staged + sent + 1);
                let (encoded, end) = self.encode(&batch, start..batch.num_rows(), first_number);
                pending.take().map_or(Ok(()), |piece| self.confirm(&piece))?;
                self.send(&encoded)?;
                pending = Some(Piece { batch: batch.clone(), rows: start..end, first_number });
                (sent, start) = (sent + (end - start) as u64, end);
            }
        }
        pending.map_or(Ok(()), |piece| self.confirm(&piece))?;
        self.staged.iter_mut().for_each(|staged| **staged += sent);
        Ok(sent)
    }

    /// Returns the first of the rows, and where it stopped.
    fn encode(&self, batch: &RecordBatch, rows: Range<usize>, first_number: u64) -> (Encoded, usize) {
        let server = &self.client.server;
        if server.takes_arrays && self.columns.iter().all(array::suits) {
            let types = self.columns.iter().map(|column| column.ty).chain(self.staged.is_some().then_some(Type::Int64));
            let mut array = Array::new(types, PIECE_BYTES);
            let end = self.visit(batch, rows.clone(), first_number, |value, offset, _| {
                array.push(value, offset);
                array.bytes.len()
            });
            // A file has no such bound.
            if array.bytes.len() < server.longest_statement / 2 {
                return (Encoded::Array(array.bytes), end);
            }
        }
        let mut text = String::with_capacity(PIECE_BYTES);
        let end = self.visit(batch, rows, first_number, |value, offset, ends_row| {
            if server.loads_local_data {
                encode::field(value, offset, &mut text);
                text.push(if ends_row { '\n' } else { '\t' });
            } else {
                text.extend([&*encode::literal(value, offset), if ends_row { "),(" } else { "," }]);
            }
            text.len()
        });
        (Encoded::Text(text), end)
    }

    /// Gives `put` each value, its column's offset and whether it ends its row, until `put` returns a piece's size.
    /// Returns where it stopped.
    fn visit(
        &self,
        batch: &RecordBatch,
        rows: Range<usize>,
        first_number: u64,
        mut put: impl FnMut(&Value, i64, bool) -> usize,
    ) -> usize {
        let cells = Cells::of(batch, self.columns);
        let offsets: Vec<_> = self.columns.iter().map(|column| offset_in(column, self.offset)).collect();
        let mut size = 0;
        for (row, number) in rows.clone().zip(first_number..) {
            if size >= PIECE_BYTES {
                return row;
            }
            for (place, column) in self.columns.iter().enumerate() {
                let value = match cells[place].get(row) {
                    // The server reads a double and rounds it, so it gets the one that is exactly this float.
                    Value::Float(float) if column.ty == Type::Float32 => Value::Float((float as f32).into()),
                    value => value,
                };
                size = put(&value, offsets[place], self.staged.is_none() && place + 1 == cells.len());
            }
            if self.staged.is_some() {
                size = put(&Value::Int(number as i64), 0, true);
            }
        }
        rows.end
    }

    fn send(&mut self, encoded: &Encoded) -> Result<()> {
        let sequence = self.staged.is_some().then(|| SEQUENCE.to_owned());
        let names: Vec<_> = self.columns.iter().map(|column| quote(&column.name)).chain(sequence.clone()).collect();
        let insert =
            |values: &str| format!("INSERT IGNORE INTO {} ({}) VALUES ({values}", self.table, names.join(", "));
        match encoded {
            Encoded::Array(rows) => self.client.start_array(&insert(&(vec!["?"; names.len()].join(", ") + ")")), rows),
            Encoded::Text(lines) if self.client.server.loads_local_data => self.load_data(lines, sequence),
            Encoded::Text(rows) => self.client.start(&insert(rows.trim_end_matches(",(")), None),
        }
    }

    fn load_data(&mut self, lines: &str, sequence: Option<String>) -> Result<()> {
        let table = &self.table;
        let mut conversions = Vec::new();
        let name = |(place, column): (usize, &Column)| {
            let conversion = match types::kind(column) {
                // As text, 0 is the year 2000.
                "bit" | "year" => format!("CAST(@field{place} AS UNSIGNED)"),
                _ if column.ty == Type::Bytes => format!("UNHEX(@field{place})"),
                _ => return quote(&column.name),
            };
            conversions.push(format!("{} = {conversion}", quote(&column.name)));
            format!("@field{place}")
        };
        let names = list(self.columns.iter().enumerate().map(name).chain(sequence));
        let set = if conversions.is_empty() { String::new() } else { format!(" SET {}", list(conversions)) };
        let statement = format!(
            "LOAD DATA LOCAL INFILE 'rows' INTO TABLE {table} CHARACTER SET utf8mb4 \
             FIELDS TERMINATED BY X'09' ESCAPED BY X'5c' LINES TERMINATED BY X'0a' ({names}){set}"
        );
        self.client.start(&statement, Some(lines.as_bytes()))
    }

    fn confirm(&mut self, piece: &Piece) -> Result<()> {
        let answer = self.client.finish()?;
        let warnings = if answer.warnings > 0 { self.client.run("SHOW WARNINGS")?.rows } else { Vec::new() };
        let shows_all = warnings.len() >= answer.warnings.into() && answer.warnings < u16::MAX;
        if !shows_all && self.staged.is_some() && piece.rows.len() > 1 {
            return self.resend_in_halves(piece);
        }
        let is_whole = answer.affected == piece.rows.len() as u64 && shows_all;
        let cells = Cells::of(&piece.batch, self.columns);
        let mut marks = Vec::new();
        for warning in warnings.iter().filter(|warning| !HARMLESS.contains(&warning.text(1))) {
            let (row, place) =
                self.locate(warning, piece).ok_or_else(|| fault::unfit(format!("MySQL warns: {}", warning.text(2))))?;
            let name = &self.columns[place].name;
            let check = format!("fits({name})");
            let message =
                format!("`{name}` is {}, which the target's column cannot hold", cells[place].get(row).shown());
            if self.staged.is_none() || !is_whole {
                let named =
                    self.columns.iter().zip(&cells).filter(|(column, _)| self.naming_columns.contains(&column.name));
                let row = RowLabel::new(named.map(|(column, cells)| (column.name.as_str(), cells.get(row))));
                return Err(Error::BrokenRows { first: BrokenRow { row, check, message }.into(), others: 0 });
            }
            marks.push(self.mark(piece.first_number + (row - piece.rows.start) as u64, name, &check, &message));
        }
        if !is_whole {
            return Err(fault::unfit(format!("only {} of {} rows were stored", answer.affected, piece.rows.len())));
        }
        marks.chunks(256).try_for_each(|marks| self.client.run(&marks.join("; ")).map(drop))
    }

    /// The server keeps only so many warnings, and on MySQL it takes a privilege to ask for more.
    fn resend_in_halves(&mut self, Piece { batch, rows, first_number }: &Piece) -> Result<()> {
        self.client.run(&format!("DELETE FROM {STAGE} WHERE {SEQUENCE} >= {first_number}"))?;
        let middle = rows.start.midpoint(rows.end);
        for half in [rows.start..middle, middle..rows.end] {
            let first_number = first_number + (half.start - rows.start) as u64;
            self.send(&self.encode(batch, half.clone(), first_number).0)?;
            self.confirm(&Piece { batch: batch.clone(), rows: half, first_number })?;
        }
        Ok(())
    }

    /// The row in the batch, and the column, that a warning names.
    fn locate(&self, warning: &Row, piece: &Piece) -> Option<(usize, usize)> {
        let (about, number) = warning.text(2).rsplit_once(" at row ")?;
        let names =
            |column: &Column| ['\'', '`'].iter().any(|mark| about.ends_with(&format!("{mark}{}{mark}", column.name)));
        let row = piece.rows.clone().nth(number.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some((row, self.columns.iter().position(names)?))
    }

    /// What is left of the value must match no row. A removal counts only by its key, and no row has such a key.
    fn mark(&self, number: u64, column: &str, check: &str, message: &str) -> String {
        let (puts, row) = (puts(STAGE), format!("{SEQUENCE} = {number}"));
        let keep_first = |own: &str, text: &str| format!("{own} = COALESCE({own}, {})", string(text));
        let (check, message) = (keep_first(stage::CHECK, check), keep_first(stage::MESSAGE, message));
        let mark = format!("UPDATE {STAGE} SET {} = NULL, {check}, {message} WHERE {row} AND {puts}", quote(column));
        match self.naming_columns.iter().any(|name| name == column) {
            true => format!("{mark}; DELETE FROM {STAGE} WHERE {row} AND NOT {puts}"),
            false => mark,
        }
    }
}
