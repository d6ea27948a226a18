//! What the fuzz targets check of the private parsers here.

use futures_util::FutureExt;

use super::{coding, format, frames, scrub, swap};

pub fn websocket(wire: &[u8]) {
    let carried = |wire: &[u8]| {
        let mut sent = Vec::new();
        let _ = frames::carry(wire, &mut sent, Ok).now_or_never().unwrap();
        sent
    };
    let sent = carried(wire);
    assert_eq!(carried(&sent), sent);
}

pub fn compressed_body(packed: &[u8]) {
    for coding in [coding::Coding::Gzip, coding::Coding::Deflate, coding::Coding::Zstd] {
        let _ = coding.unpack(packed, |_| Ok(()));
    }
}

pub fn stand_ins(value: &str, text: &str, chunk: usize) {
    let swaps = [swap::Swap { stand_in: "STAND-IN".into(), value: value.into() }];
    if !text.contains("STAND-IN") {
        assert_eq!(swap::in_url(&swaps, text), text);
        assert_eq!(swap::in_body(&swaps, format::Format::Form, text.as_bytes()), text.as_bytes());
    }
    swap::in_header(&swaps, text.as_bytes());

    let mut scrubber = scrub::Scrubber::new(&swaps);
    let chunks = text.as_bytes().chunks(chunk).map(Some).chain([None]);
    let streamed: Vec<u8> = chunks.flat_map(|chunk| scrubber.push(chunk)).collect();
    assert_eq!(streamed, scrubber.all(text.as_bytes()));
}
