//! Boolean conditions, read from their text so that one reader serves every language (and the
//! arguments of Rust's macros, which have no tree). Whatever might have a side effect is rejected.

use crate::source::is_word_char;

/// This also bounds the recursion.
const MAX_BYTES: usize = 200;
const OPERATORS: &[&str] = &["===", "!==", "==", "!=", "<=", ">=", "&&", "||", "::"];
/// Marks that may change something, or that this reader would take for others.
const EFFECTS: &[&str] = &["++", "--", "<-", "<<", ">>", "::<"];
const REJECTED_WORDS: &[&str] = &["await", "yield", "let", "if", "for", "lambda", "new", "delete"];
/// Words that may stand before a parenthesis: operators, and calls that only look.
const PURE: &[&str] = &[
    "not",
    "and",
    "or",
    "in",
    "is",
    "len",
    "isinstance",
    "callable",
    "is_some",
    "is_none",
    "is_ok",
    "is_err",
    "is_empty",
    "isEmpty",
    "isArray",
    "size",
    "length",
];
/// Each spelling on the left is the negation of the one on its right.
const OPPOSITES: &[(&[&str], &[&str])] = &[
    (&["is", "not"], &["is"]),
    (&["not", "in"], &["in"]),
    (&["!="], &["=="]),
    (&["!=="], &["==="]),
    (&[">="], &["<"]),
    (&["<="], &[">"]),
    (&["is_none"], &["is_some"]),
    (&["is_err"], &["is_ok"]),
];
const COMPARISONS: &[&str] = &["is", "in", "==", "!=", "===", "!==", "<", ">", "<=", ">=", "instanceof"];

/// A test with no boolean operator in it, and its result.
pub(crate) type Fact = (String, bool);

#[derive(Debug)]
pub(crate) enum Condition {
    Test(String),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl Condition {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::from_tokens(&tokens(text)?)
    }

    /// The first of an assertion's arguments; the rest is its message.
    pub(crate) fn first_argument(text: &str) -> Option<&str> {
        let mut depth = 0_usize;
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let token = first_token(rest)?;
            match token {
                "(" | "[" => depth += 1,
                ")" | "]" => depth = depth.checked_sub(1)?,
                "," if depth == 0 => break,
                _ => {}
            }
            rest = rest[token.len()..].trim_start();
        }
        Some(&text[..text.len() - rest.len()])
    }

    fn from_tokens(tokens: &[&str]) -> Option<Self> {
        let outer = outermost(tokens);
        let among = |wanted: &[&str]| -> Vec<usize> {
            outer.iter().copied().filter(|at| wanted.contains(&tokens[*at])).collect()
        };
        let split = |cuts: Vec<usize>| -> Option<Vec<Self>> {
            let starts = std::iter::once(0).chain(cuts.iter().map(|cut| cut + 1));
            let ends = cuts.iter().copied().chain([tokens.len()]);
            starts.zip(ends).map(|(start, end)| Self::from_tokens(&tokens[start..end])).collect()
        };
        let (ors, ands, comparisons) =
            (among(&["or", "||"]), among(&["and", "&&"]), among(COMPARISONS).len());
        let bitwise = !among(&["&", "|", "^"]).is_empty();
        match tokens {
            _ if tokens.is_empty() || !among(&[","]).is_empty() => None,
            _ if !ors.is_empty() => split(ors).map(Self::Any),
            _ if !ands.is_empty() => split(ands).map(Self::All),
            ["not", rest @ ..] => Self::from_tokens(rest).map(Self::negated),
            ["!", rest @ ..] if comparisons == 0 && !bitwise => Self::from_tokens(rest).map(Self::negated),
            ["(", inner @ .., ")"] if outer.len() == 1 => Self::from_tokens(inner),
            // Constants switch code on and off by intent.
            ["true" | "false" | "True" | "False" | "0" | "1"] => None,
            _ if comparisons > 1 || bitwise => Some(Self::Test(tokens.join(" "))),
            _ => Some(Self::test(tokens, &outer, comparisons)),
        }
    }

    /// Spells a test and its opposite alike.
    fn test(tokens: &[&str], outer: &[usize], comparisons: usize) -> Self {
        for &at in outer {
            for (negative, positive) in OPPOSITES {
                let is_whole_test = !negative[0].starts_with("is_") || comparisons == 0;
                if is_whole_test && tokens[at..].starts_with(negative) {
                    let test = [&tokens[..at], positive, &tokens[at + negative.len()..]].concat();
                    return Self::Test(test.join(" ")).negated();
                }
            }
        }
        Self::Test(tokens.join(" "))
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    /// Adds what follows from the condition having this result.
    pub(crate) fn assume(&self, result: bool, facts: &mut Vec<Fact>) {
        match (self, result) {
            (Self::Test(test), _) => facts.push((test.clone(), result)),
            (Self::Not(inner), _) => inner.assume(!result, facts),
            (Self::All(parts), true) | (Self::Any(parts), false) => {
                parts.iter().for_each(|part| part.assume(result, facts));
            }
            (Self::All(_), false) | (Self::Any(_), true) => {}
        }
    }

    /// The result, if the facts settle it.
    pub(crate) fn result(&self, facts: &[Fact]) -> Option<bool> {
        let settle = |parts: &[Self], decisive: bool| {
            let results: Vec<_> = parts.iter().map(|part| part.result(facts)).collect();
            if results.contains(&Some(decisive)) {
                return Some(decisive);
            }
            results.iter().all(Option::is_some).then_some(!decisive)
        };
        match self {
            Self::Test(test) => facts.iter().find(|(known, _)| known == test).map(|(_, result)| *result),
            Self::Not(inner) => inner.result(facts).map(|result| !result),
            Self::All(parts) => settle(parts, false),
            Self::Any(parts) => settle(parts, true),
        }
    }
}

/// The positions of the tokens that no bracket encloses, opening brackets included.
fn outermost(tokens: &[&str]) -> Vec<usize> {
    let mut depth = 0_isize;
    let mut outer = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if depth == 0 {
            outer.push(at);
        }
        depth += isize::from(matches!(*token, "(" | "[")) - isize::from(matches!(*token, ")" | "]"));
    }
    outer
}

fn tokens(text: &str) -> Option<Vec<&str>> {
    let mut rest = Some(text.trim()).filter(|text| text.len() <= MAX_BYTES)?;
    let mut tokens = Vec::<&str>::new();
    while !rest.is_empty() {
        let token = first_token(rest)?;
        let callee = tokens.last().filter(|last| last.ends_with(|c| is_word_char(c) || ")]>".contains(c)));
        if matches!(token, "(" | "!") && callee.is_some_and(|callee| !PURE.contains(callee)) {
            return None;
        }
        tokens.push(token);
        rest = rest[token.len()..].trim_start();
    }
    Some(tokens)
}

fn first_token(text: &str) -> Option<&str> {
    let first = text.chars().next()?;
    let length = match first {
        _ if is_word_char(first) => text.find(|next| !is_word_char(next)).unwrap_or(text.len()),
        '"' | '\'' => text[1..].find([first, '\\']).filter(|at| text[1 + at..].starts_with(first))? + 2,
        _ if EFFECTS.iter().any(|effect| text.starts_with(effect)) => return None,
        _ => match OPERATORS.iter().find(|operator| text.starts_with(**operator)) {
            Some(operator) => operator.len(),
            None => "()[].,!<>+-*%&|^".contains(first).then_some(1)?,
        },
    };
    Some(&text[..length]).filter(|token| !REJECTED_WORDS.contains(token))
}
