//! What the fuzz targets check of the private parsers here.

use coldframe_floor::redact::{Known, Redactor};

use super::redact;

pub fn model_request(body: &[u8]) {
    let redactor = Redactor::new([Known { name: "KNOWN".into(), value: "known-value".into() }]);
    let Ok(redacted) = redact::json(&redactor, body.to_vec().into()) else { return };
    assert_eq!(redact::json(&redactor, redacted.clone()).unwrap(), redacted);
}
