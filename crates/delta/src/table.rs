//! One version of a table, whose segments are its data files.

use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use highwater_core::Result;
use highwater_core::data::{Column, ColumnBuilder, OwnedValue, Rows, Sink, Value, record_batch};
use highwater_core::plan::Refusal;
use highwater_dataset::{Bounds, Snapshot, import};
use highwater_parquet::ParquetFile;
use jiff::tz::TimeZone;
use roaring::RoaringTreemap;

use crate::actions::{Add, Metadata, Protocol, Vector, decoded};
use crate::home::Home;
use crate::log::{Log, Tombstones};
use crate::schema::Schema;
use crate::statistics::Statistics;
use crate::{STATE_PROPERTY, features};

#[derive(Clone)]
pub struct DeltaTable(pub(crate) Arc<Version>);

pub struct Version {
    home: Home,
    pub number: u64,
    pub checkpoint: Option<u64>,
    pub protocol: Protocol,
    pub metadata: Metadata,
    pub schema: Schema,
    pub columns: Vec<Column>,
    /// Oldest first.
    pub files: Vec<DataFile>,
}

pub struct DataFile {
    pub add: Add,
    pub statistics: Statistics,
    /// All that it holds, and those of them that count.
    pub stored_rows: u64,
    pub rows: u64,
}

impl DeltaTable {
    pub(crate) fn open(home: Home) -> Result<Option<Self>> {
        let Some(log) = Log::read(&home, Tombstones::Unwanted)? else { return Ok(None) };
        let Log { version: number, checkpoint, protocol, metadata, contents } = log;
        let schema: Schema = serde_json::from_str(&metadata.schema_string)
            .map_err(|error| home.damaged("", format!("its schema cannot be read: {error}")))?;
        let columns = schema.columns().map_err(|ty| home.cannot_read(&ty))?;
        let mut files = contents.files.into_values().map(|add| DataFile::of(add, &home)).collect::<Result<Vec<_>>>()?;
        files.sort_by_key(|file| file.add.modification_time);
        Ok(Some(Self(Version { home, number, checkpoint, protocol, metadata, schema, columns, files }.into())))
    }

    /// Files that no log names, as if one did.
    pub(crate) fn of_files(home: Home, columns: &[Column], files: impl Iterator<Item = Add>) -> Result<Self> {
        let files = files.map(|add| DataFile::of(add, &home)).collect::<Result<_>>()?;
        let (protocol, metadata, schema) = (Protocol::PLAIN, Metadata::default(), Schema::of(columns, None)?);
        let columns = columns.to_vec();
        Ok(Self(Version { home, number: 0, checkpoint: None, protocol, metadata, schema, columns, files }.into()))
    }
}

impl DataFile {
    fn of(add: Add, home: &Home) -> Result<Self> {
        let vector = add.deletion_vector.as_ref();
        let is_uri = |path: &str| path.split('/').next().is_some_and(|first| first.contains(':'));
        let leaves = |path: String| path.starts_with('/') || path.split(['/', '\\']).any(|part| part == "..");
        let mut paths = [add.path.clone()].into_iter().chain(vector.and_then(Vector::file));
        if paths.any(|path| is_uri(&path) || leaves(decoded(&path))) {
            return Err(home.cannot_read("files outside its folder, as a shallow clone does").into());
        }
        let statistics: Statistics =
            add.stats.as_ref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let stored_rows = match statistics.num_records {
            Some(count) => count,
            None => ParquetFile::of(home.open(&decoded(&add.path))?)?.segments().iter().sum(),
        };
        let rows = stored_rows.checked_sub(vector.map_or(0, |vector| vector.cardinality));
        let rows = rows.ok_or_else(|| home.damaged(&add.path, "more rows are deleted than it has"))?;
        Ok(Self { add, statistics, stored_rows, rows })
    }

    /// The stored rows that no longer count.
    pub fn deleted(&self, home: &Home) -> Result<RoaringTreemap> {
        let rows = self.add.deletion_vector.as_ref().map(|vector| vector.read(home)).transpose()?.unwrap_or_default();
        match rows.max() {
            Some(last) if last >= self.stored_rows => {
                Err(home.damaged(&self.add.path, "a row past its end is deleted"))
            }
            _ => Ok(rows),
        }
    }
}

/// Where a row is stored, given its place among those that count. Places have to ascend.
pub fn stored_places(deleted: &RoaringTreemap, places: impl Iterator<Item = u64>) -> impl Iterator<Item = u64> {
    let (mut deleted, mut passed) = (deleted.iter().peekable(), 0);
    places.map(move |place| {
        while deleted.next_if(|&row| row <= place + passed).is_some() {
            passed += 1;
        }
        place + passed
    })
}

/// Where a column's values come from, in one file.
enum Origin {
    /// With its name there.
    File(String),
    Partition(OwnedValue),
    /// The column is newer than the file.
    Nowhere,
}

impl Version {
    pub fn read(
        &self,
        file: &DataFile,
        places: &[usize],
        wanted: Option<&BooleanBuffer>,
        sink: &mut Sink,
    ) -> Result<()> {
        let name = decoded(&file.add.path);
        let parquet = ParquetFile::of(self.home.open(&name)?)?;
        if parquet.segments().iter().sum::<u64>() != file.stored_rows {
            return Err(self.home.damaged(&name, "it does not have as many rows as the log says"));
        }
        let columns: Vec<_> = places.iter().map(|&place| self.columns[place].clone()).collect();
        let origins = columns.iter().map(|column| self.origin(column, file, &parquet)).collect::<Result<Vec<_>>>()?;
        let is_read =
            |stored: &Column| origins.iter().any(|it| matches!(it, Origin::File(name) if *name == stored.name));
        let places: Vec<_> = (0..parquet.columns().len()).filter(|&place| is_read(&parquet.columns()[place])).collect();
        let sink: &mut Sink = &mut |batch| {
            let Rows { values, flaws } = batch.into_rows()?;
            let array = |(column, origin): (&Column, &Origin)| -> Result<ArrayRef> {
                match origin {
                    Origin::File(name) => import::convert(&values[name], &column.ty.arrow()),
                    Origin::Partition(value) => Ok(ColumnBuilder::repeat(value, column.ty, values.num_rows())),
                    Origin::Nowhere => Ok(new_null_array(&column.ty.arrow(), values.num_rows())),
                }
            };
            let arrays = columns.iter().zip(&origins).map(array).collect::<Result<_>>()?;
            sink(Rows { values: record_batch(&columns, arrays, values.num_rows())?, flaws }.into())
        };
        let (mask, mut start) = (self.mask(file, wanted)?, 0);
        for (group, size) in parquet.segments().into_iter().enumerate() {
            match mask.as_ref().map(|mask| mask.slice(start, size as usize)) {
                Some(mask) if mask.count_set_bits() == 0 => {}
                Some(mask) => parquet.pick(group, &places, &mask, sink)?,
                None => parquet.scan(group, &places, sink)?,
            }
            start += size as usize;
        }
        Ok(())
    }

    fn origin(&self, column: &Column, file: &DataFile, parquet: &ParquetFile) -> Result<Origin> {
        if !self.metadata.partition_columns.contains(&column.name) {
            let stored = Column::find(parquet.columns(), &column.name);
            return Ok(stored.map_or(Origin::Nowhere, |stored| Origin::File(stored.name.clone())));
        }
        let text = file.add.partition_values.get(&column.name).cloned().flatten().filter(|text| !text.is_empty());
        let value = text.map_or(Value::Null, Value::text).cast(column.ty, &TimeZone::UTC);
        let misfit =
            || self.home.damaged(&file.add.path, format!("its value of `{}` is no {}", column.name, column.ty));
        value.map(Origin::Partition).ok_or_else(misfit)
    }

    /// Which stored rows to read. `None` stands for all.
    fn mask(&self, file: &DataFile, wanted: Option<&BooleanBuffer>) -> Result<Option<BooleanBuffer>> {
        let deleted = file.deleted(&self.home)?;
        if deleted.is_empty() {
            return Ok(wanted.cloned());
        }
        let mut mask = BooleanBufferBuilder::new(file.stored_rows as usize);
        mask.append_n(file.stored_rows as usize, wanted.is_none());
        match wanted {
            Some(wanted) => stored_places(&deleted, wanted.set_indices().map(|place| place as u64))
                .for_each(|row| mask.set_bit(row as usize, true)),
            None => deleted.iter().for_each(|row| mask.set_bit(row as usize, false)),
        }
        Ok(Some(mask.finish()))
    }
}

impl Snapshot for DeltaTable {
    fn columns(&self) -> &[Column] {
        &self.0.columns
    }

    fn state(&self) -> Option<&str> {
        self.0.metadata.property(STATE_PROPERTY)
    }

    fn segments(&self) -> Vec<u64> {
        self.0.files.iter().map(|file| file.rows).collect()
    }

    fn bounds(&self, segment: usize, column: usize) -> Option<Bounds> {
        self.0.files[segment].statistics.bounds(&self.0.columns[column])
    }

    fn scan(&self, segment: usize, places: &[usize], sink: &mut Sink) -> Result<()> {
        self.0.read(&self.0.files[segment], places, None, sink)
    }

    fn pick(&self, segment: usize, places: &[usize], wanted: &BooleanBuffer, sink: &mut Sink) -> Result<()> {
        self.0.read(&self.0.files[segment], places, Some(wanted), sink)
    }

    fn shared(&self) -> Option<&(dyn Snapshot + Sync)> {
        Some(self)
    }

    fn refusal(&self) -> Option<Refusal> {
        let Version { home, protocol, metadata, schema, .. } = &*self.0;
        features::unwritable(protocol, metadata, schema).map(|feature| home.cannot_write(&feature))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_skip_deleted_rows() {
        let deleted = RoaringTreemap::from_iter([0, 1, 4, 5, 9]);
        assert_eq!(stored_places(&deleted, [0, 2, 4, 5].into_iter()).collect::<Vec<_>>(), [2, 6, 8, 10]);
    }
}
