//! One pass over some bytes for every kind of secret.

use std::cmp::Reverse;

use super::anchors::Anchors;
use super::formats::{self, Format};
use super::needle::{self, ANCHOR_REACH, Needle};
use super::{Found, Input, Known, PLACEHOLDER_PREFIX, Verdict};

/// Each token in a run with no separator takes another pass to find.
const MAX_GLUED_TOKENS: usize = 8;

pub(super) struct Scanner {
    search: Anchors,
    /// What each of the search's patterns stands for.
    anchors: Vec<Anchor>,
    needles: Vec<(String, Needle)>,
    /// The most input that the search needs before it reports a candidate.
    reach: usize,
}

enum Anchor {
    Needle { index: usize, offset: usize },
    Prefix(&'static Format, &'static str),
}

pub(super) struct Hit<'a> {
    pub(super) found: Found<'a>,
    /// Where the text that identifies the secret starts, which may be before the secret.
    pub(super) context: usize,
    /// Breaks ties between names: known values first, then formats in their table's order.
    rank: usize,
}

pub(super) struct Scan<'a> {
    pub(super) hits: Vec<Hit<'a>>,
    /// Where the first possible secret that needs more input starts; else the end.
    pub(super) undecided: usize,
}

impl Scanner {
    pub(super) fn new(known: &[Known]) -> Self {
        // Matching inside a placeholder would redact it again on every pass.
        let names = || known.iter().map(|known| &*known.name).chain(formats::FORMATS.iter().map(|f| f.name));
        let in_placeholder =
            |value: &str| PLACEHOLDER_PREFIX.contains(value) || names().any(|name| name.contains(value));
        let needles: Vec<_> = known
            .iter()
            .filter(|known| !in_placeholder(&known.value))
            .flat_map(|known| needle::spellings(&known.value).into_iter().map(|n| (known.name.clone(), n)))
            .collect();
        let of_needles = needles.iter().enumerate().flat_map(|(index, (_, needle))| {
            let anchors = needle.anchors().into_iter();
            anchors.map(move |part| (Anchor::Needle { index, offset: part.start }, &needle.bytes()[part]))
        });
        let of_formats =
            formats::prefixes().map(|(format, prefix)| (Anchor::Prefix(format, prefix), prefix.as_bytes()));
        let (anchors, patterns): (Vec<_>, Vec<_>) = of_needles.chain(of_formats).unzip();
        let search = Anchors::new(patterns);
        let reach = formats::prefixes().map(|(_, prefix)| prefix.len()).fold(ANCHOR_REACH, usize::max);
        Self { search, anchors, needles, reach }
    }

    /// Scans `bytes[from..]`. The bytes before `from` only tell whether a word starts there.
    pub(super) fn scan(&self, bytes: &[u8], from: usize, complete: bool) -> Scan<'_> {
        let input = Input { bytes, complete };
        let mut scan = Scan { hits: Vec::new(), undecided: self.unfinished_anchor(input, from) };
        self.collect(input, from, 0, &mut scan);
        merge(&mut scan.hits);
        let mut settled = 0;
        for _ in 0..MAX_GLUED_TOKENS {
            if scan.hits.len() <= settled {
                break;
            }
            settled = scan.hits.len();
            self.collect_glued(input, from, &mut scan);
        }
        scan
    }

    /// Adds the secrets in `input`, which lies at `base` in the bytes being scanned.
    fn collect<'a>(&'a self, input: Input<'_>, from: usize, base: usize, scan: &mut Scan<'a>) {
        self.search.each(input.bytes, from, |rank, at| {
            let (context, name, verdict) = match self.anchors[rank] {
                Anchor::Prefix(format, prefix) => {
                    let Some(start) = format.start(at).filter(|&start| start >= from) else { return };
                    (start, format.name, format.confirm(prefix, input, start))
                }
                Anchor::Needle { index, offset } => {
                    let (name, needle) = &self.needles[index];
                    let start = needle.start(input.bytes, offset, at);
                    let Some(start) = start.filter(|&start| start >= from) else { return };
                    (start, name.as_str(), needle.matches(input, start))
                }
            };
            match verdict {
                Verdict::Secret(range) => {
                    let found = Found { range: base + range.start..base + range.end, name };
                    scan.hits.push(Hit { found, context: base + context, rank });
                }
                Verdict::Undecided => scan.undecided = scan.undecided.min(base + context),
                Verdict::Ordinary => {}
            }
        });
    }

    /// A token that touches another secret becomes a word of its own once that one is replaced. Finding
    /// it now keeps redaction idempotent.
    fn collect_glued<'a>(&'a self, input: Input<'_>, from: usize, scan: &mut Scan<'a>) {
        let in_word = |index: usize| input.bytes.get(index).is_some_and(|&byte| super::shape::is_word(byte));
        let glued = |edge: usize| edge > 0 && in_word(edge - 1) && in_word(edge);
        let ranges: Vec<_> = scan.hits.iter().map(|hit| hit.found.range.clone()).collect();
        let mut start = None;
        for next in ranges.iter().map(Some).chain([None]) {
            let end = next.map_or(input.bytes.len(), |range| range.start);
            if start.is_some_and(glued) || glued(end) {
                let base = start.unwrap_or(0);
                let gap =
                    Input { bytes: &input.bytes[base..end], complete: input.complete || next.is_some() };
                self.collect(gap, from.saturating_sub(base), base, scan);
            }
            start = next.map(|range| range.end);
        }
        merge(&mut scan.hits);
    }

    /// Where the input ends in the beginning of something that the search has yet to report.
    fn unfinished_anchor(&self, input: Input<'_>, from: usize) -> usize {
        let len = input.bytes.len();
        if input.complete {
            return len;
        }
        let may_start = |&at: &usize| {
            let rest = &input.bytes[at..];
            let begins = |needle: &Needle| {
                needle.bytes()[0] == rest[0] && needle.matches(input, at) == Verdict::Undecided
            };
            formats::begins_prefix(rest) || self.needles.iter().any(|(_, needle)| begins(needle))
        };
        let unmarked = len - formats::unmarked_len(&input.bytes[from..]);
        (len.saturating_sub(self.reach).max(from)..unmarked).find(may_start).unwrap_or(unmarked)
    }
}

/// Sorts hits and joins those that overlap, so that no part of either is left showing.
fn merge(hits: &mut Vec<Hit<'_>>) {
    hits.sort_by_key(|hit| (hit.found.range.start, Reverse(hit.found.range.end), hit.rank));
    hits.dedup_by(|later, earlier| {
        let overlaps = later.found.range.start < earlier.found.range.end;
        if overlaps {
            earlier.found.range.end = earlier.found.range.end.max(later.found.range.end);
            earlier.context = earlier.context.min(later.context);
        }
        overlaps
    });
}
