//! Counts refusals, so that a repeated one takes one line of the model's context.

use coldframe_floor::refusal::Refusal;

/// Distinct refusals that one task remembers.
const CAPACITY: usize = 200;
/// Refusals spelt out for one tool call.
const SHOWN_AT_ONCE: usize = 5;

#[derive(Debug, Clone, Default)]
pub(crate) struct Ledger {
    entries: Vec<Entry>,
}

#[derive(Debug, Clone)]
struct Entry {
    refusal: Refusal,
    count: u32,
    /// Whether the model's context still holds the full text.
    in_context: bool,
}

impl Ledger {
    /// Counts a refusal, and says whether it is the first of its token and subject.
    pub fn note(&mut self, refusal: &Refusal) -> bool {
        if let Some(entry) = self.find(refusal) {
            entry.count += 1;
            return false;
        }
        if self.entries.len() == CAPACITY {
            self.entries.remove(0);
        }
        self.entries.push(Entry { refusal: refusal.clone(), count: 1, in_context: false });
        true
    }

    /// The text for the model: each noted refusal in full once, and as a count after that.
    pub fn fold(&mut self, refusals: &[Refusal]) -> String {
        let mut distinct: Vec<&Refusal> = Vec::new();
        for refusal in refusals {
            if !distinct.iter().any(|seen| same(seen, refusal)) {
                distinct.push(refusal);
            }
        }
        let mut lines: Vec<String> =
            distinct.iter().take(SHOWN_AT_ONCE).map(|refusal| self.line(refusal)).collect();
        if distinct.len() > SHOWN_AT_ONCE {
            lines.push(format!("and {} more refusals", distinct.len() - SHOWN_AT_ONCE));
        }
        lines.join("\n")
    }

    fn line(&mut self, refusal: &Refusal) -> String {
        match self.find(refusal) {
            Some(Entry { in_context: true, count, .. }) => {
                format!(
                    "{} {:?}: refused again, {count} times in all; see the advice above",
                    refusal.token(),
                    refusal.subject()
                )
            }
            entry => {
                entry.into_iter().for_each(|entry| entry.in_context = true);
                refusal.for_agent().to_string()
            }
        }
    }

    /// After compaction the full texts may be gone.
    pub fn forget_context(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.in_context = false);
    }

    pub fn refusals(&self) -> impl Iterator<Item = &Refusal> {
        self.entries.iter().map(|entry| &entry.refusal)
    }

    fn find(&mut self, refusal: &Refusal) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| same(&entry.refusal, refusal))
    }
}

fn same(one: &Refusal, other: &Refusal) -> bool {
    one.token() == other.token() && one.subject() == other.subject()
}
