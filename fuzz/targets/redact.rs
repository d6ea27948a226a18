#![no_main]

use std::sync::LazyLock;

use coldframe_floor::redact::{Known, Redactor};

static REDACTOR: LazyLock<Redactor> =
    LazyLock::new(|| Redactor::new([Known { name: "KNOWN".into(), value: "known-value".into() }]));

fn in_chunks(bytes: &[u8], size: usize) -> Vec<u8> {
    let (mut stream, mut out) = (REDACTOR.stream(), Vec::new());
    bytes.chunks(size).for_each(|chunk| stream.push(chunk, &mut out));
    stream.finish(&mut out);
    out
}

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (size, bytes) = (usize::from(input.0) + 1, input.1);
    assert_eq!(in_chunks(bytes, size), in_chunks(bytes, usize::MAX));

    let mut screen = REDACTOR.screen();
    let passed = bytes.chunks(size).all(|chunk| screen.push(chunk).is_ok()) && screen.finish().is_ok();
    assert_eq!(passed, REDACTOR.find(bytes).is_empty());
});
