#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| coldframe_guard::secrets::fuzz::env_file(bytes));
