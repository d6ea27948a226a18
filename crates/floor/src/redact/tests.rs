//! Redaction as its callers see it.
