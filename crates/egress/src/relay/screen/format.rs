//! The kinds of body whose fields the screen knows.

use hyper::header::{self, HeaderMap};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Form,
    Json,
    Other,
}

impl Format {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        let declared = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let kind = declared.and_then(|text| text.split(';').next()).unwrap_or("").trim().to_ascii_lowercase();
        match kind.as_str() {
            "application/x-www-form-urlencoded" => Self::Form,
            _ if kind.ends_with("/json") || kind.ends_with("+json") => Self::Json,
            _ => Self::Other,
        }
    }
}
