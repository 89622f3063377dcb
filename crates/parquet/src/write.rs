//! Writing the next version of a Parquet file. Row groups that did not change are copied undecoded.

use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{Field, Schema, SchemaRef};
use highwater_core::Result;
use highwater_core::data::{Column, Type, number};
use highwater_core::plan::Refusal;
use highwater_dataset::{Draft, PendingFile, Snapshot, import};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{KeyValue, RowGroupMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use crate::{ParquetFile, STATE_KEY, fault};

/// A row group is held in memory while it is written, and rewritten whole when one row changes.
const GROUP_ROWS: usize = 128 * 1024;
const GROUP_BYTES: usize = 16 << 20;
/// A column with more distinct values than fit here is not worth a dictionary.
const DICTIONARY_BYTES: usize = 64 << 10;

pub struct ParquetDraft {
    pending: PendingFile,
    writer: SerializedFileWriter<File>,
    factory: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    columns: Vec<Column>,
    /// The old version, if its row groups fit this one.
    base: Option<ParquetFile>,
    /// The row group that is being filled, and its number of rows.
    open: Option<(Vec<ArrowColumnWriter>, usize)>,
}

impl ParquetDraft {
    pub fn new(pending: PendingFile, file: File, columns: &[Column], base: Option<&ParquetFile>) -> Result<Self> {
        let fields = columns.iter().map(|column| field_for(column, base)).collect::<Result<Vec<_>>>()?;
        let schema = Arc::new(Schema::new(fields));
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let (writer, factory) = ArrowWriter::try_new(file, schema.clone(), Some(properties))
            .and_then(ArrowWriter::into_serialized_writer)
            .map_err(|error| fault(&pending.destination, error))?;
        let base = base.filter(|base| {
            base.columns() == columns && base.metadata.parquet_schema().columns() == writer.schema_descr().columns()
        });
        Ok(Self { pending, writer, factory, schema, columns: columns.to_vec(), base: base.cloned(), open: None })
    }

    fn checked<T>(&self, outcome: Result<T, ParquetError>) -> Result<T> {
        outcome.map_err(|error| fault(&self.pending.destination, error))
    }

    fn encode(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<(), ParquetError> {
        let (mut writers, held) = match self.open.take() {
            Some(open) => open,
            None => (self.factory.create_column_writers(self.writer.flushed_row_groups().len())?, 0),
        };
        for ((writer, field), array) in writers.iter_mut().zip(self.schema.fields()).zip(arrays) {
            compute_leaves(field, array)?.iter().try_for_each(|leaf| writer.write(leaf))?;
        }
        let is_full = held + rows >= GROUP_ROWS
            || writers.iter().map(ArrowColumnWriter::memory_size).sum::<usize>() >= GROUP_BYTES;
        self.open = Some((writers, held + rows));
        if is_full { self.close_group() } else { Ok(()) }
    }

    fn close_group(&mut self) -> Result<(), ParquetError> {
        let Some((writers, _)) = self.open.take() else { return Ok(()) };
        let mut group = self.writer.next_row_group()?;
        writers.into_iter().try_for_each(|writer| writer.close()?.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }

    fn copy_group(&mut self, file: &File, old: &RowGroupMetaData) -> Result<(), ParquetError> {
        let mut group = self.writer.next_row_group()?;
        for chunk in old.columns() {
            let (bytes_written, rows_written) = (chunk.compressed_size() as u64, old.num_rows() as u64);
            let chunk = ColumnCloseResult {
                bytes_written,
                rows_written,
                metadata: chunk.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            group.append_column(file, chunk)?;
        }
        group.close().map(drop)
    }
}

/// A column that another program wrote keeps its type.
fn field_for(column: &Column, base: Option<&ParquetFile>) -> Result<Field> {
    match base.and_then(|base| base.metadata.schema().field_with_name(&column.name).ok()) {
        Some(field) if field.data_type().is_nested() => {
            let problem = format!(
                "the target's column `{}` is nested, and cannot be written. Load into another file",
                column.name
            );
            Err(Refusal::Unsupported(problem).into())
        }
        Some(field) if import::column_of(field) == *column => Ok(field.clone()),
        _ => Ok(import::field_of(column)),
    }
}

impl Draft for ParquetDraft {
    fn carry(&mut self, segment: usize, without: &[u64]) -> Result<bool> {
        let Some(base) = self.base.clone().filter(|_| without.is_empty()) else { return Ok(false) };
        let group = base.metadata.metadata().row_group(segment);
        // Small groups are joined, or frequent runs would leave thousands.
        if (group.num_rows() as usize) < GROUP_ROWS / 8 && (group.compressed_size() as usize) < GROUP_BYTES / 8 {
            return Ok(false);
        }
        let copied = self.copy_group(&base.file, group);
        self.checked(copied).map(|()| true)
    }

    fn append(&mut self, rows: &RecordBatch) -> Result<()> {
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
        let rows = RecordBatch::try_new(self.schema.clone(), arrays)?;
        let encoded = if rows.num_rows() == 0 { Ok(()) } else { self.encode(rows.columns(), rows.num_rows()) };
        self.checked(encoded)
    }

    fn publish(mut self: Box<Self>, state: Option<&str>) -> Result<()> {
        if let Some(state) = state {
            self.writer.append_key_value_metadata(KeyValue::new(STATE_KEY.to_owned(), state.to_owned()));
        }
        let finished = self.close_group().and_then(|()| self.writer.finish());
        self.checked(finished)?;
        self.pending.publish(self.writer.inner())
    }
}
