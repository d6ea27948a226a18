//! Changes parts of some bytes, and keeps the rest exactly.

use std::ops::Range;

/// `text` with each range, in order, replaced.
pub fn spliced<B: AsRef<[u8]>>(text: &[u8], parts: impl IntoIterator<Item = (Range<usize>, B)>) -> Vec<u8> {
    let (mut out, mut at) = (Vec::with_capacity(text.len()), 0);
    for (range, replacement) in parts {
        out.extend_from_slice(&text[at..range.start]);
        out.extend_from_slice(replacement.as_ref());
        at = range.end;
    }
    out.extend_from_slice(&text[at..]);
    out
}
