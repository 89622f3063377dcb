//! A folder of QVD files, read by PyQvd.

use std::path::Path;
use std::sync::LazyLock;

use super::End;
use super::dataset::{DatasetEnd, reader};
use crate::Python;

/// The name of the Python environment, and its packages.
pub const PYQVD: (&str, &[&str]) = ("pyqvd", &["pyqvd==2.3.2"]);

const READ: &str = "
import pyqvd
def read(path):
    table = pyqvd.QvdTable.from_qvd(path)
    shown = [[None if value is None else value.display_value for value in row] for row in table.data]
    return {name: [row[place] for row in shown] for place, name in enumerate(table.columns)}
";

pub fn create(path: &Path) -> Box<dyn End> {
    static READER: LazyLock<Python> = LazyLock::new(|| reader(PYQVD.0, PYQVD.1, READ));
    Box::new(DatasetEnd { scheme: "qvd", extension: ".qvd", folder: path.to_owned(), reader: &READER })
}
