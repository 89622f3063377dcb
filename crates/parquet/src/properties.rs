//! How a row group is encoded.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};

/// A column with more distinct values than fit here is not worth a dictionary.
const DICTIONARY_BYTES: usize = 64 << 10;
/// Small enough to stay in the processor's cache from encoding to compression.
const PAGE_BYTES: usize = 256 << 10;
/// Each column has a page open, so those of a wide table are smaller.
const ALL_PAGES_BYTES: usize = 8 << 20;
const SMALLEST_PAGE_BYTES: usize = 16 << 10;
/// Snappy looks no further back than this.
const SAMPLE_BYTES: usize = 64 << 10;
/// Shorter values gain from compressing the lengths between them.
const SHORTEST_NOISE: usize = 16;

pub fn usual() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_data_page_size_limit(PAGE_BYTES)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
}

/// For a row group that starts with `sample`. Hashes and UUIDs are slow to compress and hardly shrink.
pub fn fitting(sample: &RecordBatch) -> WriterProperties {
    let columns = sample.schema_ref().fields().iter().zip(sample.columns());
    let noisy = columns.filter(|(_, array)| is_noise(array)).map(|(field, _)| field.name().as_str());
    let uncompressed = |properties: WriterPropertiesBuilder, name: &str| {
        properties.set_column_compression(name.into(), Compression::UNCOMPRESSED)
    };
    let page = (ALL_PAGES_BYTES / sample.num_columns().max(1)).clamp(SMALLEST_PAGE_BYTES, PAGE_BYTES);
    let sized = usual().set_data_page_size_limit(page).set_dictionary_page_size_limit(DICTIONARY_BYTES.min(page));
    noisy.fold(sized, uncompressed).build()
}

fn is_noise(array: &dyn Array) -> bool {
    let texts = array.as_string_opt::<i32>().map(|texts| (texts.value_data(), texts.value_offsets()));
    let varying = texts.or(array.as_binary_opt::<i32>().map(|blobs| (blobs.value_data(), blobs.value_offsets())));
    let bytes = match varying {
        Some((bytes, offsets)) => &bytes[offsets[0] as usize..offsets[array.len()] as usize],
        None => array.as_fixed_size_binary_opt().map_or(&[][..], |values| values.value_data()),
    };
    let shrinks =
        |sample| snap::raw::Encoder::new().compress_vec(sample).is_ok_and(|packed| packed.len() < SAMPLE_BYTES / 8 * 7);
    bytes.len() >= SHORTEST_NOISE * array.len() && bytes.get(..SAMPLE_BYTES).is_some_and(|sample| !shrinks(sample))
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use arrow_array::StringArray;

    use super::*;

    #[test]
    fn hashes_are_noise_and_words_are_not() {
        let hash = |n: u32| BuildHasherDefault::<DefaultHasher>::new().hash_one(n);
        let hashes = StringArray::from_iter_values((0..5000).map(|n| format!("{:016x}{:016x}", hash(n), hash(!n))));
        let words = StringArray::from_iter_values((0..5000).map(|n| format!("order {n} was shipped on time")));
        assert!(is_noise(&hashes) && !is_noise(&words) && !is_noise(&hashes.slice(0, 10)));
    }
}
