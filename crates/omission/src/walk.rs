//! Parses one version of a file and walks its tree once, without recursion.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ast_grep_core::tree_sitter::LanguageExt;
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use crate::guard;
use crate::languages::Language;
use crate::rule::RuleSet;
use crate::scan::{Scan, Scanned};
use crate::syntax::Node;

const MAX_DEPTH: usize = 1000;
/// Recovery from syntax errors can take quadratic time.
const MAX_PARSE_TIME: Duration = Duration::from_secs(30);

pub(crate) fn parse(language: &Language, text: &str) -> Result<Tree, String> {
    (language.admit)(text)?;
    let mut parser = Parser::new();
    parser.set_language(&language.grammar.get_ts_language()).map_err(|error| error.to_string())?;
    let deadline = Instant::now() + MAX_PARSE_TIME;
    let mut in_time = |_: &ParseState| {
        if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    parser
        .parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
        .ok_or_else(|| format!("parsing took more than {} seconds", MAX_PARSE_TIME.as_secs()))
}

pub(crate) fn walk(language: &Language, tree: &Tree, text: &str, rules: RuleSet) -> Scanned {
    let mut scan = Scan { rules, ancestors: Vec::new(), found: Scanned::default() };
    let mut cursor = tree.walk();
    'nodes: loop {
        let node = Node::new(cursor.node(), text);
        if cursor.node().is_named() {
            visit(language, node, &mut scan);
        }
        if scan.ancestors.len() == MAX_DEPTH {
            scan.found.too_deep = true;
        } else if cursor.goto_first_child() {
            scan.ancestors.push(node);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                break 'nodes;
            }
            scan.ancestors.pop();
        }
    }
    let mut found = scan.found;
    if found.too_deep {
        found.notices.push(format!("code nested more than {MAX_DEPTH} levels deep was not checked"));
    }
    if let Some(line) = first_error_line(tree) {
        found.has_errors = true;
        found.notices.push(format!(
            "syntax error near line {line}, or syntax new to the parser; the rest was checked"
        ));
    }
    found
}

fn visit<'t>(language: &Language, node: Node<'t>, scan: &mut Scan<'t>) {
    if node.is_comment() {
        scan.found.comments.push(node.range());
    } else if language.blocks.contains(&node.kind()) {
        guard::check_block(language.step, node, scan);
    }
    (language.visit)(node, scan);
}

fn first_error_line(tree: &Tree) -> Option<usize> {
    let mut node = Some(tree.root_node()).filter(tree_sitter::Node::has_error)?;
    let mut cursor = tree.walk();
    while let Some(child) = node.children(&mut cursor).find(tree_sitter::Node::has_error) {
        node = child;
    }
    Some(node.start_position().row + 1)
}
