//! Java.

use ast_grep_language::SupportLang;

use super::{Language, mentions};
use crate::guard::Step;
use crate::handler::{self, Clause, Effect, Handler, Hierarchy};
use crate::rule::Rule;
use crate::scan::Scan;
use crate::syntax::{Node, last_name};

pub(super) const JAVA: Language = Language {
    grammar: SupportLang::Java,
    extensions: &["java"],
    may_match: |text, rules| {
        mentions(text, &["catch", "assert", "requireNonNull", "if"])
            || rules.has(Rule::Unwrap) && mentions(text, &["get", "orElseThrow"])
            || rules.has(Rule::Unsafe) && text.contains("Unsafe")
    },
    admit: |_| Ok(()),
    visit,
    blocks: &["block", "constructor_body"],
    step,
};

const EXCEPTIONS: Hierarchy = Hierarchy(&[
    ("Throwable", &["Exception", "Error"]),
    ("Exception", &["RuntimeException", "IOException", "InterruptedException", "SQLException"]),
    ("Exception", &["TimeoutException", "ExecutionException"]),
    ("IOException", &["FileNotFoundException", "EOFException", "SocketTimeoutException"]),
    ("RuntimeException", &["IllegalArgumentException", "IllegalStateException", "NullPointerException"]),
    ("IllegalArgumentException", &["NumberFormatException"]),
]);
/// Standard methods that return an `Optional`.
const OPTIONAL_SOURCES: &[&str] = &["findFirst", "findAny", "ofNullable", "max", "min", "average"];

fn visit<'t>(node: Node<'t>, scan: &mut Scan<'t>) {
    match node.kind() {
        "try_statement" | "try_with_resources_statement" => check_try(node, scan),
        "method_invocation" if scan.wants(Rule::Unwrap) => {
            if let Some(method) = node.field("name").filter(|method| is_unwrap(node, method.text(), scan)) {
                let message = "this throws when the Optional is empty; remove it and handle the empty case";
                scan.report(Rule::Unwrap, method.through(node), node, message);
            }
        }
        "type_identifier" | "identifier" if node.text() == "Unsafe" => {
            let message = "`Unsafe` opts out of memory safety; remove it and use a checked API";
            scan.report(Rule::Unsafe, node.range(), scan.parent().unwrap_or(node), message);
        }
        _ => {}
    }
}

fn read_catch<'t>(clause: Node<'t>, context: Node<'t>) -> Option<Clause<'t>> {
    let parameter = clause.of("catch_clause")?.child("catch_formal_parameter")?;
    let classes = parameter.child("catch_type")?.children();
    let (block, caught) = (clause.field("body")?, parameter.field_text("name"));
    let body = block.statements();
    let thrown = body.first().and_then(|first| first.of("throw_statement")?.only_child());
    Some(Clause {
        header: clause.up_to(block),
        classes: classes.into_iter().map(|class| last_name(class.text())).collect(),
        rethrows: thrown.is_some_and(|error| Some(error.bare().text()) == caught),
        handler: Handler { span: clause.range(), context, caught, body },
    })
}

fn check_try<'t>(statement: Node<'t>, scan: &mut Scan<'t>) {
    let clauses: Vec<_> =
        statement.children().into_iter().filter_map(|part| read_catch(part, statement)).collect();
    EXCEPTIONS.check_pass_through(&clauses, scan);
    for clause in clauses {
        let is_broad = |class: &&str| matches!(*class, "Throwable" | "Exception" | "RuntimeException");
        if clause.classes.iter().any(is_broad) && !clause.rethrows {
            scan.report(Rule::BroadCatch, clause.header, statement, handler::BROAD);
        }
        clause.handler.check_silence(effect, scan);
    }
}

fn effect(statement: Node) -> Effect {
    match statement.kind() {
        "continue_statement" => Effect::Nothing,
        "return_statement" => handler::returned(statement),
        "assignment_expression" => Effect::Value,
        _ => Effect::Other,
    }
}

fn is_unwrap(call: Node, method: &str, scan: &Scan) -> bool {
    let is_optional = |receiver: Node| match receiver.kind() {
        "identifier" => is_declared_optional(receiver.text(), scan),
        _ => receiver.field_text("name").is_some_and(|source| OPTIONAL_SOURCES.contains(&source)),
    };
    match method {
        "orElseThrow" => call.arguments().is_empty(),
        "get" | "getAsInt" | "getAsLong" | "getAsDouble" => {
            call.arguments().is_empty() && call.field("object").is_some_and(is_optional)
        }
        _ => false,
    }
}

/// Whether the enclosing method declares `name` as an `Optional` and never asks whether it is there.
fn is_declared_optional(name: &str, scan: &Scan) -> bool {
    let declares = |node: Node| {
        node.field_text("type").is_some_and(|class| class.starts_with("Optional"))
            && node.field("declarator").unwrap_or(node).field_text("name") == Some(name)
    };
    scan.ancestors().find(|node| node.kind() == "method_declaration").is_some_and(|method| {
        !mentions(method.text(), &[&format!("{name}.isPresent"), &format!("{name}.isEmpty")])
            && method.descendants().any(declares)
    })
}

fn step(statement: Node<'_>) -> Option<Step<'_>> {
    let assignment = |name: Node, value: Node| {
        let name = name.of("identifier")?.text();
        let holds = match value.kind() {
            "object_creation_expression" | "array_creation_expression" | "string_literal" => "!= null".into(),
            "null_literal" | "decimal_integer_literal" => format!("== {}", value.text()),
            _ => return None,
        };
        Some(Step::Assign(vec![format!("{name} {holds}")]))
    };
    match statement.kind() {
        "if_statement" => Step::branch(statement, |last| {
            matches!(
                last.kind(),
                "throw_statement" | "return_statement" | "continue_statement" | "break_statement"
            )
        }),
        "assert_statement" => {
            Some(Step::Assert { condition: statement.children().first()?.text().into(), enforced: false })
        }
        "method_invocation" if statement.field_text("name")? == "requireNonNull" => {
            let condition = format!("{} != null", statement.arguments().first()?.text());
            Some(Step::Assert { condition, enforced: true })
        }
        "local_variable_declaration" => {
            let declarator = statement.children().pop()?;
            assignment(declarator.field("name")?, declarator.field("value")?)
        }
        "assignment_expression" if statement.field_text("operator")? == "=" => {
            assignment(statement.field("left")?, statement.field("right")?)
        }
        _ => None,
    }
}
