//! Reading a Parquet file by row groups.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use highwater_core::data::{BATCH_BYTES, BATCH_ROWS, Cells, Column, Sink};
use highwater_core::{AtPath, Result};
use highwater_dataset::{Bounds, Snapshot, import};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use crate::{STATE_KEY, fault};

#[derive(Clone)]
pub struct ParquetFile {
    pub(crate) path: PathBuf,
    pub(crate) file: Arc<File>,
    pub(crate) metadata: ArrowReaderMetadata,
    columns: Vec<Column>,
}

impl ParquetFile {
    pub fn open(path: PathBuf, file: File) -> Result<Self> {
        let metadata =
            ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).map_err(|error| fault(&path, error))?;
        let columns = metadata.schema().fields().iter().map(|field| import::column_of(field)).collect();
        Ok(Self { path, file: file.into(), metadata, columns })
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
        let column = &self.columns[column];
        let statistics =
            StatisticsConverter::try_new(&column.name, self.metadata.schema(), self.metadata.parquet_schema()).ok()?;
        let group = || [self.metadata.metadata().row_group(segment)];
        let value = |array: ArrayRef| {
            Cells::new(&import::convert(&array, &column.ty.arrow()).ok()?, column.ty).get(0).into_owned().non_null()
        };
        let nulls = statistics.with_missing_null_counts_as_zero(false);
        let counts = nulls.row_group_null_counts(group()).ok()?;
        Some(Bounds {
            low: value(nulls.row_group_mins(group()).ok()?)?,
            high: value(nulls.row_group_maxes(group()).ok()?)?,
            has_nulls: counts.is_null(0) || counts.value(0) > 0,
        })
    }

    fn scan(&self, segment: usize, places: &[usize], sink: &mut Sink) -> Result<()> {
        let group = self.metadata.metadata().row_group(segment);
        let row_bytes = (group.total_byte_size() / group.num_rows().max(1)).max(1) as usize;
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.file.try_clone().at(&self.path)?,
            self.metadata.clone(),
        )
        .with_row_groups(vec![segment])
        .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), places.iter().copied()))
        .with_batch_size((BATCH_BYTES / row_bytes).clamp(1, BATCH_ROWS))
        .build();
        let columns: Vec<_> = places.iter().map(|&place| self.columns[place].clone()).collect();
        for batch in batches.map_err(|error| fault(&self.path, error))? {
            sink(import::import(&batch.map_err(|error| fault(&self.path, error))?, &columns)?)?;
        }
        Ok(())
    }
}
