//! Deletion vectors: the rows of a data file that no longer count.

use highwater_core::Result;
use roaring::RoaringTreemap;
use uuid::Uuid;

use crate::actions::Vector;
use crate::home::Home;

const FILE_PREFIX: &str = "deletion_vector_";
const FILE_VERSION: u8 = 1;
const MAGIC: [u8; 4] = 1_681_511_377_u32.to_le_bytes();
/// How a vector is stored: in a file that is named after a UUID, or in the log itself.
const IN_FILE: &str = "u";
const INLINE: &str = "i";
const ENCODED_UUID: usize = 20;

pub fn is_vector_file(name: &str) -> bool {
    name.starts_with(FILE_PREFIX) && name.ends_with(".bin")
}

fn file_name(id: Uuid) -> String {
    format!("{FILE_PREFIX}{id}.bin")
}

impl Vector {
    /// `None` for one that is in the log, or that is malformed.
    pub fn file(&self) -> Option<String> {
        let spelled = &self.path_or_inline_dv;
        if self.storage_type != IN_FILE {
            return (self.storage_type != INLINE).then(|| spelled.clone());
        }
        let (folder, id) = spelled.split_at_checked(spelled.len().checked_sub(ENCODED_UUID)?)?;
        let name = file_name(Uuid::from_slice(&z85::decode(id).ok()?).ok()?);
        Some(if folder.is_empty() { name } else { format!("{folder}/{name}") })
    }

    pub fn read(&self, home: &Home) -> Result<RoaringTreemap> {
        let file = self.file();
        let bytes = match &file {
            None => z85::decode(&self.path_or_inline_dv).ok(),
            Some(name) => {
                // The vector stands between its size and its checksum.
                let start = u64::from(self.offset.unwrap_or(1)) + 4;
                let framed = home.open(name)?.read(start..start + u64::from(self.size_in_bytes) + 4)?;
                let checked = framed.split_last_chunk().filter(|(it, sum)| crc32fast::hash(it).to_be_bytes() == **sum);
                checked.map(|(bytes, _)| bytes.to_vec())
            }
        };
        let rows = bytes.and_then(|bytes| RoaringTreemap::deserialize_from(bytes.strip_prefix(&MAGIC)?).ok());
        rows.filter(|rows| rows.len() == self.cardinality)
            .ok_or_else(|| home.damaged(&file.unwrap_or_default(), "a deletion vector is corrupt"))
    }
}

/// The vectors of one commit, which share a file.
pub struct VectorFile {
    id: Uuid,
    pub bytes: Vec<u8>,
}

impl VectorFile {
    pub fn new() -> Self {
        Self { id: Uuid::new_v4(), bytes: vec![FILE_VERSION] }
    }

    pub fn name(&self) -> String {
        file_name(self.id)
    }

    /// `None` once the file is as large as the log's offsets can reach.
    pub fn add(&mut self, rows: &RoaringTreemap) -> Option<Vector> {
        let mut bytes = MAGIC.to_vec();
        rows.serialize_into(&mut bytes).ok()?;
        i32::try_from(self.bytes.len() + bytes.len()).ok()?;
        let (offset, size) = (self.bytes.len() as u32, bytes.len() as u32);
        self.bytes.extend([&size.to_be_bytes()[..], &bytes, &crc32fast::hash(&bytes).to_be_bytes()].concat());
        Some(Vector {
            storage_type: IN_FILE.to_owned(),
            path_or_inline_dv: z85::encode(self.id.as_bytes()),
            offset: Some(offset),
            size_in_bytes: size,
            cardinality: rows.len(),
        })
    }
}
