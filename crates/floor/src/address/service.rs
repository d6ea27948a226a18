//! Services, which bring one outside endpoint in, and published ports, which let one be reached.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU16;
use std::str::FromStr;

use super::{AddressError, HostName, classify};

/// One name and port inside the jail, tied to one endpoint outside it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Service {
    pub name: HostName,
    pub port: u16,
    pub endpoint: Endpoint,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Endpoint {
    pub host: EndpointHost,
    pub port: u16,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EndpointHost {
    Name(HostName),
    Address(IpAddr),
}

impl Service {
    /// Whether this is the service at `host`, in any letter case, and `port`.
    pub fn matches(&self, host: &str, port: u16) -> bool {
        self.port == port && host.parse::<HostName>().is_ok_and(|name| name == self.name)
    }
}

impl FromStr for Service {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let (inside, outside) = text.split_once('=').unwrap_or((text, text));
        let Endpoint { host, port } = inside.parse()?;
        let endpoint: Endpoint = outside.parse()?;
        if matches!(endpoint.host, EndpointHost::Address(address) if !classify(address).can_serve()) {
            let problem =
                "is a link-local, metadata, multicast or reserved address, which no service can have";
            return Err(AddressError::new(outside, problem));
        }
        let name = match host {
            EndpointHost::Name(name) => name,
            EndpointHost::Address(address) if address.is_loopback() => "localhost".parse()?,
            EndpointHost::Address(_) => {
                return Err(AddressError::new(text, "needs a name to go by inside: NAME:PORT=ADDR:PORT"));
            }
        };
        Ok(Self { name, port, endpoint })
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inside = Endpoint { host: EndpointHost::Name(self.name.clone()), port: self.port };
        if inside == self.endpoint { inside.fmt(f) } else { write!(f, "{inside}={}", self.endpoint) }
    }
}

impl FromStr for Endpoint {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let (host, port) = text
            .rsplit_once(':')
            .filter(|_| !text.contains('/'))
            .ok_or_else(|| AddressError::new(text, "is not NAME:PORT, as in db.internal:5432"))?;
        let port = parse_port(port)?;
        let host = match text.parse::<SocketAddr>() {
            Ok(address) => EndpointHost::Address(address.ip()),
            Err(_) => EndpointHost::Name(host.parse()?),
        };
        Ok(Self { host, port })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            EndpointHost::Name(name) => write!(f, "{name}:{}", self.port),
            EndpointHost::Address(address) => SocketAddr::new(*address, self.port).fmt(f),
        }
    }
}

/// A port of the jail's loopback that the host's loopback leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Publish {
    pub host_port: u16,
    pub jail_port: u16,
}

impl FromStr for Publish {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let (host, jail) = text.split_once(':').unwrap_or((text, text));
        Ok(Self { host_port: parse_port(host)?, jail_port: parse_port(jail)? })
    }
}

impl fmt::Display for Publish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host_port, jail_port } = self;
        if host_port == jail_port { jail_port.fmt(f) } else { write!(f, "{host_port}:{jail_port}") }
    }
}

fn parse_port(text: &str) -> Result<u16, AddressError> {
    text.parse().map(NonZeroU16::get).map_err(|_| AddressError::new(text, "is not one port from 1 to 65535"))
}
