//! Writing a Parquet file, one row group at a time.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{Field, Schema, SchemaRef};
use highwater_core::Result;
use highwater_core::data::{Column, Type, number};
use highwater_dataset::{Snapshot, import};
use parquet::arrow::ArrowWriter;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::writer::SerializedFileWriter;

use crate::group::Group;
use crate::{ParquetFile, STATE_KEY, fault, properties};

/// A row group is held in memory while it is written, and rewritten whole when one row changes.
const GROUP_ROWS: u64 = 128 * 1024;
const GROUP_BYTES: u64 = 24 << 20;

/// Whether a row group should be joined with others, lest frequent runs leave thousands.
pub fn is_small(rows: u64, bytes: u64) -> bool {
    rows < GROUP_ROWS / 4 && bytes < GROUP_BYTES / 8
}

pub struct Writer {
    path: PathBuf,
    file: SerializedFileWriter<File>,
    schema: SchemaRef,
    columns: Vec<Column>,
    group: Option<Group>,
}

impl Writer {
    /// Each column is stored as its field, which may not be nested. `path` is for messages.
    pub fn new(path: PathBuf, file: File, columns: &[Column], fields: Vec<Field>) -> Result<Self> {
        let schema = Arc::new(Schema::new(fields));
        let (file, _) = ArrowWriter::try_new(file, schema.clone(), Some(properties::usual().build()))
            .and_then(ArrowWriter::into_serialized_writer)
            .map_err(|error| fault(&path, error))?;
        Ok(Self { path, file, schema, columns: columns.to_vec(), group: None })
    }

    /// Adds rows to the open row group. If it is full before they end, returns the rest.
    pub fn fill_group(&mut self, rows: &RecordBatch) -> Result<Option<RecordBatch>> {
        let (held, bytes) = self.group_size();
        let room = if bytes < GROUP_BYTES { (GROUP_ROWS - held) as usize } else { 0 };
        let taken = rows.num_rows().min(room);
        if taken > 0 {
            let stored = self.stored(&rows.slice(0, taken))?;
            self.encode(stored).map_err(|error| fault(&self.path, error))?;
        }
        Ok((taken < rows.num_rows()).then(|| rows.slice(taken, rows.num_rows() - taken)))
    }

    pub fn group_is_small(&self) -> bool {
        let (rows, bytes) = self.group_size();
        is_small(rows, bytes)
    }

    pub fn close_group(&mut self) -> Result<()> {
        let Some(group) = self.group.take() else { return Ok(()) };
        let written = self.file.next_row_group().and_then(|mut out| {
            group.close()?.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut out))?;
            out.close().map(drop)
        });
        written.map_err(|error| fault(&self.path, error))
    }

    /// Returns the file, which is not yet synced.
    pub fn finish(&mut self, state: Option<&str>) -> Result<&File> {
        self.close_group()?;
        if let Some(state) = state {
            self.file.append_key_value_metadata(KeyValue::new(STATE_KEY.to_owned(), state.to_owned()));
        }
        self.file.finish().map_err(|error| fault(&self.path, error))?;
        Ok(self.file.inner())
    }

    pub(crate) fn file(&self) -> &File {
        self.file.inner()
    }

    pub(crate) fn can_copy_from(&self, other: &ParquetFile) -> bool {
        other.columns() == self.columns
            && other.metadata.parquet_schema().columns() == self.file.schema_descr().columns()
    }

    pub(crate) fn copy_group(&mut self, from: &ParquetFile, segment: usize) -> Result<()> {
        let (old, chunks) = (from.metadata.metadata().row_group(segment), from.chunks());
        let mut copy = || {
            let mut out = self.file.next_row_group()?;
            for chunk in old.columns() {
                let chunk = ColumnCloseResult {
                    bytes_written: chunk.compressed_size() as u64,
                    rows_written: old.num_rows() as u64,
                    metadata: chunk.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                out.append_column(&chunks, chunk)?;
            }
            out.close().map(drop)
        };
        copy().map_err(|error| chunks.explain(error))
    }

    fn group_size(&self) -> (u64, u64) {
        self.group.as_ref().map_or((0, 0), |group| (group.rows, group.bytes))
    }

    fn encode(&mut self, rows: RecordBatch) -> Result<(), ParquetError> {
        let schema = self.file.schema_descr().root_schema_ptr();
        let group = self.group.take().map_or_else(|| Group::start(schema, &rows), Ok)?;
        self.group.insert(group).add(rows);
        Ok(())
    }

    fn stored(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let stored = |((array, column), field): ((&ArrayRef, &Column), &Arc<Field>)| match array.as_string_opt::<i32>()
        {
            // As text, equal numbers have to be spelled alike.
            Some(numbers) if column.ty == Type::Numeric => {
                let trimmed: StringArray = numbers.iter().map(|text| text.map(number::trim_zeros)).collect();
                import::convert(&(Arc::new(trimmed) as _), field.data_type())
            }
            _ => import::convert(array, field.data_type()),
        };
        let arrays = rows
            .columns()
            .iter()
            .zip(&self.columns)
            .zip(self.schema.fields())
            .map(stored)
            .collect::<Result<Vec<_>>>()?;
        // This refuses a NULL in a required column, which the encoder would write as some value.
        Ok(RecordBatch::try_new(self.schema.clone(), arrays)?)
    }
}
