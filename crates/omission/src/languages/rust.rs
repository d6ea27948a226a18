//! Rust. A handler is an `Err` arm, or a closure given to one of `Result`'s methods.

use ast_grep_language::SupportLang;

use super::{Language, mentions};
use crate::condition::Condition;
use crate::guard::Step;
use crate::handler::{self, Effect, Handler};
use crate::rule::Rule;
use crate::scan::Scan;
use crate::syntax::{Node, last_name};

pub(super) const RUST: Language = Language {
    grammar: SupportLang::Rust,
    extensions: &["rs"],
    may_match: |text, rules| {
        let forbiddable = [
            Rule::BroadCatch,
            Rule::SwallowedError,
            Rule::SilentFallback,
            Rule::Unwrap,
            Rule::Unsafe,
            Rule::Any,
        ];
        mentions(text, &["if", "assert", "Err", "map_err"])
            || forbiddable.into_iter().any(|rule| rules.has(rule))
    },
    admit: |_| Ok(()),
    visit,
    blocks: &["block"],
    step,
};

/// Standard functions and methods that return a `Result`. Types are not known here, so rules that
/// must tell a `Result` from an `Option` go by these names.
const FALLIBLE: &[&str] = &[
    "parse",
    "try_into",
    "try_from",
    "from_str",
    "from_slice",
    "from_str_radix",
    "from_utf8",
    "var",
    "read_to_string",
    "write",
    "write_all",
    "writeln",
    "flush",
    "send",
    "try_send",
    "remove_file",
    "remove_dir",
    "remove_dir_all",
    "create_dir",
    "create_dir_all",
    "rename",
    "sync_all",
    "canonicalize",
    "kill",
    "shutdown",
    "ok",
];
const PANICS: &[&str] = &["panic", "unreachable", "bail"];
const UNWRAP: &str = "this panics on `None` or `Err`; remove it, and use `?` or handle the case";
const USE_QUESTION_MARK: &str = "this only returns the error that it matched; remove it and use `?`";

fn visit<'t>(node: Node<'t>, scan: &mut Scan<'t>) {
    match node.kind() {
        "match_expression" => check_match(node, scan),
        "if_expression" => check_if_let(node, scan),
        "call_expression" => check_call(node, scan),
        "let_declaration" => check_discard(node, scan),
        "token_tree" if scan.wants(Rule::Unwrap) => check_macro_arguments(node, scan),
        "unsafe_block" | "function_modifiers" | "impl_item" | "trait_item" => {
            node.token("unsafe").map(|keyword| {
                let message = "`unsafe` opts out of memory safety; remove it and use a safe API";
                let span = node.of("unsafe_block").unwrap_or(keyword).range();
                scan.report(Rule::Unsafe, span, node, message);
            })
        }
        "dynamic_type" if node.field_text("trait").map(last_name) == Some("Any") => {
            scan.parent().map(|typed| {
                scan.report(
                    Rule::Any,
                    node.range(),
                    typed,
                    "`dyn Any` erases the type; replace it with the real type",
                );
            })
        }
        _ => None,
    };
}

/// The `x` of `Variant(x)`, as a pattern or as an expression.
fn payload<'t>(node: Node<'t>, variant: &str) -> Option<Node<'t>> {
    match node.kind() {
        "tuple_struct_pattern" if node.field_text("type")? == variant => node.children().pop(),
        "call_expression" if node.field_text("function")? == variant => node.field("arguments")?.only_child(),
        _ => None,
    }
}

/// The name that `Variant(name)` binds. A capital would make it a constant or a variant.
fn binding<'t>(pattern: Node<'t>, variant: &str) -> Option<&'t str> {
    let name = payload(pattern, variant)?.of("identifier")?.text();
    (!name.starts_with(char::is_uppercase)).then_some(name)
}

/// An expression, or the only one in a block.
fn sole(body: Node<'_>) -> Node<'_> {
    body.of("block").and_then(Node::only_child).unwrap_or(body).bare()
}

fn wraps(body: Node, variant: &str, name: &str) -> bool {
    payload(sole(body), variant).is_some_and(|inner| inner.text() == name)
}

/// Whether `?` would do what `body` does. A `const fn` cannot use it.
fn returns_error(body: Node, name: &str, scan: &Scan) -> bool {
    let modifiers = scan.ancestors().find_map(|node| node.of("function_item")?.child("function_modifiers"));
    sole(body)
        .of("return_expression")
        .and_then(Node::only_child)
        .is_some_and(|value| wraps(value, "Err", name))
        && modifiers.is_none_or(|modifiers| modifiers.token("const").is_none())
}

/// The pattern and the value of an arm that has no guard.
fn unguarded(arm: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    Some((arm.field("pattern")?.only_child()?, arm.field("value")?))
}

fn check_match<'t>(expression: Node<'t>, scan: &mut Scan<'t>) -> Option<()> {
    let arms = expression.field("body")?.children();
    // These use `Err` for an answer rather than a failure.
    let is_answer = |name: &str| name.starts_with("binary_search") || name.starts_with("compare_exchange");
    if !called(expression.field("value")?).is_some_and(is_answer) {
        for (arm, (pattern, value)) in arms.iter().filter_map(|arm| Some((arm, unguarded(*arm)?))) {
            check_silence(pattern, value, arm.through(value), expression, scan);
        }
    }
    let &[first, second] = &arms[..] else { return None };
    let (ok, error) = if first.text().starts_with("Ok") { (first, second) } else { (second, first) };
    let ((ok_pattern, ok_value), (pattern, value)) = (unguarded(ok)?, unguarded(error)?);
    let (kept, caught) = (binding(ok_pattern, "Ok")?, binding(pattern, "Err")?);
    if wraps(ok_value, "Ok", kept) && wraps(value, "Err", caught) {
        let message = "this match only rebuilds the result that it was given; remove it and use the result";
        scan.report(Rule::PassThrough, error.through(value), expression, message);
    } else if (sole(ok_value).text() == kept || wraps(ok_value, "Ok", kept))
        && returns_error(value, caught, scan)
    {
        scan.report(Rule::PassThrough, error.through(value), expression, USE_QUESTION_MARK);
    }
    Some(())
}

fn check_if_let<'t>(expression: Node<'t>, scan: &mut Scan<'t>) -> Option<()> {
    let pattern = expression.field("condition")?.of("let_condition")?.field("pattern")?;
    let body = expression.field("consequence")?;
    check_silence(pattern, body, expression.through(body), expression, scan);
    if expression.field("alternative").is_none() && returns_error(body, binding(pattern, "Err")?, scan) {
        scan.report(Rule::PassThrough, expression.range(), expression, USE_QUESTION_MARK);
    }
    Some(())
}

fn check_silence<'t>(
    pattern: Node<'t>,
    body: Node<'t>,
    span: std::ops::Range<usize>,
    context: Node<'t>,
    scan: &mut Scan<'t>,
) {
    let caught = binding(pattern, "Err");
    if caught.is_some() || matches!(pattern.text(), "Err(_)" | "Err(..)") {
        Handler { span, context, caught, body: body.statements() }.check_silence(effect, scan);
    }
}

fn effect(expression: Node) -> Effect {
    let builds_a_value =
        |name| matches!(name, "Ok" | "Some" | "default" | "new" | "from" | "into" | "to_string" | "vec");
    match expression.kind() {
        "unit_expression" | "continue_expression" => Effect::Nothing,
        "return_expression" => expression.only_child().map_or(Effect::Nothing, |value| {
            if value.kind() == "return_expression" { Effect::Other } else { effect(value) }
        }),
        // A variant such as `Outcome::TimedOut` describes the failure; a constant does not.
        "scoped_identifier" if !last_name(expression.text()).contains(char::is_lowercase) => Effect::Value,
        "identifier" => Effect::Value,
        kind if kind.ends_with("_literal") || called(expression).is_some_and(builds_a_value) => Effect::Value,
        _ => Effect::Other,
    }
}

/// The name of the function, method or macro that an expression ends by calling.
fn called(expression: Node<'_>) -> Option<&str> {
    let call = expression.of("await_expression").and_then(Node::only_child).unwrap_or(expression);
    let callee =
        call.field("macro").or(call.of("call_expression").and_then(|call| call.field("function")))?;
    let callee =
        callee.of("generic_function").and_then(|generic| generic.field("function")).unwrap_or(callee);
    callee.field("field").or(callee.field("name")).or(callee.of("identifier")).map(Node::text)
}

fn is_fallible(expression: Node) -> bool {
    called(expression).is_some_and(|name| FALLIBLE.contains(&name))
}

fn check_call<'t>(call: Node<'t>, scan: &mut Scan<'t>) -> Option<()> {
    let callee = call.field("function")?;
    if called(call)? == "catch_unwind" {
        let message = "this stops every panic; remove it and let panics propagate";
        scan.report(Rule::BroadCatch, callee.range(), call, message);
    }
    let (receiver, method) = (callee.field("value")?, callee.field("field")?);
    let argument = call.field("arguments")?.only_child();
    // A closure's one parameter, as written, and its body.
    let closure = argument.and_then(|closure| {
        Some((closure.field_text("parameters")?.trim_matches(['|', ' ']), closure.field("body")?))
    });
    let (rule, message) = match (method.text(), closure) {
        ("map_err", Some((name, body))) if sole(body).text() == name => {
            (Rule::PassThrough, handler::PASS_THROUGH)
        }
        ("or_else", Some((name, body))) if wraps(body, "Err", name) => {
            (Rule::PassThrough, handler::PASS_THROUGH)
        }
        ("or_else", None) if argument?.text() == "Err" => (Rule::PassThrough, handler::PASS_THROUGH),
        ("ok", _) if scan.parent()?.kind() == "expression_statement" => {
            (Rule::SwallowedError, handler::SWALLOWED)
        }
        ("unwrap_or" | "unwrap_or_default", _) if is_fallible(receiver) => {
            (Rule::SilentFallback, handler::FALLBACK)
        }
        // Only `Result`'s version hands the closure an argument.
        ("unwrap_or_else", Some((name, body))) if !name.is_empty() => {
            let handler = Handler {
                span: method.through(call),
                context: call,
                caught: Some(name),
                body: body.statements(),
            };
            handler.check_silence(effect, scan);
            return Some(());
        }
        ("unwrap", _) if call.arguments().is_empty() => (Rule::Unwrap, UNWRAP),
        // Parsers have an `expect` of their own, which takes a token or returns a `Result`.
        ("expect", _) if argument?.text().contains('"') && scan.parent()?.kind() != "try_expression" => {
            (Rule::Unwrap, UNWRAP)
        }
        _ => return None,
    };
    scan.report(rule, method.through(call), call, message);
    Some(())
}

/// A macro's arguments are bare tokens, so `.unwrap()` there is a name beside a pair of brackets.
fn check_macro_arguments<'t>(tokens: Node<'t>, scan: &mut Scan<'t>) -> Option<()> {
    for &[name, arguments] in tokens.children().array_windows() {
        let is_unwrap = name.text() == "unwrap" && arguments.text() == "()"
            || name.text() == "expect" && arguments.text().starts_with("(\"");
        if is_unwrap && tokens.text()[..name.range().start - tokens.range().start].ends_with('.') {
            scan.report(Rule::Unwrap, name.through(arguments), tokens, UNWRAP);
        }
    }
    Some(())
}

fn check_discard<'t>(declaration: Node<'t>, scan: &mut Scan<'t>) -> Option<()> {
    if declaration.field_text("pattern")? == "_" && is_fallible(declaration.field("value")?) {
        scan.report(Rule::SwallowedError, declaration.range(), declaration, handler::SWALLOWED);
    }
    Some(())
}

fn step(statement: Node<'_>) -> Option<Step<'_>> {
    match statement.kind() {
        "attribute_item" => Some(Step::Attribute),
        "if_expression" => Step::branch(statement, |last| {
            matches!(last.kind(), "return_expression" | "continue_expression" | "break_expression")
                || last.kind() == "macro_invocation"
                    && called(last).is_some_and(|name| PANICS.contains(&name))
        }),
        "macro_invocation" => {
            let name = called(statement)?;
            let tokens = statement.child("token_tree")?.text();
            let arguments = tokens.get(1..tokens.len().checked_sub(1)?)?;
            let first = Condition::first_argument(arguments)?;
            let second = || Condition::first_argument(arguments.get(first.len() + 1..)?);
            let condition = match name.trim_start_matches("debug_") {
                "assert" => first.into(),
                "assert_eq" => format!("{first} == {}", second()?),
                "assert_ne" => format!("{first} != {}", second()?),
                _ => return None,
            };
            Some(Step::Assert { condition, enforced: !name.starts_with("debug_") })
        }
        "let_declaration" => {
            let (name, value) =
                (statement.field("pattern")?.of("identifier")?.text(), statement.field("value")?);
            let holds = match value.field_text("function").unwrap_or(value.text()) {
                "Some" => ".is_some()".into(),
                "None" => ".is_none()".into(),
                "Ok" => ".is_ok()".into(),
                "Err" => ".is_err()".into(),
                "Vec::new" | "String::new" => ".is_empty()".into(),
                literal if value.kind() == "integer_literal" => format!(" == {literal}"),
                _ => return None,
            };
            Some(Step::Assign(vec![format!("{name}{holds}")]))
        }
        _ => None,
    }
}
