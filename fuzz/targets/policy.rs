#![no_main]

use coldframe_floor::policy::{Grant, Layer, Manifest};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Manifest::parse(text);
    let _ = Layer::parse(text);
    for grant in Grant::kinds().filter_map(|kind| Grant::parse(kind, text).ok()) {
        let (kind, value) = grant.words();
        assert_eq!(Grant::parse(kind, &value).unwrap(), grant);
    }
});
