//! Tells the matches that a change brought from those that were already there.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use crate::scan::{Hit, Scanned};
use crate::source::Lines;

/// Past this the diff is coarser, and fingerprints alone recognise old code.
const MAX_DIFF_TIME: Duration = Duration::from_secs(10);
const FINGERPRINTED_BYTES: usize = 2000;

/// One version of a file.
pub(crate) struct Version<'a> {
    pub(crate) lines: Lines<'a>,
    pub(crate) scanned: Scanned,
}

impl Version<'_> {
    /// Stays the same when the match is moved, reformatted or commented.
    pub(crate) fn fingerprint(&self, hit: &Hit) -> u64 {
        self.digest(hit, &hit.context)
    }

    fn digest(&self, hit: &Hit, around: &Range<usize>) -> u64 {
        hash((&hit.rule, self.code(&hit.span), self.code(around)))
    }

    /// The code in `range`, less all that a formatter or a comment can change.
    fn code(&self, range: &Range<usize>) -> Vec<u8> {
        let all = &self.scanned.comments;
        let mut comments = all[all.partition_point(|comment| comment.end <= range.start)..].iter().peekable();
        let outside_comments = range.clone().filter(|at| {
            comments.next_if(|comment| comment.end <= *at);
            !comments.peek().is_some_and(|comment| comment.contains(at))
        });
        outside_comments
            .map(|at| self.lines.text.as_bytes()[at])
            .filter(|byte| !byte.is_ascii_whitespace() && !b";,'\"".contains(byte))
            .take(FINGERPRINTED_BYTES)
            .collect()
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A line diff that ignores indentation.
pub(crate) struct Diff<'a> {
    old: Vec<&'a str>,
    operations: Vec<DiffOp>,
}

impl<'a> Diff<'a> {
    pub(crate) fn new(before: &'a str, after: &'a str) -> Self {
        let [old, new] = [before, after].map(|text| text.split('\n').map(str::trim).collect::<Vec<_>>());
        let deadline = Some(Instant::now() + MAX_DIFF_TIME);
        Self {
            operations: similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline),
            old,
        }
    }

    fn operation(&self, line: usize) -> Option<&DiffOp> {
        self.operations.get(self.operations.partition_point(|operation| operation.new_range().end <= line))
    }

    /// Where these lines began before, if nothing in or between them has changed.
    pub(crate) fn unchanged(&self, first: usize, last: usize) -> Option<usize> {
        let (tag, old, new) = self.operation(first)?.as_tag_tuple();
        (tag == DiffTag::Equal && last < new.end).then(|| old.start + first - new.start)
    }

    /// Whether `line`, or a line that it replaced, already ended in this comment.
    pub(crate) fn had_comment(&self, line: usize, comment: &str) -> bool {
        let replaced = self.operation(line).map_or(0..0, DiffOp::old_range);
        self.unchanged(line, line).is_some() || self.old[replaced].iter().any(|old| old.ends_with(comment))
    }
}

/// Ways for a match to be an old one, surest first: in place, moved, with its surroundings
/// edited, or both moved and edited within one function.
type Keys = [Option<u64>; 4];

fn keys(version: &Version, hit: &Hit, old_line: Option<usize>) -> Keys {
    let fingerprint = version.fingerprint(hit);
    [
        old_line.map(|line| hash((fingerprint, line))),
        Some(fingerprint),
        old_line.map(|line| hash((&hit.rule, line))),
        (!hit.scope.is_empty()).then(|| version.digest(hit, &hit.scope)),
    ]
}

/// Pairs each old match with at most one of today's. Returns the new ones, and the old ones left over.
pub(crate) fn compare<'v>(old: &'v Version, new: &'v Version, diff: &Diff) -> [Vec<&'v Hit>; 2] {
    let old_line =
        |hit: &Hit| diff.unchanged(new.lines.number(hit.span.start), new.lines.number(hit.span.end));
    // A syntax error may have hidden a match in lines that the change never touched.
    let may_be_new = |hit: &&Hit| !old.scanned.has_errors || old_line(hit).is_none();
    let mut fresh: Vec<_> = new.scanned.hits.iter().map(|hit| (hit, keys(new, hit, old_line(hit)))).collect();
    let mut unclaimed: Vec<_> = (old.scanned.hits.iter())
        .map(|hit| Some((hit, keys(old, hit, Some(old.lines.number(hit.span.start))))))
        .collect();
    for way in 0..Keys::default().len() {
        let mut by_key = HashMap::<u64, Vec<usize>>::new();
        for (index, entry) in unclaimed.iter().enumerate() {
            if let Some(key) = entry.and_then(|(_, keys)| keys[way]) {
                by_key.entry(key).or_default().push(index);
            }
        }
        fresh.retain(|(_, keys)| {
            let twin = keys[way].and_then(|key| by_key.get_mut(&key)?.pop());
            twin.and_then(|index| unclaimed[index].take()).is_none()
        });
    }
    [
        fresh.into_iter().map(|(hit, _)| hit).filter(may_be_new).collect(),
        unclaimed.into_iter().flatten().map(|(hit, _)| hit).collect(),
    ]
}
