#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| coldframe_jail::fuzz::connect_address(input));
