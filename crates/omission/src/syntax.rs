//! A syntax node that knows its text.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(crate) struct Node<'t> {
    inner: tree_sitter::Node<'t>,
    source: &'t str,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.inner == other.inner
    }
}

impl<'t> Node<'t> {
    pub(crate) fn new(inner: tree_sitter::Node<'t>, source: &'t str) -> Self {
        Self { inner, source }
    }

    pub(crate) fn kind(self) -> &'t str {
        self.inner.kind()
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.inner.byte_range()
    }

    pub(crate) fn text(self) -> &'t str {
        &self.source[self.range()]
    }

    pub(crate) fn has_error(self) -> bool {
        self.inner.has_error()
    }

    pub(crate) fn is_comment(self) -> bool {
        self.kind().ends_with("comment")
    }

    /// This node, if it is of that kind.
    pub(crate) fn of(self, kind: &str) -> Option<Self> {
        (self.kind() == kind).then_some(self)
    }

    pub(crate) fn field(self, name: &str) -> Option<Self> {
        self.inner.child_by_field_name(name).map(|inner| Self { inner, ..self })
    }

    pub(crate) fn field_text(self, name: &str) -> Option<&'t str> {
        self.field(name).map(Self::text)
    }

    /// The named children, without comments.
    pub(crate) fn children(self) -> Vec<Self> {
        let mut cursor = self.inner.walk();
        let named = self.inner.named_children(&mut cursor).filter(|child| !child.is_extra());
        named.map(|inner| Self { inner, ..self }).collect()
    }

    pub(crate) fn child(self, kind: &str) -> Option<Self> {
        self.children().into_iter().find(|child| child.kind() == kind)
    }

    pub(crate) fn only_child(self) -> Option<Self> {
        match self.children()[..] {
            [child] => Some(child),
            _ => None,
        }
    }

    /// A keyword or a mark among the direct children.
    pub(crate) fn token(self, text: &str) -> Option<Self> {
        let inner = self.inner.children(&mut self.inner.walk()).find(|child| child.kind() == text)?;
        Some(Self { inner, ..self })
    }

    /// The expression inside any parentheses and statement wrapper.
    pub(crate) fn bare(mut self) -> Self {
        while matches!(self.kind(), "parenthesized_expression" | "expression_statement")
            && let Some(inner) = self.only_child()
        {
            self = inner;
        }
        self
    }

    /// What a block holds, or the lone statement that stands in place of one.
    pub(crate) fn statements(self) -> Vec<Self> {
        if !matches!(self.kind(), "block" | "statement_block") {
            return vec![self];
        }
        let mut statements = self.child("statement_list").unwrap_or(self).children();
        statements.retain(|statement| !matches!(statement.kind(), "empty_statement" | "pass_statement"));
        statements
    }

    pub(crate) fn arguments(self) -> Vec<Self> {
        self.field("arguments").map(Self::children).unwrap_or_default()
    }

    /// From the start of this node to the last character before `part`.
    pub(crate) fn up_to(self, part: Self) -> Range<usize> {
        let start = self.range().start;
        start..start + self.source[start..part.range().start].trim_end().len()
    }

    /// From the start of this node to the end of `last`.
    pub(crate) fn through(self, last: Self) -> Range<usize> {
        self.range().start..last.range().end
    }

    /// This node and all below it, in no set order.
    pub(crate) fn descendants(self) -> impl Iterator<Item = Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children());
            Some(node)
        })
    }
}

/// The last part of `a.b.c` or `a::b::c`.
pub(crate) fn last_name(path: &str) -> &str {
    path.rsplit(['.', ':']).next().unwrap_or(path).trim()
}
