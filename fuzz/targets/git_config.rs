#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for setting in coldframe_hostfs::git::config::parse(bytes).unwrap_or_default() {
        assert!(setting.header.end <= setting.span.start && setting.span.end <= bytes.len(), "{setting:?}");
    }
});
