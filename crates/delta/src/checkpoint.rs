//! Checkpoints: the log's sum as a Parquet file, whose rows have the shape of a commit's lines.

use std::error::Error;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::BooleanBuffer;
use arrow_json::{LineDelimitedWriter, ReaderBuilder};
use arrow_schema::{DataType, Field, Schema};
use arrow_select::filter::filter_record_batch;
use bytes::Bytes;
use highwater_core::Result;
use highwater_core::data::BATCH_ROWS;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use crate::actions::{Action, Entry};
use crate::home::Home;
use crate::log::{self, Contents, Log, Tombstones};

pub fn read(home: &Home, name: &str, tombstones: Tombstones, sink: &mut dyn FnMut(Entry)) -> Result<()> {
    let object = home.open(name)?;
    decode(object.read(0..object.size())?, tombstones, sink).map_err(|error| home.damaged(name, error))
}

pub fn write(home: &Home, Log { version, protocol, metadata, contents, .. }: Log) -> Result<()> {
    let Contents { files, tombstones, transactions } = contents;
    let live: Vec<_> = ([Action::Protocol(protocol), Action::MetaData(metadata)].into_iter())
        .chain(transactions.into_values().map(Action::Txn))
        .chain(files.into_values().map(Action::Add))
        .collect();
    let dead: Vec<_> = tombstones.into_values().map(Action::Remove).collect();
    let name = log::checkpoint_name(version);
    if home.write(&name, &encode([&live, &dead]).map_err(|error| home.damaged(&name, error))?, false)? {
        let pointer = json!({ "version": version, "size": live.len() + dead.len() });
        home.write(log::LAST_CHECKPOINT, pointer.to_string().as_bytes(), true)?;
    }
    Ok(())
}

fn decode(file: Bytes, tombstones: Tombstones, sink: &mut dyn FnMut(Entry)) -> Result<(), Box<dyn Error>> {
    let (reader, known) = (ParquetRecordBatchReaderBuilder::try_new(file)?, schema());
    let is_wanted = |path: &[String]| {
        let [action, field, ..] = path else { return false };
        let fields = known.field_with_name(action).map(Field::data_type);
        matches!(fields, Ok(DataType::Struct(fields)) if fields.find(field).is_some())
            && (action != "remove" || tombstones == Tombstones::Wanted)
    };
    let leaves = reader.parquet_schema().columns().iter().enumerate();
    let leaves: Vec<_> = leaves.filter(|(_, leaf)| is_wanted(leaf.path().parts())).map(|(place, _)| place).collect();
    // Statistics can show that a row group has only rows of other kinds.
    let groups = reader.metadata().row_groups().iter().enumerate().filter(|(_, group)| {
        let nulls = |leaf: &usize| group.column(*leaf).statistics()?.null_count_opt();
        leaves.iter().any(|leaf| nulls(leaf) != Some(group.column(*leaf).num_values() as u64))
    });
    let groups = groups.map(|(place, _)| place).collect();
    let mask = ProjectionMask::leaves(reader.parquet_schema(), leaves);
    for rows in reader.with_projection(mask).with_row_groups(groups).build()? {
        let mut lines = LineDelimitedWriter::new(Vec::new());
        lines.write(&without_blanks(&rows?)?)?;
        for entry in serde_json::Deserializer::from_slice(&lines.into_inner()).into_iter() {
            sink(entry?);
        }
    }
    Ok(())
}

fn without_blanks(rows: &RecordBatch) -> Result<RecordBatch> {
    let is_filled = |row| rows.columns().iter().any(|column| column.is_valid(row));
    Ok(filter_record_batch(rows, &BooleanBuffer::collect_bool(rows.num_rows(), is_filled).into())?)
}

fn encode(row_groups: [&[Action]; 2]) -> Result<Vec<u8>, Box<dyn Error>> {
    let schema = Arc::new(schema());
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
    let mut decoder = ReaderBuilder::new(schema).with_batch_size(BATCH_ROWS).build_decoder()?;
    for actions in row_groups {
        for actions in actions.chunks(BATCH_ROWS) {
            decoder.decode(&actions.iter().map(serde_json::to_vec).collect::<Result<Vec<_>, _>>()?.join(&b'\n'))?;
            decoder.flush()?.map_or(Ok(()), |rows| writer.write(&rows))?;
        }
        writer.flush()?;
    }
    Ok(writer.into_inner()?)
}

fn schema() -> Schema {
    let of = |ty: DataType| move |name: &str| Field::new(name, ty.clone(), true);
    let [text, int, long, flag] = [DataType::Utf8, DataType::Int32, DataType::Int64, DataType::Boolean].map(of);
    let texts = |name: &str| Field::new_list(name, text("element"), true);
    let map =
        |name: &str| Field::new_map(name, "key_value", text("key").with_nullable(false), text("value"), false, true);
    let group = |name: &str, fields: &[Field]| Field::new_struct(name, fields.to_vec(), true);
    let vector = [text("storageType"), text("pathOrInlineDv"), int("offset"), int("sizeInBytes"), long("cardinality")];
    let file =
        [text("path"), map("partitionValues"), long("size"), flag("dataChange"), group("deletionVector", &vector)];
    let protocol = [int("minReaderVersion"), int("minWriterVersion"), texts("readerFeatures"), texts("writerFeatures")];
    let metadata = [
        text("id"),
        text("name"),
        text("description"),
        group("format", &[text("provider"), map("options")]),
        text("schemaString"),
        texts("partitionColumns"),
        map("configuration"),
        long("createdTime"),
    ];
    Schema::new(vec![
        group("protocol", &protocol),
        group("metaData", &metadata),
        group("txn", &[text("appId"), long("version"), long("lastUpdated")]),
        group("add", &[&file[..], &[long("modificationTime"), text("stats"), map("tags")]].concat()),
        group("remove", &[&file[..], &[long("deletionTimestamp"), flag("extendedFileMetadata")]].concat()),
    ])
}
