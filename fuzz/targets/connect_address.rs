#![no_main]

#[path = "../../crates/jail/src/observer/peer.rs"]
mod peer;

use peer::Peer;

libfuzzer_sys::fuzz_target!(|address: &[u8]| {
    if let Some(peer) = Peer::parse(address) {
        assert_eq!(Peer::parse(&[address, b"\0padding"].concat()), Some(peer));
    }
});
