//! What the rules are given, and what they find.

use std::ops::Range;

use crate::rule::{Rule, RuleSet};
use crate::syntax::Node;

/// A match, before it is known to be new.
pub(crate) struct Hit {
    pub(crate) rule: String,
    pub(crate) message: String,
    /// What is underlined.
    pub(crate) span: Range<usize>,
    /// The code around it, which tells it from its twins when it moves.
    pub(crate) context: Range<usize>,
    /// The name of the enclosing function or type.
    pub(crate) scope: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Scanned {
    pub(crate) hits: Vec<Hit>,
    pub(crate) comments: Vec<Range<usize>>,
    pub(crate) notices: Vec<String>,
    pub(crate) too_deep: bool,
    pub(crate) has_errors: bool,
}

/// What a language's rules are given with each node.
pub(crate) struct Scan<'t> {
    pub(crate) rules: RuleSet,
    pub(crate) ancestors: Vec<Node<'t>>,
    pub(crate) found: Scanned,
}

impl<'t> Scan<'t> {
    /// From the parent outwards.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = Node<'t>> {
        self.ancestors.iter().rev().copied()
    }

    pub(crate) fn parent(&self) -> Option<Node<'t>> {
        self.ancestors.last().copied()
    }

    pub(crate) fn wants(&self, rule: Rule) -> bool {
        self.rules.has(rule)
    }

    /// Records a match, unless the parser had to guess at the code that holds it.
    pub(crate) fn report(&mut self, rule: Rule, span: Range<usize>, context: Node<'t>, message: &str) {
        if self.wants(rule) && !context.has_error() {
            let scope = self.ancestors().find_map(|node| node.field("name")).map_or(0..0, Node::range);
            let (rule, message) = (rule.name().into(), message.into());
            self.found.hits.push(Hit { rule, message, span, context: context.range(), scope });
        }
    }
}
