#![no_main]

libfuzzer_sys::fuzz_target!(|input: (&str, &str)| coldframe_witness::fuzz::test_settings(input.0, input.1));
