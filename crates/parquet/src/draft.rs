//! The next version of a Parquet file. Row groups that did not change are copied undecoded.

use std::fs::File;
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_schema::Field;
use highwater_core::data::Column;
use highwater_core::plan::Refusal;
use highwater_core::{Result, failpoint};
use highwater_dataset::{Draft, PendingFile, import};
use highwater_store::{S3, Upload, Version, outrun};

use crate::write::is_small;
use crate::{ParquetFile, Writer};

/// How the finished file takes the table's place.
pub enum Destination {
    Folder(PendingFile),
    /// With the version that it replaces.
    Bucket(S3, Upload, Option<Version>),
}

pub struct ParquetDraft {
    writer: Writer,
    destination: Destination,
    /// The old version, if its row groups fit this one.
    base: Option<ParquetFile>,
}

impl ParquetDraft {
    pub fn new(
        path: PathBuf,
        file: File,
        destination: Destination,
        columns: &[Column],
        base: Option<&ParquetFile>,
    ) -> Result<Self> {
        let fields = columns.iter().map(|column| field_for(column, base)).collect::<Result<_>>()?;
        let writer = Writer::new(path, file, columns, fields)?;
        let base = base.filter(|base| writer.can_copy_from(base)).cloned();
        Ok(Self { writer, destination, base })
    }

    fn sync_ahead(&mut self) -> Result<()> {
        match &mut self.destination {
            Destination::Folder(pending) => pending.sync_ahead(self.writer.file()),
            Destination::Bucket(..) => Ok(()),
        }
    }

    fn close_group(&mut self) -> Result<()> {
        self.writer.close_group()?;
        self.sync_ahead()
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
        let Some(base) = self.base.as_ref().filter(|_| without.is_empty()) else { return Ok(false) };
        let group = base.metadata.metadata().row_group(segment);
        if is_small(group.num_rows() as u64, group.compressed_size() as u64) {
            return Ok(false);
        }
        self.writer.copy_group(base, segment)?;
        self.sync_ahead().map(|()| true)
    }

    fn append(&mut self, rows: &RecordBatch) -> Result<()> {
        let mut rest = rows.clone();
        while let Some(left) = self.writer.fill_group(&rest)? {
            self.close_group()?;
            rest = left;
        }
        Ok(())
    }

    fn suggest_break(&mut self) -> Result<()> {
        if self.writer.group_is_small() { Ok(()) } else { self.close_group() }
    }

    fn publish(mut self: Box<Self>, state: Option<&str>) -> Result<()> {
        let file = self.writer.finish(state)?;
        match self.destination {
            Destination::Folder(pending) => pending.publish(file),
            Destination::Bucket(bucket, upload, old) => {
                failpoint("written")?;
                bucket.swap(upload, old.as_ref())?.then_some(()).ok_or_else(outrun)
            }
        }
    }
}
