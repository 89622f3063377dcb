//! What keeps a table as quick and as small after many runs as after few. Delta's own table properties govern it.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use highwater_core::job::Span;
use highwater_core::{Result, failpoint};
use highwater_store::Upload;

use crate::actions::{Metadata, Vector, decoded};
use crate::home::Home;
use crate::log::{self, Listing, Log, Tombstones};
use crate::schema::Schema;
use crate::table::Version;
use crate::vector::is_vector_file;
use crate::{checkpoint, features, files};

const CHECKPOINT_INTERVAL: u64 = 10;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const FILE_RETENTION: (&str, Duration) = ("delta.deletedFileRetentionDuration", DAY.saturating_mul(7));
const LOG_RETENTION: (&str, Duration) = ("delta.logRetentionDuration", DAY.saturating_mul(30));

/// Whether the version after `base` should get a checkpoint.
pub fn is_due(base: &Version) -> bool {
    let interval = base.metadata.property("delta.checkpointInterval").and_then(|count| count.parse().ok());
    base.number + 1 - base.checkpoint.unwrap_or(0) >= interval.unwrap_or(CHECKPOINT_INTERVAL)
}

/// Each step leaves a whole table, should the next never come.
pub fn run(home: &Home) -> Result<()> {
    let Some(mut log) = Log::read(home, Tombstones::Wanted)? else { return Ok(()) };
    // Another writer may have come since the commit.
    let schema: Schema = serde_json::from_str(&log.metadata.schema_string)?;
    if let Some(feature) = features::unwritable(&log.protocol, &log.metadata, &schema) {
        return Err(home.cannot_write(&feature).into());
    }
    // Files that cannot be removed must not keep the checkpoint from being written.
    let swept = sweep_files(home, &mut log);
    failpoint("swept")?;
    let cleans_log = !log.metadata.is("delta.enableExpiredLogCleanup", "false");
    let log_expiry = expiry(&log.metadata, LOG_RETENTION).filter(|_| cleans_log);
    checkpoint::write(home, log)?;
    failpoint("checkpointed")?;
    log_expiry.map_or(Ok(()), |expiry| sweep_log(home, expiry)).and(swept)
}

/// What is older than this has expired. A period that cannot be understood never ends.
fn expiry(metadata: &Metadata, (property, default): (&str, Duration)) -> Option<SystemTime> {
    let parse = |text: &str| text.to_lowercase().trim_start_matches("interval").trim().parse().ok().map(Span::duration);
    SystemTime::now().checked_sub(metadata.property(property).map_or(Some(default), parse)?)
}

/// Drops expired tombstones, and removes Highwater's data files and anyone's deletion vectors that no version within
/// the retention period names.
fn sweep_files(home: &Home, log: &mut Log) -> Result<()> {
    let Some(expiry) = expiry(&log.metadata, FILE_RETENTION) else { return Ok(()) };
    let names = |path: &str, vector: &Option<Vector>| {
        let paths = [Some(decoded(path)), vector.as_ref().and_then(Vector::file)].into_iter().flatten();
        paths.map(|path| path.rsplit('/').next().unwrap_or_default().to_owned())
    };
    let has_expired = |millis: i64| SystemTime::UNIX_EPOCH + Duration::from_millis(millis.max(0) as u64) <= expiry;
    let tombstones = &mut log.contents.tombstones;
    let expired: HashSet<_> = (tombstones.extract_if(.., |_, it| it.deletion_timestamp.is_some_and(has_expired)))
        .flat_map(|(_, it)| names(&it.path, &it.deletion_vector))
        .collect();
    let needed: HashSet<_> = (tombstones.values().flat_map(|it| names(&it.path, &it.deletion_vector)))
        .chain(log.contents.files.values().flat_map(|it| names(&it.path, &it.deletion_vector)))
        .collect();
    // A file that the log does not know may belong to a load that is still running.
    let abandoned = expiry.min(SystemTime::now() - DAY);
    for name in home.list("", "")?.into_iter().filter(|name| !needed.contains(name)) {
        let is_ours = name.ends_with(files::SUFFIX) || is_vector_file(&name) || Upload::is_hidden(&name);
        if is_ours && (expired.contains(&name) || home.modified(&name)?.is_some_and(|time| time <= abandoned)) {
            home.remove(&name)?;
        }
    }
    Ok(())
}

/// Removes the log before the newest checkpoint that has expired, so that every later version can still be read.
fn sweep_log(home: &Home, expiry: SystemTime) -> Result<()> {
    let (listing, mut oldest_kept) = (Listing::from(home, 0)?, 0);
    for (version, parts) in listing.checkpoints() {
        if home.modified(&format!("{}{}", log::FOLDER, parts[0]))?.is_none_or(|time| time > expiry) {
            break;
        }
        oldest_kept = version;
    }
    let mut expired = listing.0.iter().filter(|(version, name)| *version < oldest_kept && !name.contains("compacted"));
    expired.try_for_each(|(_, name)| home.remove(&format!("{}{name}", log::FOLDER)))
}
