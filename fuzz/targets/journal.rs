#![no_main]

use coldframe_history::journal::Journal;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    if let Ok(entries) = Journal::read_file::<serde_json::Value>(file.path()) {
        assert!(entries.len() <= bytes.split(|&byte| byte == b'\n').count());
    }
});
