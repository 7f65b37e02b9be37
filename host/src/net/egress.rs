//! The egress guard: keeps a tenant's targets away from the host's own networks.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    sync::Arc,
};

use ipnet::IpNet;
use tokio::sync::Semaphore;

use super::{DialError, Endpoint};

/// Where a tenant's connections may go.
#[derive(Clone, Debug, PartialEq)]
pub enum Egress {
    Anywhere,
    /// Public addresses, with these exceptions.
    Public(Networks, Arc<DialLimits>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Networks {
    pub allowed: Arc<[IpNet]>,
    /// These stay out of reach even if they are allowed.
    pub denied: Arc<[IpNet]>,
}

impl Networks {
    fn denies(&self, address: IpAddr) -> bool {
        let inner = if let IpAddr::V6(v6) = address { embedded_v4(v6).map(IpAddr::V4) } else { None };
        std::iter::once(address)
            .chain(inner)
            .any(|address| self.denied.iter().any(|network| network.contains(&address)))
    }
}

/// Allows these networks.
impl FromIterator<IpNet> for Networks {
    fn from_iter<I: IntoIterator<Item = IpNet>>(allowed: I) -> Self {
        Self { allowed: allowed.into_iter().collect(), ..Self::default() }
    }
}

/// A tenant's turns at work that holds a thread for as long as a server of its choice likes.
#[derive(Debug)]
pub struct DialLimits {
    /// The system's resolver cannot be cancelled.
    lookups: Arc<Semaphore>,
    /// The server says how many rounds of hashing a login takes.
    logins: Semaphore,
}

impl Default for DialLimits {
    fn default() -> Self {
        Self { lookups: Arc::new(Semaphore::new(4)), logins: Semaphore::new(1) }
    }
}

impl PartialEq for DialLimits {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Egress {
    /// The endpoint's addresses that pass the guard. Connecting to these, not to the name, leaves a DNS answer no
    /// room to change.
    pub async fn resolve(&self, endpoint: &Endpoint) -> Result<Vec<SocketAddr>, DialError> {
        let found = self.look_up(endpoint.host.clone(), endpoint.port).await;
        let found = found.map_err(|error| DialError::Resolve(endpoint.host.clone(), error))?;
        let allowed: Vec<_> = found.iter().copied().filter(|address| self.refusal(address.ip()).is_none()).collect();
        match found.iter().find_map(|address| self.refusal(address.ip())) {
            Some(DENIED) if allowed.is_empty() => Err(DialError::Denied(endpoint.host.clone())),
            Some(class) if allowed.is_empty() => Err(DialError::Refused { host: endpoint.host.clone(), class }),
            _ => Ok(allowed),
        }
    }

    /// Runs a login that may compute for long, without holding up the async threads.
    pub async fn log_in<T>(&self, login: impl Future<Output = T>) -> T {
        let Self::Public(_, limits) = self else { return login.await };
        let _permit = limits.logins.acquire().await;
        let mut login = std::pin::pin!(login);
        std::future::poll_fn(|cx| tokio::task::block_in_place(|| login.as_mut().poll(cx))).await
    }

    async fn look_up(&self, host: String, port: u16) -> std::io::Result<Vec<SocketAddr>> {
        if let Ok(address) = host.parse() {
            return Ok(vec![SocketAddr::new(address, port)]);
        }
        let permit = match self {
            Self::Public(_, limits) => Arc::clone(&limits.lookups).acquire_owned().await.ok(),
            Self::Anywhere => None,
        };
        let look_up = move || {
            let _permit = permit;
            (host, port).to_socket_addrs().map(Iterator::collect)
        };
        tokio::task::spawn_blocking(look_up).await?
    }

    fn refusal(&self, address: IpAddr) -> Option<&'static str> {
        let address = address.to_canonical();
        match self {
            Self::Public(networks, _) if networks.denies(address) => Some(DENIED),
            Self::Public(networks, _) if !networks.allowed.iter().any(|network| network.contains(&address)) => {
                classify(address)
            }
            _ => None,
        }
    }
}

/// What kind of address this is, unless it is a public one.
fn classify(address: IpAddr) -> Option<&'static str> {
    match address {
        IpAddr::V4(v4) => classify_v4(v4),
        IpAddr::V6(v6) => classify_v6(v6),
    }
}

const LOOPBACK: &str = "a loopback address";
const PRIVATE: &str = "a private address";
const LINK_LOCAL: &str = "a link-local or metadata address";
const MULTICAST: &str = "a multicast address";
const RESERVED: &str = "a reserved address";
const DENIED: &str = "a denied address";

fn classify_v4(address: Ipv4Addr) -> Option<&'static str> {
    match address.octets() {
        [127, ..] => Some(LOOPBACK),
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Some(PRIVATE),
        // The second is Azure's platform address, which looks public.
        [169, 254, ..] | [168, 63, 129, 16] => Some(LINK_LOCAL),
        [224..=239, ..] => Some(MULTICAST),
        [0 | 240..=255, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => Some(RESERVED),
        _ if address.is_documentation() => Some(RESERVED),
        _ => None,
    }
}

fn classify_v6(address: Ipv6Addr) -> Option<&'static str> {
    if let Some(inner) = embedded_v4(address) {
        return classify_v4(inner);
    }
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => Some(LOOPBACK),
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Some(PRIVATE),
        [0xfe80..=0xfebf, ..] => Some(LINK_LOCAL),
        [0xff00..=0xffff, ..] => Some(MULTICAST),
        [0x2001, 0..=0x1ff | 0xdb8, ..] => Some(RESERVED),
        [0x2000..=0x3ffe, ..] => None,
        _ => Some(RESERVED),
    }
}

/// NAT64 and 6to4 lead to the IPv4 address inside them.
fn embedded_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(allowed: &[&str], address: &str) -> Option<&'static str> {
        Egress::Public(allowed.iter().map(|network| network.parse().unwrap()).collect(), Arc::default())
            .refusal(address.parse().unwrap())
    }

    #[test]
    fn only_public_addresses_pass() {
        for (class, addresses) in [
            (Some(LOOPBACK), &["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1"][..]),
            (
                Some(PRIVATE),
                &["10.0.0.1", "172.31.0.1", "192.168.1.1", "100.100.100.200", "fd00:ec2::254", "2002:a00:1::"],
            ),
            (Some(LINK_LOCAL), &["169.254.169.254", "168.63.129.16", "fe80::1"]),
            (Some(MULTICAST), &["224.0.0.1", "ff02::1"]),
            (Some(RESERVED), &["0.0.0.0", "255.255.255.255", "192.0.2.1", "::", "::7f00:1", "2001::1"]),
            (None, &["93.184.216.34", "172.32.0.1", "2606:2800::1", "64:ff9b::5db8:d822"]),
        ] {
            for address in addresses {
                assert_eq!(refusal(&[], address), class, "{address}");
            }
        }
    }

    #[test]
    fn the_operator_can_open_a_network() {
        assert_eq!(refusal(&["127.0.0.0/8"], "::ffff:127.0.0.1"), None);
        assert_eq!(refusal(&["127.0.0.0/8"], "10.0.0.1"), Some(PRIVATE));
        assert_eq!(Egress::Anywhere.refusal("10.0.0.1".parse().unwrap()), None);
    }

    #[test]
    fn a_denied_network_is_refused_in_every_spelling_even_if_it_is_allowed() {
        let networks = |all: &[&str]| all.iter().map(|network| network.parse().unwrap()).collect();
        let networks =
            Networks { allowed: networks(&["10.0.0.0/8"]), denied: networks(&["10.1.0.0/16", "93.184.0.0/16"]) };
        let egress = Egress::Public(networks, Arc::default());
        let refusal = |address: &str| egress.refusal(address.parse().unwrap());
        for denied in ["10.1.2.3", "93.184.1.1", "::ffff:93.184.1.1", "64:ff9b::5db8:101", "2002:5db8:101::1"] {
            assert_eq!(refusal(denied), Some(DENIED), "{denied}");
        }
        assert_eq!([refusal("10.2.0.1"), refusal("93.185.0.1")], [None, None]);
    }
}
