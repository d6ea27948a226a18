//! Puts stand-ins back where a host repeats a real value. All other bytes pass unchanged.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use memchr::memmem::Finder;

use super::swap::Swap;

/// Anything shorter would turn up in downloads by chance.
const MIN_LENGTH: usize = 6;

#[derive(Clone)]
pub(super) struct Scrubber {
    /// Each spelling of a real value, with its stand-in.
    spellings: Vec<(Finder<'static>, String)>,
    held: Vec<u8>,
}

impl Scrubber {
    pub(super) fn new(swaps: &[Swap]) -> Self {
        let finders = swaps.iter().filter(|swap| swap.value.len() >= MIN_LENGTH).flat_map(|swap| {
            spellings(swap).into_iter().map(|text| (Finder::new(&text).into_owned(), swap.stand_in.clone()))
        });
        Self { spellings: finders.collect(), held: Vec::new() }
    }

    pub(super) fn all(&self, bytes: &[u8]) -> Vec<u8> {
        self.replace(bytes, bytes.len()).0
    }

    /// What `chunk` settles, or for `None` the rest. Only the possible start of a value is held back.
    pub(super) fn push(&mut self, chunk: Option<&[u8]>) -> Vec<u8> {
        self.held.extend(chunk.unwrap_or_default());
        let limit = if chunk.is_some() { self.first_unfinished() } else { self.held.len() };
        let (out, used) = self.replace(&self.held, limit);
        self.held.drain(..used);
        out
    }

    fn first_unfinished(&self) -> usize {
        let end = self.held.len();
        let starts = self.spellings.iter().filter_map(|(finder, _)| {
            let needle = finder.needle();
            (end.saturating_sub(needle.len() - 1)..end).find(|&at| needle.starts_with(&self.held[at..]))
        });
        starts.min().unwrap_or(end)
    }

    /// Replaces the values that start before `limit`. Returns the output, and how much input it stands for.
    fn replace(&self, bytes: &[u8], limit: usize) -> (Vec<u8>, usize) {
        let mut hits = Vec::new();
        for (finder, stand_in) in &self.spellings {
            let mut from = 0;
            while let Some(start) = finder.find(&bytes[from..]).map(|at| from + at).filter(|&at| at < limit) {
                hits.push((start, start + finder.needle().len(), stand_in));
                from = start + 1;
            }
        }
        hits.sort_by_key(|&(start, end, _)| (start, std::cmp::Reverse(end)));
        let (mut out, mut at) = (Vec::with_capacity(bytes.len()), 0);
        for (start, end, stand_in) in hits {
            if start >= at {
                out.extend_from_slice(&bytes[at..start]);
                out.extend_from_slice(stand_in.as_bytes());
                at = end;
            }
        }
        let used = limit.max(at);
        out.extend_from_slice(&bytes[at..used]);
        (out, used)
    }
}

fn spellings(swap: &Swap) -> Vec<String> {
    let (value, json) = (&swap.value, swap.as_json());
    let json = &json[1..json.len() - 1];
    let mut all = vec![
        value.clone(),
        swap.percent_encoded(),
        json.into(),
        json.replace('/', "\\/"),
        hex::encode(value),
    ];
    // In base64 a value has three spellings, by its offset. The characters that it shares with its
    // neighbours are left out.
    for (offset, engine) in (0..3).flat_map(|offset| [(offset, STANDARD_NO_PAD), (offset, URL_SAFE_NO_PAD)]) {
        let encoded = engine.encode([&[0; 2][..offset], value.as_bytes()].concat());
        all.push(encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6].into());
    }
    all.sort();
    all.dedup();
    all
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;
    use proptest::prelude::*;

    use super::*;
    use crate::relay::seeded;

    fn scrubber(value: &str) -> Scrubber {
        Scrubber::new(&[Swap { stand_in: "#".into(), value: value.into() }])
    }

    #[test]
    fn an_echo_is_caught_in_each_spelling() {
        let value = "real/\"value\"+1";
        let scrubber = scrubber(value);
        assert_eq!(scrubber.all(br#"real/"value"+1 real%2F%22value%22%2B1 real\/\"value\"+1"#), b"# # #");
        for user in ["a:", "ab:", "abc:"] {
            let scrubbed = scrubber.all(STANDARD.encode(format!("{user}{value}")).as_bytes());
            assert!(scrubbed.contains(&b'#') && scrubbed.len() < 12, "{scrubbed:?}");
        }
    }

    #[test]
    fn a_streamed_event_is_not_held_back() {
        assert_eq!(scrubber("real-value").push(Some(b"data: one\n\n")), b"data: one\n\n");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn chunking_changes_nothing(text in "(abaaba|a|b|c){0,20}", size in 1..9usize) {
            let mut scrubber = scrubber("abaaba");
            let chunks = text.as_bytes().chunks(size).map(Some).chain([None]);
            let streamed: Vec<u8> = chunks.flat_map(|chunk| scrubber.push(chunk)).collect();
            prop_assert_eq!(streamed, text.replace("abaaba", "#").into_bytes());
        }
    }
}
