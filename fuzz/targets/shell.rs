#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| coldframe_agents::hook::fuzz::shell(input));
