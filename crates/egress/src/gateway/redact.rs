//! Redacts the strings of a JSON body, and leaves every other byte as the client wrote it.

use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use coldframe_floor::redact::Redactor;
use coldframe_floor::spliced::spliced;
use serde::de::{Deserializer, IgnoredAny, Visitor};

/// The provider wrote and signed what these hold, and rejects the whole conversation if it comes back changed.
const SIGNED: [&[u8]; 4] =
    [b"\"thinking\"", b"\"signature\"", b"\"thoughtSignature\"", b"\"encrypted_content\""];

pub(super) fn json(redactor: &Redactor, body: Bytes) -> serde_json::Result<Bytes> {
    if !body.is_empty() {
        serde_json::from_slice::<IgnoredAny>(&body)?;
    }
    let (mut changes, mut previous) = (Vec::new(), 0..0);
    while let Some(literal) = next_string(&body, previous.end) {
        let is_signed = SIGNED.contains(&&body[previous.clone()])
            && body[previous.end..literal.start].trim_ascii() == b":";
        let mut reader = serde_json::Deserializer::from_slice(&body[literal.clone()]);
        if !is_signed && let Some(redacted) = reader.deserialize_bytes(Changed(redactor))? {
            changes.push((literal.clone(), serde_json::to_vec(&redacted)?));
        }
        previous = literal;
    }
    Ok(if changes.is_empty() { body } else { spliced(&body, changes).into() })
}

/// The next string of valid JSON, with its quotes.
fn next_string(json: &[u8], from: usize) -> Option<Range<usize>> {
    let start = from + memchr::memchr(b'"', &json[from..])?;
    let mut at = start + 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', json.get(at..)?)?;
        if json[at] == b'"' {
            return Some(start..at + 1);
        }
        at += 2;
    }
}

/// Reads a string as bytes, because JavaScript clients cut text in the middle of a surrogate pair.
struct Changed<'a>(&'a Redactor);

impl Visitor<'_> for Changed<'_> {
    type Value = Option<String>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        let has_secret = !self.0.find(bytes).is_empty();
        Ok(has_secret.then(|| self.0.text(&String::from_utf8_lossy(bytes)).into_inner()))
    }
}
