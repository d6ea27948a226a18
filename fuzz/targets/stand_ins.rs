#![no_main]

libfuzzer_sys::fuzz_target!(|input: (u8, &str, &str)| {
    let (chunk, value, text) = input;
    coldframe_egress::relay::fuzz::stand_ins(value, text, usize::from(chunk) + 1);
});
