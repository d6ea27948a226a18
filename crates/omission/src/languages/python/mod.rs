//! Python.

mod sieve;

use std::collections::HashSet;

use ast_grep_language::SupportLang;

use super::Language;
use crate::guard::Step;
use crate::handler::{self, Clause, Effect, Handler, Hierarchy};
use crate::rule::Rule;
use crate::scan::Scan;
use crate::syntax::{Node, last_name};

pub(super) const PYTHON: Language = Language {
    grammar: SupportLang::Python,
    extensions: &["py", "pyi", "pyw"],
    may_match: sieve::may_match,
    admit,
    visit,
    blocks: &["module", "block"],
    step,
};

const EXCEPTIONS: Hierarchy = Hierarchy(&[
    ("BaseException", &["Exception", "KeyboardInterrupt", "SystemExit", "GeneratorExit"]),
    ("Exception", &["ArithmeticError", "AssertionError", "AttributeError", "EOFError", "ImportError"]),
    ("Exception", &["LookupError", "MemoryError", "NameError", "OSError", "RuntimeError", "StopIteration"]),
    ("Exception", &["SyntaxError", "TypeError", "ValueError"]),
    ("ArithmeticError", &["OverflowError", "ZeroDivisionError"]),
    ("ImportError", &["ModuleNotFoundError"]),
    ("LookupError", &["IndexError", "KeyError"]),
    ("OSError", &["BlockingIOError", "ConnectionError", "FileExistsError", "FileNotFoundError"]),
    ("OSError", &["InterruptedError", "PermissionError", "TimeoutError"]),
    ("ConnectionError", &["BrokenPipeError", "ConnectionRefusedError", "ConnectionResetError"]),
    ("RuntimeError", &["NotImplementedError", "RecursionError"]),
    ("ValueError", &["UnicodeError"]),
    ("UnicodeError", &["UnicodeDecodeError", "UnicodeEncodeError"]),
]);
/// Built-in types, each of whose names is also its constructor.
const TYPES: &[&str] = &["str", "bytes", "int", "float", "bool", "list", "dict", "set", "tuple"];
/// The grammar's scanner overruns its 1 KiB of state, and aborts, a little past 380 levels.
const MAX_INDENTS: usize = 300;

fn admit(text: &str) -> Result<(), String> {
    let indents: HashSet<_> =
        text.lines().map(|line| &line[..line.len() - line.trim_start().len()]).collect();
    if indents.len() > MAX_INDENTS {
        return Err(format!("it has more than {MAX_INDENTS} levels of indentation"));
    }
    Ok(())
}

fn visit<'t>(node: Node<'t>, scan: &mut Scan<'t>) {
    match node.kind() {
        "try_statement" => check_try(node, scan),
        "with_item" => check_suppress(node, scan),
        "identifier" if node.text() == "Any" => check_any(node, scan),
        _ => {}
    }
}

fn read_except<'t>(clause: Node<'t>, context: Node<'t>) -> Option<Clause<'t>> {
    let block = clause.of("except_clause")?.child("block")?;
    let (classes, caught) = match clause.field("value") {
        Some(value) if value.kind() == "as_pattern" => {
            (classes(*value.children().first()?), value.field_text("alias"))
        }
        Some(_) => {
            (clause.children().into_iter().filter(|part| *part != block).flat_map(classes).collect(), None)
        }
        None => (vec!["BaseException"], None),
    };
    let mut body = block.statements();
    body.retain(|statement| !is_filler(*statement));
    let raised = body.first().and_then(|first| first.of("raise_statement")).map(Node::children);
    Some(Clause {
        header: clause.through(clause.token(":")?),
        classes,
        rethrows: raised.is_some_and(|parts| parts.iter().all(|part| Some(part.bare().text()) == caught)),
        handler: Handler { span: clause.through(*block.children().last()?), context, caught, body },
    })
}

/// A string or `...` on its own.
fn is_filler(statement: Node) -> bool {
    match statement.bare() {
        string if string.kind() == "string" => string.child("interpolation").is_none(),
        other => other.kind() == "ellipsis",
    }
}

fn classes(value: Node<'_>) -> Vec<&str> {
    let value = value.bare();
    let each = value.of("tuple").map_or(vec![value], Node::children);
    each.into_iter().map(|class| class.text().trim_start_matches("builtins.")).collect()
}

fn is_broad(class: &str) -> bool {
    matches!(class, "Exception" | "BaseException")
}

fn check_try<'t>(statement: Node<'t>, scan: &mut Scan<'t>) {
    let clauses: Vec<_> =
        statement.children().into_iter().filter_map(|part| read_except(part, statement)).collect();
    EXCEPTIONS.check_pass_through(&clauses, scan);
    for clause in clauses {
        if clause.classes.iter().copied().any(is_broad) {
            scan.report(Rule::BroadCatch, clause.header, statement, handler::BROAD);
        }
        // These two end an iteration; they are not failures.
        if !clause.classes.iter().all(|class| matches!(*class, "StopIteration" | "StopAsyncIteration")) {
            clause.handler.check_silence(effect, scan);
        }
    }
}

fn effect(statement: Node) -> Effect {
    match statement.kind() {
        "continue_statement" => Effect::Nothing,
        "return_statement" => handler::returned(statement),
        "assignment" | "import_statement" | "import_from_statement" => Effect::Value,
        _ => Effect::Other,
    }
}

fn check_suppress<'t>(item: Node<'t>, scan: &mut Scan<'t>) {
    if let Some(call) = item.field("value").and_then(|value| value.of("call"))
        && matches!(call.field_text("function"), Some("suppress" | "contextlib.suppress"))
    {
        let context = scan.ancestors().nth(1).unwrap_or(item);
        scan.report(Rule::SwallowedError, call.range(), context, handler::SWALLOWED);
        if call.arguments().iter().any(|class| is_broad(class.text())) {
            scan.report(Rule::BroadCatch, call.range(), context, handler::BROAD);
        }
    }
}

fn check_any<'t>(name: Node<'t>, scan: &mut Scan<'t>) {
    let is_cast =
        |node: &Node| node.kind() == "call" && node.field_text("function").map(last_name) == Some("cast");
    let typed = scan.ancestors().take_while(|node| node.kind() != "block");
    let context = typed.filter(|node| node.kind() == "type" || is_cast(node)).last();
    if let Some(context) = context {
        scan.report(
            Rule::Any,
            name.range(),
            context,
            "`Any` turns type checking off; replace it with the real type",
        );
    }
}

fn step(statement: Node<'_>) -> Option<Step<'_>> {
    match statement.kind() {
        "assert_statement" => {
            Some(Step::Assert { condition: statement.children().first()?.text().into(), enforced: true })
        }
        "if_statement" => Step::branch(statement, |last| {
            matches!(
                last.kind(),
                "raise_statement" | "return_statement" | "continue_statement" | "break_statement"
            )
        }),
        "assignment" => {
            let (name, value) = (statement.field("left")?.of("identifier")?, statement.field("right")?);
            Some(Step::Assign(after_assignment(name.text(), value.text(), type_of(value)?)))
        }
        _ => None,
    }
}

fn type_of(value: Node<'_>) -> Option<&str> {
    Some(match value.kind() {
        "none" => "None",
        "string" if value.text().starts_with(['"', '\'', 'f']) => "str",
        "integer" | "float" if value.text().ends_with(['j', 'J']) => return None,
        "integer" => "int",
        "true" | "false" => "bool",
        "float" | "list" | "set" | "tuple" => value.kind(),
        "list_comprehension" => "list",
        "dictionary" | "dictionary_comprehension" => "dict",
        "call" => value.field_text("function").filter(|name| TYPES.contains(name))?,
        _ => return None,
    })
}

fn after_assignment(name: &str, value: &str, class: &str) -> Vec<String> {
    if class == "None" {
        return vec![format!("{name} is None")];
    }
    vec![format!("{name} is not None"), format!("isinstance({name}, {class})"), format!("{name} == {value}")]
}
