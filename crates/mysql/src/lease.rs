//! Connections that are leased from the database's idle ones.

use std::time::Duration;

use highwater_core::{Result, Stop, lock};

use crate::Mysql;
use crate::client::Client;

const KILL_PATIENCE: Duration = Duration::from_secs(2);

pub struct Lease<'a> {
    pub home: &'a Mysql,
    client: Option<Client>,
    /// Makes the connection fit for the next user.
    pub farewell: String,
}

impl Mysql {
    pub(crate) fn lease(&self, stop: &Stop) -> Result<Lease<'_>> {
        let idle = lock(&self.idle).pop();
        Ok(self.lend(idle.map_or_else(|| Client::connect(self, stop), Ok)?, stop))
    }

    /// Connects side by side until `count` connections are idle. Whoever leases one learns of a failure.
    pub(crate) fn connect_ahead(&self, count: usize, stop: &Stop) {
        let missing = count.saturating_sub(lock(&self.idle).len());
        let connect = || Client::connect(self, stop).map(|client| lock(&self.idle).push(client));
        std::thread::scope(|scope| (0..missing).for_each(|_| drop(scope.spawn(connect))));
    }

    pub(crate) fn lend(&self, mut client: Client, stop: &Stop) -> Lease<'_> {
        client.wire.stop = stop.clone();
        Lease { home: self, client: Some(client), farewell: "ROLLBACK".to_owned() }
    }
}

impl Lease<'_> {
    /// Takes the connection for good, as it is.
    pub fn keep(mut self) -> Option<Client> {
        self.client.take()
    }
}

impl std::ops::Deref for Lease<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.client.as_ref().unwrap_or_else(|| unreachable!("only the end of a lease takes its client"))
    }
}

impl std::ops::DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut Client {
        self.client.as_mut().unwrap_or_else(|| unreachable!("only the end of a lease takes its client"))
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let Some(mut client) = self.client.take() else { return };
        if client.is_busy {
            // The server would carry on with the statement, and keep its locks, until it next wrote to the socket.
            let killer = Client::connect(self.home, &Stop::default().within(Some(KILL_PATIENCE)));
            if let Some(mut killer) = killer.ok().filter(|killer| killer.server.name == client.server.name) {
                drop(killer.run(&format!("KILL {}", client.id)));
            }
        } else if client.run(&self.farewell).is_ok() {
            lock(&self.home.idle).push(client);
        }
    }
}
