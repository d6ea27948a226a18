//! The classes of the IANA special-purpose address registries, and the cloud metadata addresses.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddressClass {
    Public,
    Loopback,
    Private,
    CarrierNat,
    LinkLocal,
    Metadata,
    Multicast,
    Reserved,
}

use AddressClass::{CarrierNat, LinkLocal, Loopback, Metadata, Multicast, Private, Public, Reserved};

impl AddressClass {
    /// Whether an operator may tie a service to such an address.
    pub fn can_serve(self) -> bool {
        matches!(self, Public | Loopback | Private | CarrierNat)
    }
}

impl fmt::Display for AddressClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Public => "public",
            Loopback => "loopback",
            Private => "private",
            CarrierNat => "carrier-grade NAT",
            LinkLocal => "link-local",
            Metadata => "cloud metadata",
            Multicast => "multicast",
            Reserved => "reserved",
        })
    }
}

/// The first matching prefix decides.
const V4: &[([u8; 4], u32, AddressClass)] = &[
    ([169, 254, 169, 254], 32, Metadata),
    ([100, 100, 100, 200], 32, Metadata), // Alibaba
    ([168, 63, 129, 16], 32, Metadata),   // Azure, in public space
    ([192, 0, 0, 192], 32, Metadata),     // Oracle
    ([0, 0, 0, 0], 8, Reserved),
    ([10, 0, 0, 0], 8, Private),
    ([100, 64, 0, 0], 10, CarrierNat),
    ([127, 0, 0, 0], 8, Loopback),
    ([169, 254, 0, 0], 16, LinkLocal),
    ([172, 16, 0, 0], 12, Private),
    ([192, 0, 0, 0], 24, Reserved),
    ([192, 0, 2, 0], 24, Reserved),
    ([192, 88, 99, 0], 24, Reserved),
    ([192, 168, 0, 0], 16, Private),
    ([198, 18, 0, 0], 15, Private), // for benchmarks, and so for VPN clients' internal addresses
    ([198, 51, 100, 0], 24, Reserved),
    ([203, 0, 113, 0], 24, Reserved),
    ([224, 0, 0, 0], 4, Multicast),
    ([240, 0, 0, 0], 4, Reserved),
];

/// The first matching prefix decides; what matches none is unassigned.
const V6: &[([u16; 8], u32, AddressClass)] = &[
    ([0xfd00, 0xec2, 0, 0, 0, 0, 0, 0], 64, Metadata),     // AWS
    ([0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254], 128, Metadata), // Google
    ([0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe], 128, Metadata), // Oracle
    ([0, 0, 0, 0, 0, 0, 0, 1], 128, Loopback),
    ([0xfc00, 0, 0, 0, 0, 0, 0, 0], 7, Private),
    ([0xfe80, 0, 0, 0, 0, 0, 0, 0], 10, LinkLocal),
    ([0xfec0, 0, 0, 0, 0, 0, 0, 0], 10, Private),
    ([0xff00, 0, 0, 0, 0, 0, 0, 0], 8, Multicast),
    ([0x2001, 0, 0, 0, 0, 0, 0, 0], 23, Reserved), // Teredo among others
    ([0x2001, 0xdb8, 0, 0, 0, 0, 0, 0], 32, Reserved),
    ([0x2002, 0, 0, 0, 0, 0, 0, 0], 16, Reserved), // 6to4
    ([0x3fff, 0, 0, 0, 0, 0, 0, 0], 20, Reserved),
    ([0x2000, 0, 0, 0, 0, 0, 0, 0], 3, Public),
];

/// An IPv6 address that stands for an IPv4 one (mapped, or NAT64) has that address's class.
pub fn classify(address: IpAddr) -> AddressClass {
    match address.to_canonical() {
        IpAddr::V4(address) => classify_v4(address),
        IpAddr::V6(address) => classify_v6(address),
    }
}

fn classify_v4(address: Ipv4Addr) -> AddressClass {
    V4.iter()
        .find(|(prefix, bits, _)| (u32::from_be_bytes(*prefix) ^ address.to_bits()).leading_zeros() >= *bits)
        .map_or(Public, |entry| entry.2)
}

fn classify_v6(address: Ipv6Addr) -> AddressClass {
    if let [0x64, 0xff9b, 0, 0, 0, 0, ..] = address.segments() {
        return classify_v4(Ipv4Addr::from_bits(address.to_bits() as u32));
    }
    V6.iter()
        .find(|(prefix, bits, _)| {
            (Ipv6Addr::from(*prefix).to_bits() ^ address.to_bits()).leading_zeros() >= *bits
        })
        .map_or(Reserved, |entry| entry.2)
}
