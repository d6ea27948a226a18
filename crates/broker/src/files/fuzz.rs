//! What the fuzz targets check of the private parsers here.

use coldframe_floor::redact::{Known, Redactor};

pub fn document(bytes: &[u8]) {
    let redactor = Redactor::new([Known { name: "KNOWN".into(), value: "known-value".into() }]);
    let document = super::document::Document::new(bytes, &redactor);
    assert_eq!(document.with_text(&document.text()).unwrap(), bytes);
}
