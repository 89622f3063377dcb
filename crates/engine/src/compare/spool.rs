//! Batches that are kept for later: in memory while they are few, and then in a temporary file.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};

use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;
use arrow_select::filter::filter_record_batch;
use highwater_core::{Error, Result};

const BYTES_IN_MEMORY: usize = 12 << 20;

#[derive(Default)]
pub struct Spool {
    held: Vec<RecordBatch>,
    held_bytes: usize,
    overflow: Option<StreamWriter<BufWriter<File>>>,
}

fn fault(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, cause) => Error::Scratch(cause),
        other => other.into(),
    }
}

impl Spool {
    /// All batches must have the same columns.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if self.held_bytes < BYTES_IN_MEMORY {
            self.held_bytes += batch.get_array_memory_size();
            self.held.push(batch);
            return Ok(());
        }
        let writer = match &mut self.overflow {
            Some(writer) => writer,
            none => none.insert(
                StreamWriter::try_new_buffered(tempfile::tempfile().map_err(Error::Scratch)?, batch.schema_ref())
                    .map_err(fault)?,
            ),
        };
        writer.write(&batch).map_err(fault)
    }

    /// The rows in the order in which they came, or only those whose bit in `chosen` is set.
    pub fn play(self, chosen: Option<BooleanBuffer>) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let is_needed = chosen.as_ref().is_none_or(|chosen| chosen.count_set_bits() > 0);
        let reopen = |writer: StreamWriter<BufWriter<File>>| {
            let mut file =
                writer.into_inner().map_err(fault)?.into_inner().map_err(|error| Error::Scratch(error.into_error()))?;
            file.rewind().map_err(Error::Scratch)?;
            StreamReader::try_new(BufReader::new(file), None).map_err(fault)
        };
        let overflow = self.overflow.filter(|_| is_needed).map(reopen).transpose()?;
        let mut next_row = 0;
        let choose = move |batch: Result<RecordBatch, ArrowError>| {
            let batch = batch.map_err(fault)?;
            let Some(chosen) = &chosen else { return Ok(batch) };
            let mask = BooleanArray::from(chosen.slice(next_row, batch.num_rows()));
            next_row += batch.num_rows();
            Ok(filter_record_batch(&batch, &mask)?)
        };
        let batches = self.held.into_iter().map(Ok).chain(overflow.into_iter().flatten()).map(choose);
        Ok(batches.filter(|batch| !matches!(batch, Ok(batch) if batch.num_rows() == 0)))
    }
}
