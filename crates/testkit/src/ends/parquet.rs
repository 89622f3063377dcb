//! A folder of Parquet files, read by PyArrow.

use std::path::Path;
use std::sync::LazyLock;

use super::End;
use super::dataset::{DatasetEnd, reader};
use crate::Python;

const READ: &str = "
import pyarrow.parquet
def read(path):
    return pyarrow.parquet.read_table(path).to_pydict()
";

pub fn create(path: &Path) -> Box<dyn End> {
    static READER: LazyLock<Python> = LazyLock::new(|| reader("pyarrow", &["pyarrow==27.0.0"], READ));
    Box::new(DatasetEnd { scheme: "parquet", extension: ".parquet", folder: path.to_owned(), reader: &READER })
}
