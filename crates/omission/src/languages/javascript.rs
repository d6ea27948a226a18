//! JavaScript, with JSX.

use ast_grep_language::SupportLang;

use super::{Language, mentions};
use crate::guard::Step;
use crate::handler::{self, Effect, Handler};
use crate::rule::Rule;
use crate::scan::Scan;
use crate::syntax::Node;

pub(super) const JAVASCRIPT: Language = Language {
    grammar: SupportLang::JavaScript,
    extensions: &["js", "jsx", "mjs", "cjs"],
    may_match: |text, _| mentions(text, TRIGGERS),
    admit: |_| Ok(()),
    visit,
    blocks: &["program", "statement_block"],
    step,
};

/// Every match holds one of these.
pub(super) const TRIGGERS: &[&str] = &["catch", "then", "assert", "if"];
const BROAD: &str = "this handler catches every error; remove it, or rethrow all but the errors it is for";

pub(super) fn visit<'t>(node: Node<'t>, scan: &mut Scan<'t>) {
    match node.kind() {
        "catch_clause" => check_catch(node, scan),
        "call_expression" => check_rejection_callback(node, scan),
        _ => None,
    };
}

fn check_catch<'t>(clause: Node<'t>, scan: &mut Scan<'t>) -> Option<()> {
    let block = clause.field("body")?;
    let caught = clause.field("parameter").map(|parameter| parameter.of("identifier"));
    let handler = Handler {
        span: clause.range(),
        context: scan.parent()?,
        caught: caught.flatten().map(Node::text),
        body: block.statements(),
    };
    // In a plain function, returning a rejection is not the same as throwing.
    let function =
        scan.ancestors().find(|node| node.field("parameters").or(node.field("parameter")).is_some());
    let is_async = function.is_some_and(|function| function.token("async").is_some());
    check_handler(&handler, clause.up_to(block), is_async, scan);
    Some(())
}

/// `.catch(callback)` and `.then(_, callback)`.
fn check_rejection_callback<'t>(call: Node<'t>, scan: &mut Scan<'t>) -> Option<()> {
    let method = call.field("function")?.field("property")?;
    let (callback, span) = match (method.text(), &call.arguments()[..]) {
        ("catch", &[callback]) => (callback, method.through(call)),
        ("then", &[_, callback]) => (callback, callback.range()),
        _ => return None,
    };
    let body = callback.field("body").filter(|_| callback.kind().contains("function"))?;
    let parameter = callback.field("parameter").or_else(|| callback.field("parameters")?.only_child());
    let caught = parameter.map(|parameter| parameter.field("pattern").unwrap_or(parameter).text());
    let header = span.start..callback.up_to(body).end;
    check_handler(&Handler { span, context: call, caught, body: body.statements() }, header, true, scan);
    Some(())
}

fn check_handler<'t>(
    handler: &Handler<'t>,
    header: std::ops::Range<usize>,
    is_async: bool,
    scan: &mut Scan<'t>,
) {
    let passed_on = handler.body.first().and_then(|first| match first.kind() {
        "throw_statement" => first.only_child(),
        "return_statement" if is_async => rejected(first.only_child()?.bare()),
        // Only an arrow function's whole body is a bare expression.
        _ => rejected(*first),
    });
    if passed_on.is_some_and(|error| Some(uncast(error).text()) == handler.caught) {
        scan.report(Rule::PassThrough, handler.span.clone(), handler.context, handler::PASS_THROUGH);
    }
    if scan.wants(Rule::BroadCatch) && !is_selective(handler) {
        scan.report(Rule::BroadCatch, header, handler.context, BROAD);
    }
    handler.check_silence(|statement| effect(statement, handler), scan);
}

/// The `e` of `Promise.reject(e)`.
fn rejected(call: Node<'_>) -> Option<Node<'_>> {
    (call.field_text("function")? == "Promise.reject").then(|| call.field("arguments")?.only_child())?
}

fn uncast(value: Node<'_>) -> Node<'_> {
    let value = value.bare();
    value.of("as_expression").and_then(|cast| cast.children().first().copied()).unwrap_or(value)
}

/// A `catch` names no type, so a narrow one is one that tests the error and passes some on.
fn is_selective(handler: &Handler) -> bool {
    let nodes = || handler.body.iter().flat_map(|statement| statement.descendants());
    let passes_on = |node: Node| {
        node.kind() == "throw_statement"
            || node.field_text("function").is_some_and(|name| name.ends_with("reject"))
    };
    nodes().any(|node| matches!(node.kind(), "if_statement" | "switch_statement" | "ternary_expression"))
        && nodes().any(passes_on)
}

fn effect(statement: Node, handler: &Handler) -> Effect {
    match statement.kind() {
        "continue_statement" | "undefined" => Effect::Nothing,
        "return_statement" => handler::returned(statement),
        "assignment_expression" => Effect::Value,
        // The expression that an arrow function returns; a call there is made for its effect.
        kind if handler.body[0].kind().ends_with("statement") || kind == "call_expression" => Effect::Other,
        "null" | "true" | "false" | "number" | "string" | "array" | "object" | "identifier" => Effect::Value,
        _ => Effect::Other,
    }
}

fn step(statement: Node<'_>) -> Option<Step<'_>> {
    let assignment =
        |name: Node, value| Some(Step::Assign(after_assignment(name.of("identifier")?.text(), value)?));
    match statement.kind() {
        "if_statement" => Step::branch(statement, |last| {
            matches!(
                last.kind(),
                "throw_statement" | "return_statement" | "continue_statement" | "break_statement"
            )
        }),
        "call_expression" => {
            let enforced = match statement.field_text("function")? {
                "assert" | "assert.ok" => true,
                "console.assert" => false,
                _ => return None,
            };
            Some(Step::Assert { condition: statement.arguments().first()?.text().into(), enforced })
        }
        "lexical_declaration" | "variable_declaration" => {
            let declarator = statement.only_child()?;
            assignment(declarator.field("name")?, declarator.field("value")?)
        }
        "assignment_expression" => assignment(statement.field("left")?, statement.field("right")?),
        _ => None,
    }
}

fn after_assignment(name: &str, value: Node) -> Option<Vec<String>> {
    let type_is = |class| vec![format!("typeof {name} === '{class}' && typeof {name} === \"{class}\"")];
    let equals = vec![format!("{name} === {}", value.text())];
    let mut conditions = match value.kind() {
        "null" => return Some(equals),
        "string" | "number" => [type_is(value.kind()), equals].concat(),
        "array" => vec![name.into(), format!("Array.isArray({name})")],
        "object" | "new_expression" | "arrow_function" => vec![name.into()],
        _ => return None,
    };
    conditions.push(format!("{name} !== null && {name} != null && {name} !== undefined"));
    Some(conditions)
}
