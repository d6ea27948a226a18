//! What the fuzz targets check of the private parsers here.

pub fn env_file(bytes: &[u8]) {
    let mut end = 0;
    for span in super::settings::spans(bytes, super::Backticks::Quote, |name| name == "BOUND") {
        assert!(end <= span.range.start && span.range.end <= bytes.len(), "{span:?}");
        end = span.range.end;
    }
}
