//! Other people's transactions, anywhere on the server: InnoDB does not say which database one writes to.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use highwater_core::watermark::Transaction;
use highwater_core::{Error, Result, lock};
use jiff::{SignedDuration, Timestamp};

use crate::SYSTEM;
use crate::client::{Client, OWN, Row};
use crate::lease::Lease;

/// InnoDB renews its list only when nobody has read it for this many milliseconds.
const REST: u64 = 100;
const MOST_TRIES: u64 = 12;

/// Statements that have fixed `NOW()`, but may not have reached InnoDB.
const STATEMENTS: &str = "SELECT ID, MD5(INFO), USER FROM information_schema.PROCESSLIST \
    WHERE INFO IS NOT NULL AND LEFT(LTRIM(INFO), 4) NOT IN ('SELE', 'SHOW', 'EXPL')";
const TRANSACTIONS: &str = "trx_mysql_thread_id, trx_id, trx_started, trx_rows_modified > 0, \
    trx_is_read_only OR trx_autocommit_non_locking, trx_query FROM information_schema.INNODB_TRX";

/// See [`highwater_core::source::Clock::blind_after`].
pub fn blind_after(client: &mut Client, now: Timestamp) -> Result<Option<Timestamp>> {
    // This table takes the PROCESS privilege as the list of transactions does, and reading it disturbs nobody.
    let sees = client.ask_if_allowed("SELECT 1 FROM information_schema.INNODB_CMP LIMIT 1")?.is_some();
    let applies =
        "SELECT @@read_only OR EXISTS (SELECT 1 FROM information_schema.PROCESSLIST WHERE USER = 'system user')";
    let is_replica = client.ask(applies)?.text(0) == "1";
    let status = client.ask_if_allowed("SHOW REPLICA STATUS")?;
    // `Seconds_Behind_Source` has this place in both systems. It is NULL while replication is stopped, as it stays in a
    // replica that was promoted.
    Ok(match status.map(|status| status.number(32)) {
        Some(Some(lag)) => Some(now.checked_sub(SignedDuration::from_secs(lag)).unwrap_or(now)),
        Some(None) => Some(if is_replica { Timestamp::UNIX_EPOCH } else { now }),
        None => (is_replica || !sees).then_some(now),
    })
}

/// A statement's transaction gets a lasting id with its first write. From then on it is reported as `prepared`, which
/// tells the watermark that it may be one that was known by another id before.
pub fn open(client: &mut Lease) -> Result<Vec<Transaction>> {
    let statements = client.run(STATEMENTS)?.rows;
    let transactions = listed_by_innodb(client)?;
    let own = lock(&OWN).clone();
    let is_foreign = |row: &&Row| !own.contains(&(client.server.name.clone(), row.number(0).unwrap_or_default()));
    let statements = statements.iter().filter(is_foreign).map(|row| Transaction {
        id: format!("statement {} {}", row.text(0), row.text(1)),
        description: format!("a statement of {} on connection {}", row.text(2), row.text(0)),
        prepared: false,
    });
    let transactions = transactions.iter().filter(is_foreign).filter(|row| row.text(4) != "1").map(|row| {
        let prepared = row.text(3) == "1";
        Transaction {
            id: if prepared { row.text(1).to_owned() } else { format!("{} {}", row.text(0), row.text(2)) },
            description: format!("the transaction that connection {} began at {}", row.text(0), row.text(2)),
            prepared,
        }
    });
    Ok(statements.chain(transactions).collect())
}

/// InnoDB's list of transactions.
pub struct Listing {
    server: String,
    /// It was drawn up between these moments.
    drawn: Range<Instant>,
    rows: Arc<[Row]>,
}

/// A list that was drawn up after this call began. Tables that wait out InnoDB's rest together get the same one.
fn listed_by_innodb(lease: &mut Lease) -> Result<Arc<[Row]>> {
    let asked = Instant::now();
    let mut latest = lock(&lease.home.listing);
    if let Some(Listing { drawn, rows, .. }) = latest.as_ref().filter(|latest| latest.server == lease.server.name) {
        if drawn.start > asked {
            return Ok(rows.clone());
        }
        lease.wire.stop.sleep(Duration::from_millis(REST + 5).saturating_sub(drawn.end.elapsed()))?;
    }
    let started = Instant::now();
    let rows: Arc<[Row]> = renewed(lease)?.into();
    *latest = Some(Listing { server: lease.server.name.clone(), drawn: started..Instant::now(), rows: rows.clone() });
    Ok(rows)
}

/// The list may be old. It is new enough once it shows a transaction that starts here.
fn renewed(client: &mut Client) -> Result<Vec<Row>> {
    let (nonce, mut was_absent) = (format!("highwater {:x}", fastrand::u64(..)), false);
    client.run("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")?;
    for tries in 1..=MOST_TRIES {
        let rows = client.run(&format!("SELECT /* {nonce} */ {TRANSACTIONS}"))?.rows;
        match rows.iter().find(|row| row.number(0) == Some(client.id)) {
            Some(own) if was_absent || own.text(5).contains(&nonce) => return client.run("ROLLBACK").map(|_| rows),
            own => was_absent |= own.is_none(),
        }
        client.wire.stop.sleep(Duration::from_millis(REST + 5 + fastrand::u64(..=REST * (tries - 1))))?;
    }
    let message = "another client reads INNODB_TRX so often that it is never renewed. Have it wait 0.1 s between reads";
    Err(Error::Database { system: SYSTEM, message: message.to_owned(), passing: true })
}
