//! A target's servers: the one in `url`, and those in `hosts`. A connection goes to the first that works.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use super::settings::Common;
use crate::{
    api::{Invalid, List},
    net::Endpoint,
};

const MAX_HOSTS: usize = 16;

pub struct Hosts {
    /// At least one.
    endpoints: Vec<Endpoint>,
    /// The index of the endpoint that is tried first, modulo their number.
    first: AtomicUsize,
    /// How long connecting to one server may take. Trying all servers must leave time for the send.
    pub timeout: Duration,
}

/// Each item may itself be a list with commas, as the servers' own tools take it.
pub fn addresses(list: &List) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|item| item.split(',')).map(str::trim)
}

impl Hosts {
    /// The further hosts share the login, the path and the TLS settings of `main`. Its port is their default.
    pub fn new(main: Endpoint, further: &List, common: &Common) -> Result<Self, Invalid> {
        if addresses(further).count() > MAX_HOSTS {
            return Err(Invalid::new("hosts", format!("takes at most {MAX_HOSTS}")));
        }
        let sibling = |address| main.at(address).ok_or_else(|| Invalid::new("hosts", "each must be HOST:PORT"));
        let mut endpoints = addresses(further).map(sibling).collect::<Result<Vec<_>, _>>()?;
        endpoints.insert(0, main);
        let timeout = common.timeout() / (endpoints.len() as u32 + 2);
        Ok(Self { endpoints, first: AtomicUsize::new(0), timeout })
    }

    pub fn main(&self) -> &Endpoint {
        &self.endpoints[0]
    }

    pub fn are_several(&self) -> bool {
        self.endpoints.len() > 1
    }

    /// Each server, with the setting that names it.
    pub fn named(&self) -> Vec<(&'static str, &Endpoint)> {
        std::iter::once("url").chain(std::iter::repeat("hosts")).zip(&self.endpoints).collect()
    }

    /// For a server that accepts connections and cannot serve them. The next connection tries another first.
    pub fn move_on(&self) {
        self.first.fetch_add(1, Relaxed);
    }

    /// Begins with the server that worked last. The error says what is wrong with each server.
    pub async fn connect<'a, T, Opening>(&'a self, open: impl Fn(&'a Endpoint) -> Opening) -> Result<T, String>
    where
        Opening: Future<Output = Result<T, String>>,
    {
        if !self.are_several() {
            return open(self.main()).await;
        }
        let count = self.endpoints.len();
        let first = self.first.load(Relaxed) % count;
        let mut troubles = Vec::new();
        for index in (first..count).chain(0..first) {
            let endpoint = &self.endpoints[index];
            let trouble = match tokio::time::timeout(self.timeout, open(endpoint)).await {
                Ok(Ok(connection)) => {
                    self.first.store(index, Relaxed);
                    return Ok(connection);
                }
                Ok(Err(trouble)) => trouble,
                Err(_) => format!("no answer within {:.1} s", self.timeout.as_secs_f64()),
            };
            let place = endpoint.authority();
            troubles.push(if trouble.contains(&place) { trouble } else { format!("{place}: {trouble}") });
        }
        Err(troubles.join("; "))
    }
}
