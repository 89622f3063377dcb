//! From a URL's scheme, or a bare path's extension, to a connector.

use std::path::{Path, PathBuf};

use highwater_core::job::{Job, JobError};
use highwater_core::name::Suggestion;
use highwater_core::source::Source;
use highwater_core::target::Target;
use highwater_core::url::Url;
use highwater_dataset::Dataset;
use highwater_parquet::Parquet;
use highwater_postgres::Postgres;
use highwater_sqlite::Sqlite;

#[derive(Clone, Copy)]
enum Kind {
    Postgres,
    Sqlite,
    Parquet,
}

/// Each kind's schemes, and the extensions that tell it in a bare path.
const KINDS: &[(Kind, &[&str], &[&str])] = &[
    (Kind::Postgres, &["postgres", "postgresql"], &[]),
    (Kind::Sqlite, &["sqlite"], &["db", "sqlite", "sqlite3"]),
    (Kind::Parquet, &["parquet"], &["parquet"]),
];

pub fn source(job: &Job) -> Result<Box<dyn Source>, JobError> {
    let (url, path) = (&job.source, path_in(&job.source, &job.folder));
    Ok(match kind_of(url)? {
        Kind::Postgres => Box::new(Postgres::new(url)?),
        Kind::Sqlite => Box::new(Sqlite::new(path)),
        Kind::Parquet => Box::new(Dataset(Parquet::new(path))),
    })
}

pub fn target(job: &Job) -> Result<Box<dyn Target>, JobError> {
    let (url, path) = (&job.target, path_in(&job.target, &job.folder));
    Ok(match kind_of(url)? {
        Kind::Postgres => Box::new(Postgres::new(url)?),
        Kind::Sqlite => Box::new(Sqlite::new(path)),
        Kind::Parquet => Box::new(Dataset(Parquet::new(path))),
    })
}

fn kind_of(url: &Url) -> Result<Kind, JobError> {
    let (scheme, rest) = url.split();
    let extension = Path::new(rest).extension().unwrap_or_default().to_string_lossy();
    let is_it = |(_, schemes, extensions): &&(Kind, &[&str], &[&str])| match scheme {
        Some(scheme) => schemes.contains(&&*scheme.to_lowercase()),
        None => extensions.contains(&&*extension.to_lowercase()),
    };
    KINDS.iter().find(is_it).map(|(kind, ..)| *kind).ok_or_else(|| {
        let schemes = KINDS.iter().flat_map(|(_, schemes, _)| *schemes);
        match scheme {
            Some(scheme) => JobError::plain(
                format!("unknown scheme `{scheme}` in {url}"),
                Suggestion::among(scheme, schemes).to_string(),
            ),
            None => {
                let schemes: Vec<_> = schemes.map(|scheme| format!("{scheme}:")).collect();
                JobError::plain(
                    format!("cannot tell what `{url}` is"),
                    format!("Start it with one of {}", schemes.join(" ")),
                )
            }
        }
    })
}

/// `sqlite:///data/shop.db` and `sqlite:/data/shop.db` are the same file.
fn path_in(url: &Url, folder: &Path) -> PathBuf {
    let path = match url.split() {
        (Some(_), rest) => rest.strip_prefix("//").unwrap_or(rest),
        (None, path) => path,
    };
    if folder == Path::new(".") && !path.is_empty() { path.into() } else { folder.join(path) }
}
