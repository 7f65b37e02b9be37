//! The open connections. When there are too many, the client that has the most loses one, so none can lock out the rest.

use std::{
    collections::{BTreeMap, HashMap},
    net::{IpAddr, Ipv6Addr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub struct Connection {
    /// Whether a whole request's head has come on it.
    pub has_had_request: AtomicBool,
    pub evicted: Notify,
}

#[derive(Default)]
struct Table {
    /// Oldest first.
    by_client: HashMap<IpAddr, BTreeMap<u64, Arc<Connection>>>,
    open: usize,
    last: u64,
}

impl Table {
    fn remove(&mut self, client: IpAddr, number: u64) -> Option<Arc<Connection>> {
        let of_client = self.by_client.get_mut(&client)?;
        let connection = of_client.remove(&number)?;
        if of_client.is_empty() {
            self.by_client.remove(&client);
        }
        self.open -= 1;
        Some(connection)
    }

    /// Removes a connection of the client that has the most: its oldest without a request, or else its oldest.
    fn evict(&mut self) -> Option<Arc<Connection>> {
        let (client, of_client) = self.by_client.iter().max_by_key(|(_, of_client)| of_client.len())?;
        let (number, _) = of_client.iter().min_by_key(|(_, connection)| connection.has_had_request.load(Relaxed))?;
        self.remove(*client, *number)
    }
}

pub struct Connections {
    table: Arc<Mutex<Table>>,
    max: usize,
}

/// A connection's place in the table.
pub struct Place {
    pub connection: Arc<Connection>,
    table: Arc<Mutex<Table>>,
    client: IpAddr,
    number: u64,
}

impl Connections {
    pub fn new(max: usize) -> Self {
        Self { table: Arc::default(), max }
    }

    /// Also says whether another connection was evicted to make room.
    pub fn admit(&self, address: IpAddr) -> (Place, bool) {
        let client = match address.to_canonical() {
            // One client has a whole /64.
            IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
            v4 => v4,
        };
        let mut table = self.table.lock();
        let connection = Arc::<Connection>::default();
        let evicted = (table.open >= self.max).then(|| table.evict()).flatten().inspect(|old| old.evicted.notify_one());
        table.open += 1;
        table.last += 1;
        let number = table.last;
        table.by_client.entry(client).or_default().insert(number, Arc::clone(&connection));
        (Place { connection, table: Arc::clone(&self.table), client, number }, evicted.is_some())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.table.lock().remove(self.client, self.number);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn the_greediest_client_loses_a_silent_connection() {
        let connections = Connections::new(4);
        let admit = |address: &str| connections.admit(address.parse().unwrap());
        let places = ["192.0.2.1", "2001:db8::1", "2001:db8::2", "2001:db8::3"].map(|address| admit(address).0);
        places[1].connection.has_had_request.store(true, Relaxed);
        let newcomer = admit("192.0.2.2");
        assert!(newcomer.1);
        let evicted = places.each_ref().map(|place| place.connection.evicted.notified().now_or_never().is_some());
        assert_eq!(evicted, [false, false, true, false]);
        drop(places);
        assert_eq!(connections.table.lock().open, 1);
    }
}
