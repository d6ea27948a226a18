//! Finds every place where one of many short patterns starts.
//!
//! An automaton must finish each byte before it can begin the next. Here each position is tested by itself,
//! by a hash of its first three bytes, so the processor overlaps the work; few positions get further.

const WINDOW: usize = 3;
const FILTER_BITS: u32 = 16;
/// Positions tested for one check of the bounds.
const BLOCK: usize = 8;

pub(super) struct Anchors {
    filter: Box<[bool; 1 << FILTER_BITS]>,
    /// Each pattern with its number, by first byte.
    patterns: Vec<Vec<(Vec<u8>, usize)>>,
}

/// The filter's slot for the three low bytes of `word`.
fn slot(word: u32) -> usize {
    ((word << 8).wrapping_mul(0x9e37_79b1) >> (32 - FILTER_BITS)) as usize
}

impl Anchors {
    /// No pattern is empty.
    pub(super) fn new<'a>(patterns: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut anchors = Self { filter: Box::new([false; _]), patterns: vec![Vec::new(); 256] };
        for (number, pattern) in patterns.into_iter().enumerate() {
            let known = pattern.len().min(WINDOW);
            let start = pattern[..known].iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
            // Any bytes may follow a pattern that is shorter than the window.
            for rest in 0..1 << (8 * (WINDOW - known)) {
                anchors.filter[slot(start | rest << (8 * known))] = true;
            }
            anchors.patterns[usize::from(pattern[0])].push((pattern.into(), number));
        }
        anchors
    }

    /// Calls `found` with the number and the start of each match from `from` on, overlapping ones too.
    pub(super) fn each(&self, bytes: &[u8], from: usize, mut found: impl FnMut(usize, usize)) {
        let mut at = from;
        while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + WINDOW }>() {
            for offset in 0..BLOCK {
                let word = block[offset..].first_chunk().map_or(0, |word| u32::from_le_bytes(*word));
                if self.filter[slot(word)] {
                    self.try_at(bytes, at + offset, &mut found);
                }
            }
            at += BLOCK;
        }
        (at..bytes.len()).for_each(|start| self.try_at(bytes, start, &mut found));
    }

    /// Kept out of line, so that the loop above stays small enough to unroll.
    #[inline(never)]
    fn try_at(&self, bytes: &[u8], start: usize, found: &mut impl FnMut(usize, usize)) {
        let rest = &bytes[start..];
        for (pattern, number) in &self.patterns[usize::from(rest[0])] {
            // Most differ at once, which a loop sees sooner than a call to `memcmp` does.
            if pattern.len() <= rest.len() && pattern.iter().zip(rest).all(|(wanted, byte)| wanted == byte) {
                found(*number, start);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::Anchors;

    fn text(length: std::ops::Range<usize>) -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop::sample::select(b"ab\0\xff".to_vec()), length)
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

        #[test]
        fn it_finds_what_a_plain_search_does(patterns in prop::collection::vec(text(1..6), 1..5), bytes in text(4..80), from in 0..5_usize) {
            let (mut found, mut expected) = (Vec::new(), Vec::new());
            Anchors::new(patterns.iter().map(Vec::as_slice)).each(&bytes, from, |number, start| found.push((number, start)));
            for start in from..bytes.len() {
                expected.extend((0..patterns.len()).filter(|&number| bytes[start..].starts_with(&patterns[number])).map(|number| (number, start)));
            }
            prop_assert_eq!(found, expected);
        }
    }
}
