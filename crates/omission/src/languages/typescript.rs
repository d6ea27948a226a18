//! TypeScript and TSX: JavaScript's rules, and those about types.

use ast_grep_language::SupportLang;

use super::javascript::{self, JAVASCRIPT, TRIGGERS};
use super::{Language, mentions};
use crate::rule::Rule;
use crate::scan::Scan;
use crate::syntax::Node;

pub(super) const TYPESCRIPT: Language = Language {
    grammar: SupportLang::TypeScript,
    extensions: &["ts", "mts", "cts"],
    may_match: |text, rules| {
        mentions(text, TRIGGERS)
            || rules.has(Rule::Any) && text.contains("any")
            || rules.has(Rule::Unwrap) && text.contains('!')
    },
    visit,
    ..JAVASCRIPT
};

pub(super) const TSX: Language = Language { grammar: SupportLang::Tsx, extensions: &["tsx"], ..TYPESCRIPT };

fn visit<'t>(node: Node<'t>, scan: &mut Scan<'t>) {
    match node.kind() {
        "predefined_type" if node.text() == "any" => {
            let typed = scan.ancestors().find(|outer| !outer.kind().contains("type")).unwrap_or(node);
            let message = "`any` turns type checking off; replace it with the real type or `unknown`";
            scan.report(Rule::Any, node.range(), typed, message);
        }
        "non_null_expression" => {
            let message = "`!` only assumes that the value is there; remove it and handle the missing value";
            scan.report(Rule::Unwrap, node.range(), node, message);
        }
        _ => javascript::visit(node, scan),
    }
}
