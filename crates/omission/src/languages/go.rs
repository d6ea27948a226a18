//! Go. A handler is an `if err != nil`, or a deferred `recover`.

use ast_grep_language::SupportLang;

use super::{Language, mentions};
use crate::guard::Step;
use crate::handler::{self, Effect, Handler};
use crate::rule::Rule;
use crate::scan::Scan;
use crate::syntax::Node;

pub(super) const GO: Language = Language {
    grammar: SupportLang::Go,
    extensions: &["go"],
    may_match: |text, _| mentions(text, &["if", "recover", "_", "unsafe", "any", "interface"]),
    admit: |_| Ok(()),
    visit,
    blocks: &["statement_list"],
    step,
};

/// Standard functions and methods whose last result is an error.
const FALLIBLE: &[&str] = &[
    "Close",
    "Flush",
    "Sync",
    "Remove",
    "RemoveAll",
    "Rename",
    "Mkdir",
    "MkdirAll",
    "ReadFile",
    "WriteFile",
    "ReadAll",
    "Marshal",
    "Unmarshal",
    "Atoi",
    "ParseInt",
    "ParseUint",
    "ParseFloat",
    "ParseBool",
    "Open",
    "Create",
    "Getwd",
];

fn visit<'t>(node: Node<'t>, scan: &mut Scan<'t>) {
    match node.kind() {
        "statement_list" => check_needless_branches(node, scan),
        "if_statement" => {
            check_handler(node, scan);
        }
        "call_expression" if is_call_to(node, "recover") => check_recover(node, scan),
        "assignment_statement" | "short_var_declaration" if drops_error(node) == Some(true) => {
            scan.report(Rule::SwallowedError, node.range(), node, handler::SWALLOWED);
        }
        "selector_expression" | "qualified_type" if is_unsafe(node.text()) => {
            let message = "package unsafe opts out of memory safety; remove it and use typed code";
            scan.report(Rule::Unsafe, node.range(), scan.parent().unwrap_or(node), message);
        }
        "type_identifier" if node.text() == "any" => check_any(node, scan),
        "interface_type" if node.children().is_empty() => check_any(node, scan),
        _ => {}
    }
}

fn is_unsafe(name: &str) -> bool {
    let member = name.strip_prefix("unsafe.").filter(|member| member.chars().all(char::is_alphabetic));
    member.is_some_and(|member| !matches!(member, "Sizeof" | "Alignof" | "Offsetof"))
}

fn is_call_to(node: Node, function: &str) -> bool {
    node.field_text("function") == Some(function)
}

fn is_error_name(name: &str) -> bool {
    name.starts_with("err") || name.ends_with("Err") || name.ends_with("err")
}

/// The variable and the body of `if x != nil { … }`.
fn nil_test(statement: Node<'_>) -> Option<(&str, Vec<Node<'_>>)> {
    let condition = statement.of("if_statement")?.field("condition")?.bare();
    let name = condition.field("left")?.of("identifier")?.text();
    (condition.field_text("operator")? == "!=" && condition.field_text("right")? == "nil")
        .then_some((name, statement.field("consequence")?.statements()))
}

fn returns_only(statement: Node, value: &str) -> bool {
    statement.of("return_statement").and_then(Node::only_child).is_some_and(|values| values.text() == value)
}

fn only_returns_error(statement: Node) -> bool {
    let returns = |(name, body): (&str, Vec<Node>)| {
        is_error_name(name) && matches!(body[..], [only] if returns_only(only, name))
    };
    nil_test(statement).is_some_and(returns) && statement.field("alternative").is_none()
}

/// Go has no propagation but `return err`, so the branch is needless only where `return nil` follows.
/// The last of several like steps is left alone: it keeps them uniform.
fn check_needless_branches<'t>(list: Node<'t>, scan: &mut Scan<'t>) {
    if let [earlier @ .., branch, last] = &list.children()[..]
        && returns_only(*last, "nil")
        && only_returns_error(*branch)
        && !earlier.iter().any(|step| only_returns_error(*step))
    {
        let message = "this branch only passes the error on; remove it and return the error directly";
        scan.report(Rule::PassThrough, branch.through(*last), *branch, message);
    }
}

fn check_handler<'t>(statement: Node<'t>, scan: &mut Scan<'t>) -> Option<()> {
    let (name, body) = nil_test(statement)?;
    let span = statement.field("condition")?.through(statement.field("consequence")?);
    let source = statement.field("initializer").and_then(|first| first.field("right")?.only_child());
    let panics_with_it = matches!(body[..], [only]
        if is_call_to(only.bare(), "panic") && only.bare().arguments().first()?.text() == name);
    if source.is_some_and(|call| is_call_to(call, "recover")) {
        // With more to follow, this skips that code during a panic.
        if panics_with_it
            && statement.field("alternative").is_none()
            && scan.parent()?.children().pop()? == statement
        {
            scan.report(Rule::PassThrough, statement.range(), statement, handler::PASS_THROUGH);
        } else if body.is_empty() {
            scan.report(Rule::SwallowedError, span, statement, handler::SWALLOWED);
        }
    } else if is_error_name(name) && panics_with_it {
        scan.report(
            Rule::Unwrap,
            span,
            statement,
            "this panics on an error; remove the panic and return the error",
        );
    } else if is_error_name(name) {
        let function = scan.ancestors().find(|node| node.field("parameters").is_some())?;
        let has_results = function.field("result").is_some();
        let handler = Handler { span, context: statement, caught: Some(name), body };
        handler.check_silence(|statement| effect(statement, has_results), scan);
    }
    Some(())
}

fn effect(statement: Node, has_results: bool) -> Effect {
    match statement.kind() {
        "continue_statement" => Effect::Nothing,
        // A bare return hands back the named results, the error among them.
        "return_statement" if has_results && statement.children().is_empty() => Effect::Other,
        "return_statement" => {
            let last = statement.only_child().and_then(|values| values.children().pop());
            // A call or a variable in the last place may well be another error.
            match last.map(Node::kind) {
                None => Effect::Nothing,
                Some("nil" | "true" | "false") => Effect::Value,
                Some(kind) if kind.ends_with("_literal") && kind != "composite_literal" => Effect::Value,
                Some(_) => Effect::Other,
            }
        }
        "assignment_statement" => Effect::Value,
        _ => Effect::Other,
    }
}

fn check_recover<'t>(call: Node<'t>, scan: &mut Scan<'t>) {
    let Some(function) = scan.ancestors().find(|node| node.field("parameters").is_some()) else { return };
    if scan.wants(Rule::BroadCatch) && !function.descendants().any(|node| is_call_to(node, "panic")) {
        let message = "this stops every panic; remove it, or panic again with those it is not for";
        scan.report(Rule::BroadCatch, call.range(), function, message);
    }
    if scan.parent().is_some_and(|parent| parent.kind() == "expression_statement") {
        scan.report(Rule::SwallowedError, call.range(), function, handler::SWALLOWED);
    }
}

/// `_ = err`, or a blank in the place of a well-known function's error.
fn drops_error(assignment: Node) -> Option<bool> {
    assignment.field("left")?.children().pop().filter(|last| last.text() == "_")?;
    let value = assignment.field("right")?.only_child()?;
    Some(match value.kind() {
        "identifier" => is_error_name(value.text()),
        _ => {
            is_call_to(value, "recover") || FALLIBLE.contains(&value.field("function")?.field_text("field")?)
        }
    })
}

fn check_any<'t>(node: Node<'t>, scan: &mut Scan<'t>) {
    // As a constraint, `any` leaves the code fully typed.
    if !scan.ancestors().take(2).any(|outer| outer.kind() == "type_parameter_declaration") {
        let message = "the empty interface turns type checking off; replace it with the real type";
        scan.report(Rule::Any, node.range(), scan.parent().unwrap_or(node), message);
    }
}

fn step(statement: Node<'_>) -> Option<Step<'_>> {
    match statement.kind() {
        "if_statement" if statement.field("initializer").is_none() => Step::branch(statement, |last| {
            matches!(last.kind(), "return_statement" | "continue_statement" | "break_statement")
                || is_call_to(last, "panic")
        }),
        "short_var_declaration" => {
            let name = statement.field("left")?.only_child()?.text();
            let value = statement.field("right")?.only_child()?;
            let is_allocation = is_call_to(value, "make")
                || is_call_to(value, "new")
                || matches!(value.kind(), "composite_literal" | "unary_expression")
                    && value.field_text("operator").is_none_or(|operator| operator == "&");
            is_allocation.then(|| Step::Assign(vec![format!("{name} != nil")]))
        }
        _ => None,
    }
}
