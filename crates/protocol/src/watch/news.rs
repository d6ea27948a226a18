//! Decides whether an observation holds anything new, leaving aside timings and the command's own echo.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Bytes read from each end of an observation. Its fingerprints then fit in one generation of [`Memory`].
const EDGE: usize = 16 << 10;
const GENERATION: usize = 1 << 15;

pub(super) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A set that forgets what it has gone longest without seeing.
#[derive(Debug, Clone, Default)]
pub(super) struct Memory {
    recent: HashSet<u64>,
    older: HashSet<u64>,
}

impl Memory {
    /// Remembers `value`, and says whether it was new.
    pub fn learn(&mut self, value: impl Hash) -> bool {
        if self.recent.len() >= GENERATION {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        let print = fingerprint(value);
        self.recent.insert(print) && !self.older.contains(&print)
    }

    /// A line is news if it is unseen. One that echoes the action also needs a word that is unseen.
    pub fn learn_observation(&mut self, action: &str, observation: &str, failed: bool) -> bool {
        let own: HashSet<&str> = words(action).collect();
        let head = observation.floor_char_boundary(EDGE);
        let tail = observation.ceil_char_boundary(observation.len().saturating_sub(EDGE).max(head));
        let mut news = false;
        for line in observation[..head].lines().chain(observation[tail..].lines()) {
            let steady = steady_words(line, failed);
            let echoes = words(line).any(|word| own.contains(word));
            let mut new_word = false;
            for word in &steady {
                new_word |= self.learn(word) && !own.contains(word);
            }
            let new_line = self.learn(&steady) && !steady.is_empty();
            news |= new_word || new_line && !echoes;
        }
        news
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// The words that a rerun would print again. In a failure no number counts; elsewhere plain counts do, so that a
/// job's advancing progress is news.
fn steady_words(line: &str, failed: bool) -> Vec<&str> {
    let timed = words(line).any(is_about_time);
    let has_digit = |text: &str| text.contains(|c: char| c.is_ascii_digit());
    let fields = line.split_whitespace().filter(|field| !field.contains("/tmp/") && !is_reading(field));
    let keeps = |word: &&str| !has_digit(word) || !(failed || timed || is_volatile_number(word));
    fields.flat_map(words).filter(keeps).filter(|word| !is_about_time(word)).collect()
}

fn is_about_time(word: &str) -> bool {
    let names = [
        "ms",
        "us",
        "µs",
        "ns",
        "sec",
        "secs",
        "second",
        "seconds",
        "milliseconds",
        "min",
        "minute",
        "minutes",
        "took",
        "elapsed",
        "duration",
        "time",
        "pid",
        "seed",
    ];
    names.iter().any(|name| name.eq_ignore_ascii_case(word))
}

/// A decimal or a time of day.
fn is_reading(field: &str) -> bool {
    field
        .as_bytes()
        .windows(3)
        .any(|run| run[0].is_ascii_digit() && b".:,".contains(&run[1]) && run[2].is_ascii_digit())
}

/// A number with a unit of time, or one long enough to be an address, an id or a clock.
fn is_volatile_number(word: &str) -> bool {
    let unit = word.trim_start_matches(|c: char| c.is_ascii_digit());
    let hex = word.trim_start_matches("0x");
    word.starts_with(|c: char| c.is_ascii_digit())
        && (unit.ends_with('s') || unit == "m" || is_about_time(unit))
        || hex.len() >= 6 && hex.chars().all(|c| c.is_ascii_hexdigit())
}
