//! Redacting and screening input that arrives in pieces. Only what may be the start of a secret is held
//! back, so ordinary lines pass at once and memory is bounded.

use std::ops::{Deref, Range};

use super::formats::LOOK_BEHIND;
use super::shape::is_word;
use super::{Found, Redactor};

/// An endless chain of secrets that touch is replaced in parts of about this size.
const MAX_HELD: usize = 128 << 10;
/// Longer than any token of a fixed length.
const MAX_GLUED: usize = 512;
/// Whole lines are dropped, since on AMD processors a copy that is off by a few bytes costs as much as the scan.
const CACHE_LINE: usize = 64;

/// The bytes that are not settled yet, after a few that are.
#[derive(Default)]
struct Window {
    bytes: Vec<u8>,
    start: usize,
}

impl Window {
    /// Adds `chunk`; returns the part that no later input can change, and the secrets in it.
    fn settle<'a>(
        &mut self,
        redactor: &'a Redactor,
        chunk: &[u8],
        last: bool,
    ) -> (Range<usize>, Vec<Found<'a>>) {
        let dropped = self.start.saturating_sub(LOOK_BEHIND) / CACHE_LINE * CACHE_LINE;
        self.bytes.drain(..dropped);
        self.bytes.extend_from_slice(chunk);
        let from = self.start - dropped;

        let mut scan = redactor.scanner().scan(&self.bytes, from, last);
        // What touches a possible secret may turn out to be a whole token, once that is replaced.
        let before_glued = |edge: usize| {
            let glued = self.bytes[from..edge].iter().rev().take(MAX_GLUED);
            edge - glued.take_while(|&&byte| is_word(byte) || b".~:+/=".contains(&byte)).count()
        };
        let mut cut =
            if scan.undecided < self.bytes.len() { before_glued(scan.undecided) } else { scan.undecided };
        // A secret that ends at the cut waits too, since it decides whether a word starts there.
        while let Some(hit) = scan.hits.last().filter(|hit| !last && hit.found.range.end >= cut) {
            if scan.undecided.saturating_sub(hit.context) > MAX_HELD {
                cut = hit.found.range.end;
                break;
            }
            cut = cut.min(before_glued(hit.context));
            scan.hits.pop();
        }
        self.start = cut;
        (from..cut, scan.hits.into_iter().map(|hit| hit.found).collect())
    }
}

/// Copies bytes with their secrets replaced. `R` is a reference to a [`Redactor`], or an `Arc` of one.
pub struct Stream<R> {
    redactor: R,
    window: Window,
}

impl<R: Deref<Target = Redactor>> Stream<R> {
    pub fn new(redactor: R) -> Self {
        Self { redactor, window: Window::default() }
    }

    /// Appends to `out` whatever `chunk` settles.
    pub fn push(&mut self, chunk: &[u8], out: &mut Vec<u8>) {
        self.copy(chunk, false, out);
    }

    /// Appends the rest to `out`.
    pub fn finish(mut self, out: &mut Vec<u8>) {
        self.copy(&[], true, out);
    }

    fn copy(&mut self, chunk: &[u8], last: bool, out: &mut Vec<u8>) {
        let (settled, found) = self.window.settle(&self.redactor, chunk, last);
        self.redactor.replace(&self.window.bytes, settled, &found, out);
    }
}

/// A secret that a [`Screen`] stopped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the data holds the secret {name}")]
pub struct Leak {
    pub name: String,
}

/// Given a secret's name and bytes, says whether it may pass.
type Exception = Box<dyn Fn(&str, &[u8]) -> bool + Send + Sync>;

/// Lets bytes through until a secret comes. No byte of that secret is let through.
pub struct Screen<R> {
    redactor: R,
    window: Window,
    exception: Exception,
}

impl<R: Deref<Target = Redactor>> Screen<R> {
    pub fn new(redactor: R) -> Self {
        Self { redactor, window: Window::default(), exception: Box::new(|_, _| false) }
    }

    /// Lets a secret through when `allows` says so of its name and its bytes.
    pub fn except(self, allows: impl Fn(&str, &[u8]) -> bool + Send + Sync + 'static) -> Self {
        Self { exception: Box::new(allows), ..self }
    }

    /// The bytes that are now safe to send.
    pub fn push(&mut self, chunk: &[u8]) -> Result<&[u8], Leak> {
        self.pass(chunk, false)
    }

    /// The bytes that were held back, once nothing follows them.
    pub fn finish(&mut self) -> Result<&[u8], Leak> {
        self.pass(&[], true)
    }

    fn pass(&mut self, chunk: &[u8], last: bool) -> Result<&[u8], Leak> {
        let (settled, found) = self.window.settle(&self.redactor, chunk, last);
        match found
            .iter()
            .find(|found| !(self.exception)(found.name, &self.window.bytes[found.range.clone()]))
        {
            Some(secret) => Err(Leak { name: secret.name.to_owned() }),
            None => Ok(&self.window.bytes[settled]),
        }
    }
}
