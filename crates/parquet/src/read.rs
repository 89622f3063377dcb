//! Reading a Parquet file by row groups.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use highwater_core::Result;
use highwater_core::data::{BATCH_BYTES, BATCH_ROWS, Cells, Column, Sink, Type};
use highwater_dataset::{Bounds, Snapshot, import};
use highwater_store::Object;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};

use crate::chunks::Chunks;
use crate::{STATE_KEY, fault};

#[derive(Clone)]
pub struct ParquetFile {
    pub(crate) object: Arc<Object>,
    pub(crate) metadata: ArrowReaderMetadata,
    columns: Vec<Column>,
}

impl ParquetFile {
    pub fn open(path: PathBuf, file: File) -> Result<Self> {
        Self::of(Object::local(path, file)?)
    }

    pub fn of(object: Object) -> Result<Self> {
        let object = Arc::new(object);
        let chunks = Chunks::of(&object);
        let metadata =
            ArrowReaderMetadata::load(&chunks, ArrowReaderOptions::new()).map_err(|error| chunks.explain(error))?;
        let columns = metadata.schema().fields().iter().map(|field| import::column_of(field)).collect();
        Self { object, metadata, columns }.in_microseconds()
    }

    /// Reads Spark's 96-bit timestamps as microseconds. As nanoseconds they would only reach from 1677 to 2262.
    fn in_microseconds(self) -> Result<Self> {
        let is_wide = |field: &FieldRef| {
            let mut stored = self.metadata.parquet_schema().columns().iter();
            stored.any(|it| it.physical_type() == parquet::basic::Type::INT96 && it.path().parts() == [&**field.name()])
        };
        let fields = self.metadata.schema().fields();
        if !fields.iter().any(is_wide) {
            return Ok(self);
        }
        let micros =
            |field: &FieldRef| (**field).clone().with_data_type(DataType::Timestamp(TimeUnit::Microsecond, None));
        let fields = fields.iter().map(|field| if is_wide(field) { micros(field).into() } else { field.clone() });
        let options = ArrowReaderOptions::new().with_schema(Schema::new(fields.collect::<Vec<_>>()).into());
        let metadata = ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options);
        let metadata = metadata.map_err(|error| fault(&self.object.path, error))?;
        let columns = metadata.schema().fields().iter().map(|field| import::column_of(field)).collect();
        Ok(Self { metadata, columns, ..self })
    }

    /// `None` where the file does not say.
    pub fn null_count(&self, segment: usize, column: usize) -> Option<u64> {
        let counts = self.statistics(column)?.row_group_null_counts([self.metadata.metadata().row_group(segment)]);
        counts.ok()?.iter().next()?
    }

    pub(crate) fn chunks(&self) -> Chunks {
        Chunks::of(&self.object)
    }

    fn statistics(&self, column: usize) -> Option<StatisticsConverter<'_>> {
        let name = &self.columns[column].name;
        let statistics = StatisticsConverter::try_new(name, self.metadata.schema(), self.metadata.parquet_schema());
        Some(statistics.ok()?.with_missing_null_counts_as_zero(false))
    }

    fn read(&self, segment: usize, places: &[usize], wanted: Option<&BooleanBuffer>, sink: &mut Sink) -> Result<()> {
        let (group, chunks) = (self.metadata.metadata().row_group(segment), self.chunks());
        let row_bytes = (group.total_byte_size() / group.num_rows().max(1)).max(1) as usize;
        let mut reader = ParquetRecordBatchReaderBuilder::new_with_metadata(chunks.clone(), self.metadata.clone())
            .with_row_groups(vec![segment])
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), places.iter().copied()))
            .with_batch_size((BATCH_BYTES / row_bytes).clamp(1, BATCH_ROWS));
        if let Some(wanted) = wanted {
            reader = reader.with_row_selection(RowSelection::from_boolean_buffer(wanted.clone()));
        }
        let columns: Vec<_> = places.iter().map(|&place| self.columns[place].clone()).collect();
        for batch in reader.build().map_err(|error| chunks.explain(error))? {
            sink(import::import(&batch.map_err(|error| chunks.explain(error))?, &columns)?)?;
        }
        Ok(())
    }
}

impl Snapshot for ParquetFile {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn state(&self) -> Option<&str> {
        let entries = self.metadata.metadata().file_metadata().key_value_metadata()?;
        entries.iter().find(|entry| entry.key == STATE_KEY)?.value.as_deref()
    }

    fn segments(&self) -> Vec<u64> {
        self.metadata.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as u64).collect()
    }

    fn bounds(&self, segment: usize, column: usize) -> Option<Bounds> {
        // Statistics order a number that is kept as text by its letters, and leave NaN out.
        let ty =
            Some(self.columns[column].ty).filter(|ty| !matches!(ty, Type::Numeric | Type::Float32 | Type::Float64))?;
        let (statistics, group) = (self.statistics(column)?, [self.metadata.metadata().row_group(segment)]);
        let value = |array: ArrayRef| {
            Cells::new(&import::convert(&array, &ty.arrow()).ok()?, ty).get(0).into_owned().non_null()
        };
        Some(Bounds {
            low: value(statistics.row_group_mins(group).ok()?)?,
            high: value(statistics.row_group_maxes(group).ok()?)?,
            has_nulls: self.null_count(segment, column) != Some(0),
        })
    }

    fn scan(&self, segment: usize, places: &[usize], sink: &mut Sink) -> Result<()> {
        self.read(segment, places, None, sink)
    }

    fn pick(&self, segment: usize, places: &[usize], wanted: &BooleanBuffer, sink: &mut Sink) -> Result<()> {
        self.read(segment, places, Some(wanted), sink)
    }

    fn shared(&self) -> Option<&(dyn Snapshot + Sync)> {
        Some(self)
    }
}
