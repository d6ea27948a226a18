//! What the fuzz targets check of the private parsers here.

pub use super::screen::fuzz::*;
use super::{dns, sniff};

pub fn dns(packet: &[u8]) {
    if let Some(reply) = dns::reply(packet, |_| Some([127, 77, 0, 1].into())) {
        assert_eq!(reply[..2], packet[..2]);
        hickory_proto::op::Message::from_vec(&reply).unwrap();
    }
}

pub fn sniff(bytes: &[u8]) {
    for early in (0..bytes.len().min(32)).filter_map(|length| sniff::protocol_of(&bytes[..length])) {
        assert_eq!(Some(early), sniff::protocol_of(bytes));
    }
}
