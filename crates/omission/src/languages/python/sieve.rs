//! Decides from the text alone whether a Python file is worth parsing. Python's statements can be
//! told apart by indentation, far faster than the grammar does it.

use super::{TYPES, after_assignment};
use crate::condition::{Condition, Fact};
use crate::guard::{facts_of, follow_assertion, forget_distant};
use crate::rule::{Rule, RuleSet};
use crate::source::is_word_char;

const COMPOUND: &[&str] = &[
    "if", "elif", "else", "for", "while", "try", "except", "finally", "with", "def", "class", "async", "case",
];

pub(super) fn may_match(text: &str, rules: RuleSet) -> bool {
    if (rules.has(Rule::BroadCatch) || rules.has(Rule::SwallowedError)) && text.contains("suppress")
        || rules.has(Rule::Any) && text.contains("Any")
    {
        return true;
    }
    // Text that cannot be split has a syntax error, which the parser will describe.
    statements(text)
        .is_none_or(|statements| has_suspect_handler(&statements, rules) || may_repeat_a_test(&statements))
}

struct Statement<'a> {
    indent: usize,
    keyword: &'a str,
    /// What follows the first word, less the colon that opens a block.
    rest: &'a str,
}

fn has_suspect_handler(statements: &[Statement], rules: RuleSet) -> bool {
    let is_filler =
        |next: &&Statement| matches!(next.keyword, "" | "pass") || next.rest.starts_with(['"', '\'']);
    statements.iter().enumerate().filter(|(_, clause)| clause.keyword == "except").any(|(at, clause)| {
        let mut body = statements[at + 1..].iter().take_while(|inner| inner.indent > clause.indent);
        let first = body.find(|inner| !is_filler(inner));
        let may_rethrow = first.filter(|first| first.keyword == "raise").is_some_and(|raise| {
            let raised = first_word(raise.rest.trim_start_matches(|c| !is_word_char(c)));
            raise.rest.contains('#') || clause.rest.contains(raised)
        });
        may_rethrow
            || rules.has(Rule::SilentFallback)
            || rules.has(Rule::BroadCatch)
                && (clause.rest.contains("Exception") || clause.rest.trim().is_empty())
            || rules.has(Rule::SwallowedError)
                && first.is_none_or(|first| matches!(first.keyword, "continue" | "return"))
    })
}

/// Follows [`crate::guard`] more leniently: any exit in an `if` counts, and a literal has every type.
fn may_repeat_a_test(statements: &[Statement]) -> bool {
    let mut blocks: Vec<(usize, Vec<Fact>)> = Vec::new();
    let mut on_entry = Vec::new();
    for (at, statement) in statements.iter().enumerate() {
        while blocks.pop_if(|(indent, _)| *indent > statement.indent).is_some() {}
        let entering = std::mem::take(&mut on_entry);
        let mut facts =
            blocks.pop_if(|(indent, _)| *indent == statement.indent).map_or(entering, |block| block.1);
        let condition = match statement.keyword {
            "assert" => Condition::first_argument(statement.rest),
            "if" => Some(statement.rest),
            _ => None,
        };
        match condition.and_then(|text| Some((text, Condition::parse(text)?))) {
            Some((text, test)) if statement.keyword == "assert" => {
                if follow_assertion(text, &test, true, &mut facts) {
                    return true;
                }
            }
            Some((_, test)) if test.result(&facts).is_some() => return true,
            Some((_, test)) => {
                test.assume(true, &mut on_entry);
                if leaves(&statements[at..]) { test.assume(false, &mut facts) } else { facts.clear() }
            }
            None if statements.get(at + 1).is_some_and(|next| matches!(next.keyword, "assert" | "if")) => {
                facts = after_literal(statement).unwrap_or_default();
            }
            None => facts.clear(),
        }
        forget_distant(&mut facts);
        blocks.push((statement.indent, facts));
    }
    false
}

/// Whether the block that the first statement opens ends by leaving.
fn leaves(statements: &[Statement]) -> bool {
    let mut body = statements[1..].iter().take_while(|inner| inner.indent > statements[0].indent);
    body.any(|inner| matches!(inner.keyword, "raise" | "return" | "continue" | "break"))
}

fn after_literal(statement: &Statement) -> Option<Vec<Fact>> {
    let value = statement.rest.split_once('=')?.1.trim();
    let classes = match first_word(value) {
        "None" => &["None"],
        "" | "f" | "fr" | "True" | "False" => TYPES,
        word if TYPES.contains(&word) || word.starts_with(|c: char| c.is_ascii_digit()) => TYPES,
        _ => return None,
    };
    Some(facts_of(classes.iter().flat_map(|class| after_assignment(statement.keyword, value, class))))
}

fn first_word(text: &str) -> &str {
    &text[..text.find(|next| !is_word_char(next)).unwrap_or(text.len())]
}

/// Splits at newlines, semicolons and the colons that open blocks. `None` if a bracket or quote is unmatched.
fn statements(text: &str) -> Option<Vec<Statement<'_>>> {
    let mut found = Vec::new();
    let (mut rest, mut indent) = (text, 0);
    let mut starts_line = true;
    while !rest.is_empty() {
        let code = rest.trim_ascii_start();
        let gap = &rest[..rest.len() - code.len()];
        if starts_line || gap.contains('\n') {
            indent = gap.bytes().rev().take_while(|byte| *byte != b'\n').count();
        }
        if code.starts_with('#') {
            rest = &code[code.find('\n').unwrap_or(code.len())..];
            continue;
        }
        let keyword = first_word(code);
        let end = statement_end(code.as_bytes(), COMPOUND.contains(&keyword))?;
        found.push(Statement { indent, keyword, rest: &code[keyword.len()..end] });
        let separator = code.as_bytes().get(end);
        indent += usize::from(separator == Some(&b':'));
        rest = &code[end + usize::from(matches!(separator, Some(b':' | b';')))..];
        starts_line = false;
    }
    Some(found)
}

fn statement_end(code: &[u8], opens_block: bool) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(&byte) = code.get(at) {
        match byte {
            b'\n' | b';' | b'#' if depth == 0 => return Some(at),
            b':' if depth == 0 && opens_block && code.get(at + 1) != Some(&b'=') => return Some(at),
            b'#' => at += memchr::memchr(b'\n', &code[at..])?,
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.checked_sub(1)?,
            b'"' | b'\'' => at += string_length(&code[at..])? - 1,
            b'\\' => at += 1,
            _ => {}
        }
        at += 1;
    }
    (depth == 0).then_some(code.len())
}

fn string_length(code: &[u8]) -> Option<usize> {
    let quote = &code[..if code.starts_with(&[code[0]; 3]) { 3 } else { 1 }];
    let mut at = quote.len();
    loop {
        at += memchr::memchr3(quote[0], b'\\', b'\n', code.get(at..)?)?;
        match code[at] {
            b'\\' => at += 2,
            b'\n' if quote.len() == 1 => return None,
            _ if code[at..].starts_with(quote) => return Some(at + quote.len()),
            _ => at += 1,
        }
    }
}
