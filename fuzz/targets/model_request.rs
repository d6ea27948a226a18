#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| coldframe_egress::gateway::fuzz::model_request(bytes));
