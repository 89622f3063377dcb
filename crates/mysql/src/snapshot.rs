//! One snapshot on several connections.
//!
//! MySQL cannot hand a snapshot on. But snapshots that are taken while a table is locked against writers agree on it.

use std::time::Duration;

use highwater_core::{Result, Stop, lock};

use crate::client::Client;
use crate::decode::Zeroed;
use crate::lease::Lease;

pub const BEGIN: &str = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT";

/// Writers queue behind a lock that is waited for, so the wait is short.
const LOCK_PATIENCE: Duration = Duration::from_millis(50);

/// A connection that holds a reader's snapshot, and waits for another reader to take it.
pub struct Twin {
    pub snapshot: String,
    pub client: Client,
    pub zeroed: Zeroed,
}

pub fn begin(client: &mut Client) -> Result<()> {
    client.run(&format!("{BEGIN}, READ ONLY")).map(drop)
}

/// Takes the snapshot on `lease` and on `count` twins, and returns its name. Does nothing where the lock or the
/// connections are not to be had at once.
pub fn share(lease: &mut Lease, table: &str, count: usize, settings: &str, zeroed: &Zeroed) -> Result<Option<String>> {
    let (home, stop): (_, Stop) = (lease.home, lease.wire.stop.clone());
    let Ok(mut twins) = (0..=count).map(|_| home.lease(&stop)).collect::<Result<Vec<_>>>() else { return Ok(None) };
    let is_one_server = twins.iter().all(|twin| twin.server.name == lease.server.name);
    let Some(mut guard) = twins.pop().filter(|_| is_one_server) else { return Ok(None) };
    twins.iter_mut().try_for_each(|twin| twin.run(settings).map(drop))?;

    guard.farewell = "UNLOCK TABLES".to_owned();
    guard.wire.stop = stop.within(Some(LOCK_PATIENCE));
    if guard.run(&format!("LOCK TABLES {table} READ /*M! NOWAIT */")).is_err() {
        return Ok(None);
    }
    guard.wire.stop = stop;
    twins.iter_mut().try_for_each(|twin| begin(twin))?;
    begin(lease)?;
    // Had the guard's connection been lost meanwhile, the lock would have gone with it.
    guard.run("UNLOCK TABLES")?;

    let snapshot = format!("{:x}", fastrand::u64(..));
    let twin = |client| Twin { snapshot: snapshot.clone(), client, zeroed: zeroed.clone() };
    lock(&home.twins).extend(twins.into_iter().filter_map(Lease::keep).map(twin));
    Ok(Some(snapshot))
}
