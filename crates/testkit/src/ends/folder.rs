//! The job's own folder, as a source of files.

use std::path::{Path, PathBuf};

use super::{End, Rows};

struct Folder(PathBuf);

pub fn create(path: &Path) -> Box<dyn End> {
    Box::new(Folder(path.parent().expect("the job's folder").to_owned()))
}

impl End for Folder {
    fn url(&self) -> String {
        format!("file:{}", self.0.display())
    }

    fn sql_on(&mut self, _connection: &str, script: &str) -> Rows {
        panic!("a folder runs no SQL: {script}")
    }

    fn columns(&mut self, table: &str) -> Vec<String> {
        panic!("a folder is no target, so it has no table {table}")
    }
}
