//! A folder of Delta tables, read by the `deltalake` package.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::End;
use super::dataset::{DatasetEnd, reader};
use crate::Python;

const PACKAGES: &[&str] = &["deltalake==1.8.0", "pyarrow==27.0.0"];

/// The plainest reader, unless the table has deletion vectors, which only the SQL one applies.
const READ: &str = "
import warnings, deltalake, pyarrow
warnings.simplefilter('ignore', DeprecationWarning)
def read(path):
    table = deltalake.DeltaTable(path)
    if 'deletionVectors' not in (table.protocol().reader_features or []):
        return table.to_pyarrow_table().to_pydict()
    return pyarrow.table(deltalake.QueryBuilder().register('t', table).execute('SELECT * FROM t').read_all()).to_pydict()
";

const EVALUATE: &str = "
import datetime, decimal, json, warnings, deltalake, pyarrow, pyarrow.compute, pyarrow.parquet
warnings.simplefilter('ignore', DeprecationWarning)
def answer(path, expression):
    table = deltalake.DeltaTable(path) if deltalake.DeltaTable.is_deltatable(path) else None
    write = lambda columns, **options: deltalake.write_deltalake(path, pyarrow.table(columns), **options)
    return json.loads(json.dumps(eval(expression, globals() | locals()), default=str))
";

pub fn create(path: &Path) -> Box<dyn End> {
    static READER: LazyLock<Python> = LazyLock::new(|| reader("deltalake", PACKAGES, READ));
    Box::new(DatasetEnd { scheme: "delta", extension: "", folder: path.to_owned(), reader: &READER })
}

/// Acts as another program on a local table. The Python expression has `path`, `table` if there is one, and
/// `write(columns, **options)`.
pub fn deltalake(path: &Path, expression: &str) -> Value {
    static PYTHON: LazyLock<Python> = LazyLock::new(|| Python::start("deltalake", PACKAGES, EVALUATE));
    PYTHON.ask(&json!([path, expression]))
}
