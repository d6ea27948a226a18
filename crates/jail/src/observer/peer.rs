//! The address that a program gives to `connect`.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Peer {
    Network(SocketAddr),
    Unix(PathBuf),
}

impl Peer {
    /// `None` for a `sockaddr` that is cut short, abstract, or of another family.
    pub(crate) fn parse(address: &[u8]) -> Option<Self> {
        let (family, rest) = address.split_first_chunk()?;
        let port = || rest.first_chunk().copied().map(u16::from_be_bytes);
        match u16::from_ne_bytes(*family).into() {
            libc::AF_INET => Some(Self::Network((*rest.get(2..)?.first_chunk::<4>()?, port()?).into())),
            libc::AF_INET6 => Some(Self::Network((*rest.get(6..)?.first_chunk::<16>()?, port()?).into())),
            libc::AF_UNIX => {
                let name = rest.split(|&byte| byte == 0).next().filter(|name| !name.is_empty())?;
                Some(Self::Unix(OsStr::from_bytes(name).into()))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::IpAddr;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn family(family: i32) -> [u8; 2] {
        (family as u16).to_ne_bytes()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_network_address_is_read_whole_or_not_at_all(ip: IpAddr, port: u16, flow: [u8; 4], padding: Vec<u8>) {
            let bytes = match ip {
                IpAddr::V4(ip) => [&family(libc::AF_INET)[..], &port.to_be_bytes(), &ip.octets()].concat(),
                IpAddr::V6(ip) => [&family(libc::AF_INET6)[..], &port.to_be_bytes(), &flow, &ip.octets()].concat(),
            };
            prop_assert_eq!(Peer::parse(&[&bytes[..], &padding].concat()), Some(Peer::Network((ip, port).into())));
            for length in 0..bytes.len() {
                prop_assert_eq!(Peer::parse(&bytes[..length]), None);
            }
        }

        #[test]
        fn a_sockets_name_ends_at_a_zero_or_with_the_bytes(name in prop::collection::vec(1..=u8::MAX, 0..108), rest: Vec<u8>) {
            let expected = (!name.is_empty()).then(|| Peer::Unix(OsStr::from_bytes(&name).into()));
            let bytes = [&family(libc::AF_UNIX)[..], &name].concat();
            prop_assert_eq!(&Peer::parse(&bytes), &expected);
            prop_assert_eq!(Peer::parse(&[&bytes[..], &[0], &rest].concat()), expected);
        }
    }
}
