//! Rewrites negative idioms so that they state the target. It is mechanical: whatever takes judgement is left.

mod grammar;
mod idioms;
mod review;
mod sentences;

pub use review::{Finding, Point, review};
use serde::Serialize;

/// Whose words a fragment holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Coldframe,
    Operator,
    User,
    Tool,
}

/// What became of the sentences that held a negation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub applied: usize,
    /// An idiom matched, but rewriting would have lost a code span or a word in capitals.
    pub kept: usize,
    /// Rewriting would take judgement.
    pub left: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Reframed {
    pub text: String,
    #[serde(flatten)]
    pub counts: Counts,
}

/// `trunk` is the branch that policy names for commits.
pub fn reframe(text: &str, trunk: Option<&str>) -> Reframed {
    reframe_fragments(&[(Author::Coldframe, text)], trunk)
}

/// Joins the fragments. The user's and tools' words pass byte for byte.
pub fn reframe_fragments(fragments: &[(Author, &str)], trunk: Option<&str>) -> Reframed {
    let mut out = Reframed::default();
    for &(author, text) in fragments {
        let mut copied = 0;
        if matches!(author, Author::Coldframe | Author::Operator) {
            for range in sentences::find(text) {
                match judge(&text[range.clone()], trunk) {
                    Outcome::Affirmative => {}
                    Outcome::Left => out.counts.left += 1,
                    Outcome::Kept => out.counts.kept += 1,
                    Outcome::Applied(sentence) => {
                        out.counts.applied += 1;
                        out.text.extend([&text[copied..range.start], &sentence]);
                        copied = range.end;
                    }
                }
            }
        }
        out.text.push_str(&text[copied..]);
    }
    out
}

enum Outcome {
    Affirmative,
    Applied(String),
    Kept,
    Left,
}

fn judge(sentence: &str, trunk: Option<&str>) -> Outcome {
    let body = sentence.trim_end_matches(['.', '!']);
    let words = sentences::words(body);
    if !words.iter().any(|word| grammar::is_negation(word)) {
        return Outcome::Affirmative;
    }
    let Some(mut rewritten) = idioms::rewrite(&words, trunk) else { return Outcome::Left };
    if body.starts_with(char::is_uppercase) {
        rewritten[..1].make_ascii_uppercase();
    }
    let after = sentences::words(&rewritten);
    let survives = |word: &&str| after.iter().any(|kept| kept.contains(*word));
    if !words.iter().filter(|word| grammar::must_survive(word)).all(survives) {
        return Outcome::Kept;
    }
    Outcome::Applied(rewritten + &sentence[body.len()..])
}

#[cfg(test)]
mod tests;
