//! Encoding a row group, with its columns shared out among threads.

use std::cmp::Reverse;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use arrow_array::{Array, ArrayRef, RecordBatch};
use highwater_core::cores;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::Result;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::TypePtr;

use crate::properties;

const MOST_THREADS: usize = 4;
const QUEUED_BATCHES: usize = 2;

/// Things that belong to some of the columns, each with its column's place.
type Placed<T> = Vec<(usize, T)>;

pub struct Group {
    queues: Vec<SyncSender<RecordBatch>>,
    threads: Vec<JoinHandle<Result<Placed<ArrowColumnChunk>>>>,
    pub rows: u64,
    /// Before encoding.
    pub bytes: u64,
}

impl Group {
    /// `sample` tells how much work each column is, and how it is best encoded.
    pub fn start(schema: TypePtr, sample: &RecordBatch) -> Result<Self> {
        // The library takes a group's properties from a file, though any file can then take its chunks.
        let model = SerializedFileWriter::new(std::io::sink(), schema, properties::fitting(sample).into())?;
        let writers = ArrowRowGroupWriterFactory::try_new(&model, sample.schema())?.create_column_writers(0)?;
        let count = cores().min(MOST_THREADS).min(writers.len());
        let work = |place: usize| bytes_in(sample.column(place)) + 16 * sample.num_rows() as u64;
        let mut writers: Placed<_> = writers.into_iter().enumerate().collect();
        writers.sort_by_key(|(place, _)| Reverse(work(*place)));
        let mut shares: Vec<(u64, Placed<_>)> = (0..count).map(|_| Default::default()).collect();
        for (place, writer) in writers {
            if let Some((load, share)) = shares.iter_mut().min_by_key(|(load, _)| *load) {
                *load += work(place);
                share.push((place, writer));
            }
        }
        let mut group = Self { queues: Vec::new(), threads: Vec::new(), rows: 0, bytes: 0 };
        for (_, share) in shares {
            let (queue, batches) = sync_channel(QUEUED_BATCHES);
            group.threads.push(thread::Builder::new().spawn(move || encode(share, batches))?);
            group.queues.push(queue);
        }
        Ok(group)
    }

    pub fn add(&mut self, rows: RecordBatch) {
        self.rows += rows.num_rows() as u64;
        self.bytes += rows.columns().iter().map(bytes_in).sum::<u64>();
        for queue in &self.queues {
            // A thread that has failed says why when the group is closed.
            let _ = queue.send(rows.clone());
        }
    }

    pub fn close(self) -> Result<Vec<ArrowColumnChunk>> {
        drop(self.queues);
        let mut chunks = Vec::new();
        for thread in self.threads {
            chunks.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        chunks.sort_by_key(|(place, _)| *place);
        Ok(chunks.into_iter().map(|(_, chunk)| chunk).collect())
    }
}

fn encode(mut writers: Placed<ArrowColumnWriter>, batches: Receiver<RecordBatch>) -> Result<Placed<ArrowColumnChunk>> {
    for rows in batches {
        for (place, writer) in &mut writers {
            let leaves = compute_leaves(rows.schema_ref().field(*place), rows.column(*place))?;
            leaves.iter().try_for_each(|leaf| writer.write(leaf))?;
        }
    }
    writers.into_iter().map(|(place, writer)| Ok((place, writer.close()?))).collect()
}

fn bytes_in(array: &ArrayRef) -> u64 {
    array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_buffer_memory_size()) as u64
}
