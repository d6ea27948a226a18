//! A known value in each of the spellings that ordinary tools give it.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::{Input, Verdict};

/// The search looks for at most this much of a needle.
const ANCHOR_LEN: usize = 8;
/// The longest line break, `\r\n` escaped.
const MAX_BREAK: usize = 4;
/// How far into a needle's text its last anchor can end.
pub(super) const ANCHOR_REACH: usize = 2 * ANCHOR_LEN + 2 * MAX_BREAK;
/// The punctuation that each common percent-encoder leaves alone.
const URL_SAFE: &[&[u8]] = &[b"", b"-_.", b"-_.~", b"-_.~/", b"-_.*", b"-_.~!*'()"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Needle {
    bytes: Vec<u8>,
    /// Encoders wrap their output, so a line break may fall anywhere.
    wraps: bool,
}

pub(super) fn spellings(value: &str) -> Vec<Needle> {
    let bytes = value.as_bytes();
    let json = serde_json::Value::from(value).to_string();
    let json = &json[1..json.len() - 1];
    let mut exact = vec![value.to_owned(), json.to_owned(), json.replace('/', "\\/")];
    exact.extend(percent_encodings(bytes));
    // `grep` shows the lines of a multi-line key one at a time.
    exact.extend(value.lines().map(str::trim).filter(|line| is_key_line(line)).map(str::to_owned));

    let spaced = bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ");
    let mut wrapping = vec![hex::encode(bytes), hex::encode_upper(bytes), spaced];
    wrapping.extend(base64_encodings(bytes));

    let needle = |wraps| move |text: String| Needle { bytes: text.into_bytes(), wraps };
    let mut all: Vec<_> =
        exact.into_iter().map(needle(false)).chain(wrapping.into_iter().map(needle(true))).collect();
    all.sort();
    all.dedup();
    all
}

fn is_key_line(line: &str) -> bool {
    line.len() >= 40 && line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}

fn percent_encodings(bytes: &[u8]) -> Vec<String> {
    let mut all = Vec::new();
    for escape in [|byte: u8| format!("%{byte:02X}"), |byte: u8| format!("%{byte:02x}")] {
        all.push(bytes.iter().copied().map(escape).collect());
        for safe in URL_SAFE {
            let mut text = String::new();
            for &byte in bytes {
                if byte.is_ascii_alphanumeric() || safe.contains(&byte) {
                    text.push(byte.into());
                } else {
                    text.push_str(&escape(byte));
                }
            }
            all.extend([text.replace("%20", "+"), text]);
        }
    }
    all
}

/// For each of the three alignments, the characters that depend on the value alone.
fn base64_encodings(bytes: &[u8]) -> impl Iterator<Item = String> {
    (0..3_usize).flat_map(move |shift| {
        let shifted = [&[0; 2][..shift], bytes].concat();
        let own = (shift * 8).div_ceil(6)..shifted.len() * 8 / 6;
        [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|engine| engine.encode(&shifted)[own.clone()].to_owned())
    })
}

impl Needle {
    /// The parts to look for. A wrapping needle has two, since a line break can spoil one.
    pub(super) fn anchors(&self) -> Vec<Range<usize>> {
        let len = self.bytes.len().min(2 * ANCHOR_LEN);
        let halves = [0..len / 2, len / 2..len];
        if self.wraps { halves.into() } else { std::iter::once(0..len).collect() }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Where the needle would start, given that its byte `offset` lies at `at`.
    pub(super) fn start(&self, bytes: &[u8], offset: usize, mut at: usize) -> Option<usize> {
        for expected in self.bytes[..offset].iter().rev() {
            at -= line_break(|text| bytes[..at].ends_with(text));
            at = at.checked_sub(1).filter(|&at| bytes[at] == *expected)?;
        }
        Some(at)
    }

    pub(super) fn matches(&self, input: Input<'_>, start: usize) -> Verdict {
        let mut at = start;
        for expected in &self.bytes {
            if self.wraps && at > start && input.bytes.get(at) != Some(expected) {
                let rest = &input.bytes[at..];
                if !input.complete && BREAKS.iter().any(|text| text.starts_with(rest)) {
                    return Verdict::Undecided;
                }
                at += line_break(|text| rest.starts_with(text));
            }
            if input.awaits(at) {
                return Verdict::Undecided;
            }
            if input.bytes.get(at) != Some(expected) {
                return Verdict::Ordinary;
            }
            at += 1;
        }
        Verdict::Secret(start..at)
    }
}

/// Line breaks as printed, and as they read inside a JSON string.
const BREAKS: [&[u8]; 4] = [b"\r\n", b"\n", b"\\r\\n", b"\\n"];

fn line_break(is_here: impl Fn(&[u8]) -> bool) -> usize {
    BREAKS.into_iter().find(|text| is_here(text)).map_or(0, <[u8]>::len)
}
