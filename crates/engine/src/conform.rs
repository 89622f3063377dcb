//! Gives rows the target's types, and marks those that cannot have them.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int16Array, RecordBatch, StringArray, new_null_array};
use arrow_buffer::BooleanBuffer;
use highwater_core::change::{BrokenRow, Change, Feed, Field, Intent, RowLabel, errors};
use highwater_core::data::{Cells, Column, ColumnBuilder, Limits, Rows, Type, Value, cast_array, record_batch};
use highwater_core::reading::{RANK_COLUMN, WELL_FORMED};
use highwater_core::{Error, Result};
use jiff::tz::TimeZone;

/// Starts the name of the check that a value fails if not even the error table can hold it. There, text shows
/// [`NUL_SIGN`] for each NUL and anything else is NULL, and the row is not recycled until somebody changes that.
const UNSTORABLE: &str = "unstorable";
const NUL_SIGN: &str = "\u{2400}";

pub struct Conform<'a> {
    change: &'a Change,
    input: &'a [Column],
    /// For each field, its place in the input.
    places: Vec<Option<usize>>,
    intent: Option<Intent>,
    flag: Option<usize>,
    zone: &'a TimeZone,
    /// What the batches that come out have.
    pub columns: Vec<Column>,
}

/// For each broken row, the check that it fails and why.
type Faults = BTreeMap<usize, (String, String)>;

impl<'a> Conform<'a> {
    fn new(
        change: &'a Change,
        input: &'a [Column],
        zone: &'a TimeZone,
        intent: Option<Intent>,
        place: impl FnMut(&Field) -> Option<usize>,
    ) -> Self {
        let columns = if change.direct { change.columns() } else { change.stage_columns() };
        Self { change, input, places: change.fields.iter().map(place).collect(), intent, flag: None, zone, columns }
    }

    /// For the source's rows.
    pub fn of_source(change: &'a Change, input: &'a [Column], flag: Option<&Column>, zone: &'a TimeZone) -> Self {
        let flag = flag.and_then(|flag| place_in(input, &flag.name));
        Self { flag, ..Self::new(change, input, zone, None, |field| place_in(input, &field.source()?.name)) }
    }

    pub fn removing(self) -> Self {
        Self { intent: Some(Intent::Listed), ..self }
    }

    /// For rows whose columns have the target's names.
    pub fn of_target(change: &'a Change, input: &'a [Column], intent: Intent, zone: &'a TimeZone) -> Self {
        Self::new(change, input, zone, Some(intent), |field| place_in(input, &field.column.name))
    }

    /// For keys whose columns are in the key's order, whatever their names.
    pub fn of_keys(change: &'a Change, input: &'a [Column], zone: &'a TimeZone) -> Self {
        let key: Vec<_> = change.named_fields(&change.key).filter(|field| field.source().is_some()).collect();
        Self::new(change, input, zone, Some(Intent::Listed), |field| key.iter().position(|part| *part == field))
    }

    pub fn apply(&self, Rows { values, flaws }: Rows) -> Result<RecordBatch> {
        let rows = values.num_rows();
        let mut faults: Faults = flaws.into_iter().rev().map(|flaw| (flaw.row, (flaw.check, flaw.message))).collect();
        if self.intent == Some(Intent::Recycled) {
            self.find_unmended(&values, &mut faults);
        }
        let intents = self.intents(&values);
        let removes = |row: usize| intents.is_valid(row) && intents.value(row) != Intent::Recycled as i16;
        let (mut arrays, mut originals, mut unidentified) = (Vec::new(), Vec::new(), Vec::new());
        for (field, place) in self.change.fields.iter().zip(&self.places) {
            let (array, from) = match (&field.feed, place) {
                (Feed::Constant(value), _) => (ColumnBuilder::repeat(value, field.column.ty, rows), field.column.ty),
                (_, Some(place)) => (values.column(*place).clone(), self.input[*place].ty),
                (_, None) => (new_null_array(&field.column.ty.arrow(), rows), field.column.ty),
            };
            let sent = Cells::new(&array, from);
            let (mut converted, mut misfits) = cast_array(&array, from, field.column.ty, &field.limits, self.zone);
            if field.identifies && matches!((from, field.column.ty), (Type::Instant(_), Type::Timestamp(_))) {
                converted = self.without_repeated_hour(&sent, &converted, field.column.ty, &mut misfits)?;
            }
            let (name, ty) = (&field.column.name, field.column.ty);
            let misfit =
                |row| format!("`{name}` is {}, which the target's {ty} column cannot hold", sent.get(row).shown());
            for &row in &misfits {
                faults.entry(row).or_insert_with(|| (format!("fits({name})"), misfit(row)));
            }
            if self.change.key.contains(name) {
                unidentified.extend(misfits.iter().filter(|&&row| removes(row)));
            }
            if !field.column.nullable && converted.null_count() > 0 {
                for row in (0..rows).filter(|&row| converted.is_null(row)) {
                    faults.entry(row).or_insert_with(|| (format!("not_null({name})"), format!("`{name}` is NULL")));
                }
            }
            let (mut kept, lost) = match &field.original {
                Some(original) => cast_array(&array, from, original.ty, &field.original_limits, self.zone),
                None => (converted.clone(), misfits),
            };
            if !lost.is_empty() && field.as_sent().ty.is_text() && from.is_text() {
                kept = with_nul_signs(&sent, field, rows, self.zone);
            }
            lost.into_iter().for_each(|row| note_unstorable(faults.entry(row).or_default(), name));
            if field.original.is_some() {
                originals.push(kept)
            } else {
                converted = kept
            }
            arrays.push(converted);
        }
        // Only a removal's key matters.
        faults.retain(|row, _| !removes(*row));
        if self.change.direct {
            return match faults.first_key_value() {
                Some((row, fault)) => Err(self.refusal(&values, *row, fault)),
                None => record_batch(&self.columns, arrays, rows),
            };
        }
        let texts = |part: fn(&(String, String)) -> &String| -> ArrayRef {
            match faults.is_empty() {
                true => Arc::new(StringArray::new_null(rows)),
                false => Arc::new(
                    (0..rows)
                        .map(|row| faults.get(&row).map(|fault| part(fault).replace('\0', NUL_SIGN)))
                        .collect::<StringArray>(),
                ),
            }
        };
        if self.change.ranked {
            let rank = place_in(self.input, RANK_COLUMN).map(|place| values.column(place).clone());
            originals.push(rank.unwrap_or_else(|| new_null_array(&Type::Int64.arrow(), rows)));
        }
        let own = [Arc::new(intents) as _, texts(|(check, _)| check), texts(|(_, message)| message)];
        let batch = record_batch(&self.columns, [arrays, originals, own.into()].concat(), rows)?;
        if unidentified.is_empty() {
            return Ok(batch);
        }
        // The target cannot have such a key, and as NULL it might match one that it has.
        let mut is_kept = vec![true; rows];
        unidentified.into_iter().for_each(|row: usize| is_kept[row] = false);
        Ok(Rows::from(batch).keep(&is_kept.into())?.values)
    }

    /// For a listing of keys: the fields at `places` in the target's types, without the cost of a whole row.
    /// A key that the target cannot hold turns NULL, so it keeps at most a row with that key from being removed.
    pub fn keys(&self, listed: &RecordBatch, places: &[usize]) -> Result<RecordBatch> {
        let convert = |&place: &usize| match (&self.change.fields[place], self.places[place]) {
            (Field { column, .. }, Some(from)) => {
                cast_array(listed.column(from), self.input[from].ty, column.ty, &Limits::default(), self.zone).0
            }
            (Field { column, feed: Feed::Constant(value), .. }, None) => {
                ColumnBuilder::repeat(value, column.ty, listed.num_rows())
            }
            (Field { column, .. }, None) => new_null_array(&column.ty.arrow(), listed.num_rows()),
        };
        let columns: Vec<_> = places.iter().map(|&place| self.change.fields[place].column.clone()).collect();
        record_batch(&columns, places.iter().map(convert).collect(), listed.num_rows())
    }

    /// When the clocks go back, two instants have one time of day. As a key it stands for the first, so the second is
    /// a misfit.
    fn without_repeated_hour(
        &self,
        sent: &Cells,
        times: &ArrayRef,
        ty: Type,
        misfits: &mut Vec<usize>,
    ) -> Result<ArrayRef> {
        let cells = Cells::new(times, ty);
        let is_second = |row| {
            let first = cells.get(row).non_null().and_then(|time| time.cast(Type::INSTANT, self.zone));
            first.is_some_and(|first| first != sent.get(row))
        };
        let seconds = BooleanBuffer::collect_bool(times.len(), is_second);
        misfits.extend(seconds.set_indices());
        Ok(arrow_select::nullif::nullif(times, &seconds.into())?)
    }

    fn intents(&self, values: &RecordBatch) -> Int16Array {
        match (self.intent, self.flag) {
            (Some(intent), _) => Int16Array::from_value(intent as i16, values.num_rows()),
            (None, None) => Int16Array::new_null(values.num_rows()),
            (None, Some(flag)) => {
                let flags = Cells::new(values.column(flag), self.input[flag].ty);
                (0..values.num_rows()).map(|row| flags.get(row).is_true().then_some(Intent::Flagged as i16)).collect()
            }
        }
    }

    /// Keeps broken the error rows that still hold a stand-in for their real value.
    fn find_unmended(&self, values: &RecordBatch, faults: &mut Faults) {
        let cells = Cells::of(values, self.input);
        let value = |name: &str, row| place_in(self.input, name).map_or(Value::Null, |place| cells[place].get(row));
        for row in 0..values.num_rows() {
            let check = value(errors::CHECK, row).to_string();
            let lost = check.strip_prefix(UNSTORABLE).and_then(|rest| rest.strip_circumfix('(', ')'));
            let stands_in = |name| value(name, row).non_null().is_none_or(|value| value.to_string().contains(NUL_SIGN));
            if check == WELL_FORMED || lost.is_some_and(|names| names.split(", ").any(stands_in)) {
                faults.insert(row, (check.clone(), value(errors::MESSAGE, row).to_string()));
            }
        }
    }

    fn refusal(&self, values: &RecordBatch, row: usize, (check, message): &(String, String)) -> Error {
        let (cells, identity) = (Cells::of(values, self.input), self.change.identity());
        let fields = self.change.fields.iter().zip(&self.places).filter(|(field, _)| identity.contains(field));
        let label = RowLabel::new(
            fields.filter_map(|(field, place)| Some((field.column.name.as_str(), cells[(*place)?].get(row)))),
        );
        Error::BrokenRows {
            first: BrokenRow { row: label, check: check.clone(), message: message.clone() }.into(),
            others: 0,
        }
    }
}

fn place_in(columns: &[Column], name: &str) -> Option<usize> {
    let found = Column::find(columns, name)?;
    columns.iter().position(|column| column.name == found.name)
}

fn note_unstorable((check, _): &mut (String, String), column: &str) {
    *check = match check.strip_suffix(')').filter(|_| check.starts_with(UNSTORABLE)) {
        Some(earlier) => format!("{earlier}, {column})"),
        None => format!("{UNSTORABLE}({column})"),
    };
}

fn with_nul_signs(texts: &Cells, field: &Field, rows: usize, zone: &TimeZone) -> ArrayRef {
    let signed: StringArray =
        (0..rows).map(|row| texts.get(row).non_null().map(|text| text.to_string().replace('\0', NUL_SIGN))).collect();
    cast_array(&(Arc::new(signed) as _), Type::TEXT, field.as_sent().ty, &field.original_limits, zone).0
}
