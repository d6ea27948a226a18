//! `redundant-guard`: follows what each statement in a block establishes for the next.

use crate::condition::{Condition, Fact};
use crate::rule::Rule;
use crate::scan::Scan;
use crate::syntax::Node;

/// "Just before" reaches this far, which keeps a long run of assertions linear.
const MAX_FACTS: usize = 32;

/// What a statement means to this rule.
pub(crate) enum Step<'t> {
    /// `enforced` is false when a build may skip it, so that it guarantees nothing.
    Assert { condition: String, enforced: bool },
    /// `leaves` is true when there is no `else` and the body never reaches its end.
    If { condition: Node<'t>, body: Node<'t>, leaves: bool },
    /// An assignment, with conditions that hold after it.
    Assign(Vec<String>),
    /// An attribute that may compile the next statement out.
    Attribute,
}

impl<'t> Step<'t> {
    /// Every supported grammar names the parts of an `if` alike.
    pub(crate) fn branch(statement: Node<'t>, is_exit: impl Fn(Node) -> bool) -> Option<Self> {
        let body = statement.field("consequence")?;
        let leaves = statement.field("alternative").is_none()
            && body.statements().last().is_some_and(|last| is_exit(last.bare()));
        Some(Self::If { condition: statement.field("condition")?, body, leaves })
    }
}

pub(crate) fn forget_distant(facts: &mut Vec<Fact>) {
    facts.drain(..facts.len().saturating_sub(MAX_FACTS));
}

/// What is known once all of these hold.
pub(crate) fn facts_of(conditions: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Fact> {
    let mut facts = Vec::new();
    let parsed = conditions.into_iter().filter_map(|text| Condition::parse(text.as_ref()));
    parsed.for_each(|condition| condition.assume(true, &mut facts));
    facts
}

/// Returns whether the assertion was already guaranteed, and adds what it guarantees.
///
/// Tests assert `a == b` and then `not a != b` to try both operators, and read a property twice to try
/// its cache. So an asserted comparison settles only a repeat of itself, and a property nothing.
pub(crate) fn follow_assertion(text: &str, test: &Condition, enforced: bool, facts: &mut Vec<Fact>) -> bool {
    let repeat = (format!("assert {}", text.trim()), true);
    let guaranteed = test.result(facts) == Some(true) || facts.contains(&repeat);
    if enforced {
        let mut learnt = Vec::new();
        test.assume(true, &mut learnt);
        learnt.retain(|(test, _)| !test.contains(['=', '<', '>']) || test.ends_with("null"));
        learnt.push(repeat);
        facts.extend(learnt.into_iter().filter(|(test, _)| !test.contains('.') || test.ends_with(')')));
    }
    guaranteed
}

/// A language's way to tell what a statement is.
pub(crate) type ReadStep = for<'t> fn(Node<'t>) -> Option<Step<'t>>;

pub(crate) fn check_block<'t>(step: ReadStep, block: Node<'t>, scan: &mut Scan<'t>) {
    let mut facts = on_entry(step, block, scan);
    let mut statements = block.children().into_iter();
    while let Some(statement) = statements.next() {
        forget_distant(&mut facts);
        match step(statement.bare()) {
            Some(Step::Assert { condition, enforced }) if let Some(test) = Condition::parse(&condition) => {
                if follow_assertion(&condition, &test, enforced, &mut facts) {
                    let message = "the lines before this assertion already guarantee it; remove it";
                    scan.report(Rule::RedundantGuard, statement.range(), statement, message);
                }
            }
            Some(Step::If { condition, leaves, .. })
                if let Some(test) = Condition::parse(condition.text()) =>
            {
                if let Some(result) = test.result(&facts) {
                    let message = match result {
                        true => {
                            "the lines before this check make it always true; remove it and keep its body"
                        }
                        false => "the lines before this check make it always false; remove it with its body",
                    };
                    scan.report(Rule::RedundantGuard, statement.through(condition), condition, message);
                }
                if leaves { test.assume(false, &mut facts) } else { facts.clear() }
            }
            Some(Step::Assign(conditions)) => facts = facts_of(conditions),
            Some(Step::Attribute) => {
                statements.next();
                facts.clear();
            }
            _ => facts.clear(),
        }
    }
}

/// The body of an `if` starts with its condition known.
fn on_entry(step: ReadStep, block: Node, scan: &Scan) -> Vec<Fact> {
    // Go wraps a block's statements in one more node.
    let owner = scan.ancestors().nth(usize::from(block.kind() == "statement_list"));
    match owner.filter(|owner| owner.kind().starts_with("if_")).and_then(step) {
        Some(Step::If { condition, body, .. }) if body.range().contains(&block.range().start) => {
            facts_of([condition.text()])
        }
        _ => Vec::new(),
    }
}
