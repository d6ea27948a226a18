//! What error handlers have in common across languages.

use std::ops::Range;

use crate::rule::Rule;
use crate::scan::Scan;
use crate::source::words;
use crate::syntax::Node;

pub(crate) const PASS_THROUGH: &str =
    "this handler only rethrows what it caught; remove it, and the error propagates by itself";
pub(crate) const BROAD: &str =
    "this handler catches every error; remove it, or name only the errors it is for";
pub(crate) const SWALLOWED: &str =
    "this drops the error without a trace; remove it and let the error propagate";
pub(crate) const FALLBACK: &str =
    "this hides the error behind a fallback; remove the fallback and let the error propagate";

/// A name that holds one of these suggests that the failure is reported after all.
const REPORTING: &[&str] = &[
    "err",
    "exc",
    "fail",
    "fatal",
    "warn",
    "log",
    "print",
    "report",
    "throw",
    "raise",
    "reject",
    "panic",
    "abort",
    "exit",
    "invalid",
    "unreachable",
    "bail",
    "todo",
    "unimplemented",
    "assert",
    "traceback",
];

/// What one statement in a handler does.
#[derive(PartialEq, Clone, Copy)]
pub(crate) enum Effect {
    /// Carries on as if nothing had happened.
    Nothing,
    /// Returns or stores a value.
    Value,
    Other,
}

pub(crate) struct Handler<'t> {
    pub(crate) span: Range<usize>,
    /// The whole construct, with the code that it guards.
    pub(crate) context: Node<'t>,
    /// The name given to the error.
    pub(crate) caught: Option<&'t str>,
    pub(crate) body: Vec<Node<'t>>,
}

impl<'t> Handler<'t> {
    /// Applies `swallowed-error` and `silent-fallback`.
    pub(crate) fn check_silence(&self, effect: impl Fn(Node<'t>) -> Effect, scan: &mut Scan<'t>) {
        let effects: Vec<_> = self.body.iter().map(|statement| effect(statement.bare())).collect();
        if effects.iter().all(|effect| *effect == Effect::Nothing) {
            scan.report(Rule::SwallowedError, self.span.clone(), self.context, SWALLOWED);
        } else if scan.wants(Rule::SilentFallback)
            && !effects.contains(&Effect::Other)
            && !self.leaves_a_trace()
        {
            scan.report(Rule::SilentFallback, self.span.clone(), self.context, FALLBACK);
        }
    }

    fn leaves_a_trace(&self) -> bool {
        self.body.iter().flat_map(|statement| words(statement.text())).any(|word| {
            Some(word) == self.caught
                || parts(word).any(|part| REPORTING.iter().any(|stem| part.starts_with(stem)))
        })
    }
}

/// The lower-case words in a snake_case or camelCase name.
fn parts(name: &str) -> impl Iterator<Item = String> {
    let bytes =
        name.as_bytes().chunk_by(|a, b| *a != b'_' && !(a.is_ascii_lowercase() && b.is_ascii_uppercase()));
    bytes.map(|part| String::from_utf8_lossy(part).to_lowercase())
}

/// A `return` gives a value or nothing.
pub(crate) fn returned(statement: Node) -> Effect {
    if statement.children().is_empty() { Effect::Nothing } else { Effect::Value }
}

/// A handler that names the classes it catches.
pub(crate) struct Clause<'t> {
    pub(crate) header: Range<usize>,
    pub(crate) classes: Vec<&'t str>,
    pub(crate) rethrows: bool,
    pub(crate) handler: Handler<'t>,
}

/// A language's standard exception classes, as `(parent, its children)`.
pub(crate) struct Hierarchy(pub(crate) &'static [(&'static str, &'static [&'static str])]);

impl Hierarchy {
    /// Reports each clause of one `try` that rethrows, unless it keeps the error from a later one.
    pub(crate) fn check_pass_through<'t>(&self, clauses: &[Clause<'t>], scan: &mut Scan<'t>) {
        for (index, clause) in clauses.iter().enumerate().filter(|(_, clause)| clause.rethrows) {
            let handled_later = clauses[index + 1..].iter().filter(|later| !later.rethrows);
            let shields = |later: &&str| clause.classes.iter().any(|own| self.may_cover(later, own));
            if !handled_later.flat_map(|later| &later.classes).any(shields) {
                scan.report(
                    Rule::PassThrough,
                    clause.handler.span.clone(),
                    clause.handler.context,
                    PASS_THROUGH,
                );
            }
        }
    }

    fn parent(&self, class: &str) -> Option<&'static str> {
        self.0.iter().find(|(_, children)| children.contains(&class)).map(|(parent, _)| *parent)
    }

    /// Whether a handler for `later` might take what one for `earlier` lets go. A class from outside
    /// the standard library could inherit from anything, or be another name for anything.
    fn may_cover(&self, later: &str, earlier: &str) -> bool {
        let mut lineage = std::iter::successors(Some(earlier), |class| self.parent(class));
        match (self.parent(later), self.parent(earlier)) {
            _ if later == "Exception" || lineage.any(|class| class == later) => true,
            (Some(_), Some(_)) => false,
            _ => true,
        }
    }
}
