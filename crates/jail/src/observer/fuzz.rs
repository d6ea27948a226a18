//! What the fuzz targets check of the private parsers here.

use super::peer::Peer;

pub fn connect_address(address: &[u8]) {
    if let Some(peer) = Peer::parse(address) {
        assert_eq!(Peer::parse(&[address, b"\0padding"].concat()), Some(peer));
    }
}
