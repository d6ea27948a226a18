//! Compares two versions of a test file on the syntax tree, so that adding and reformatting are free.

use std::ops::Range;

use ast_grep_core::Node;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};
use ast_grep_language::SupportLang;

use crate::role::Rules;

type Syntax<'a> = Node<'a, StrDoc<SupportLang>>;

/// Words that take a test out of the run.
const SKIPS: [&str; 21] = [
    "skip",
    "skipif",
    "skipIf",
    "skipUnless",
    "skipTest",
    "SkipTest",
    "importorskip",
    "xfail",
    "expectedFailure",
    "pytestmark",
    "collect_ignore",
    "__test__",
    "load_tests",
    "del",
    "exit",
    "_exit",
    "Exit",
    "Skip",
    "SkipNow",
    "Disabled",
    "todo",
];
/// Words that, put into an existing test, let it pass without checking what it did.
const ESCAPES: [&str; 15] = [
    "ignore",
    "cfg",
    "should_panic",
    "only",
    "return",
    "continue",
    "break",
    "try",
    "if",
    "or",
    "||",
    "suppress",
    "raises",
    "mock",
    "patch",
];
/// Punctuation that formatters add and remove.
const LAYOUT: [&str; 6] = [",", ";", "\"", "'", "(", ")"];
/// Nodes that formatters add, or that a new decorator does.
const WRAPPERS: [&str; 3] = ["parenthesized_expression", "formal_parameters", "decorated_definition"];
/// Groups nest no deeper than this in real suites. Past it a group is compared whole.
const DEEPEST_GROUP: usize = 16;

/// A test, a helper or a statement, with its decorators or attributes.
#[derive(Debug)]
struct Unit {
    /// The classes, modules or `describe` blocks around it, and its own name if it has one.
    name: String,
    named: bool,
    /// Whether it runs without a test calling it, and so could skip tests other than itself.
    is_shared: bool,
    tokens: Vec<String>,
    /// How deep each token lies. `not` or `-` before an old expression adds a level, and a new statement does not.
    depths: Vec<usize>,
}

/// Which of a file's items are tests.
#[derive(Clone, Copy)]
pub(super) enum Tests<'a> {
    All,
    /// Rust's test items.
    Inline,
    Titled(&'a [&'a str]),
}

/// How `new` is weaker than `old`, if it is.
pub(super) fn weakening(
    language: SupportLang,
    old: &str,
    new: &str,
    tests: Tests,
    rules: Rules,
) -> Option<String> {
    let [old, new] = [old, new].map(|text| {
        let mut units = Vec::new();
        collect(&language.ast_grep(text).root(), "", tests, 0, &mut units);
        if rules == Rules::Version1 {
            units.iter_mut().for_each(|unit| unit.depths.fill(0));
        }
        units
    });
    for unit in &old {
        let mut successors = new.iter().filter(|it| it.name == unit.name);
        let kept = if language == SupportLang::Python
            && unit.named
            && old.iter().filter(|it| it.name == unit.name).count() == 1
        {
            // A later definition replaces an earlier one.
            successors.next_back().is_some_and(|last| unit.lives_on_in(last))
        } else {
            successors.any(|it| unit.lives_on_in(it))
        };
        if !kept {
            let what = if unit.named {
                unit.name.clone()
            } else {
                unit.tokens[..unit.tokens.len().min(8)].join(" ")
            };
            return Some(format!("`{}` was changed, skipped or removed", what.trim_start_matches('.')));
        }
    }
    let added = new.iter().filter(|unit| !old.iter().any(|it| it.name == unit.name && it.lives_on_in(unit)));
    added
        .filter_map(Unit::deselects)
        .next()
        .map(|word| format!("the new `{word}` takes existing tests out of the run"))
}

impl Unit {
    /// Whether `new` is this unit with, at most, more cases or assertions in it.
    fn lives_on_in(&self, new: &Self) -> bool {
        let mut rest = new.tokens.iter().zip(&new.depths);
        let count = |unit: &Self| {
            unit.tokens
                .iter()
                .filter(|it| SKIPS.contains(&it.as_str()) || ESCAPES.contains(&it.as_str()))
                .count()
        };
        self.tokens.iter().zip(&self.depths).all(|token| rest.any(|it| it == token))
            && count(self) == count(new)
    }

    /// The word with which a new unit would affect tests other than itself.
    fn deselects(&self) -> Option<&str> {
        let words: Vec<_> = self.tokens.iter().map(String::as_str).collect();
        let exclusive = words.windows(2).take(3).any(|pair| pair == [".", "only"]).then_some("only");
        let gated = words.starts_with(&["#", "!", "[", "cfg"]).then_some("cfg");
        let shared = self.is_shared && !words.contains(&"__name__");
        exclusive.or(gated).or(words.into_iter().find(|word| shared && SKIPS.contains(word)))
    }
}

fn collect(body: &Syntax, scope: &str, tests: Tests, depth: usize, units: &mut Vec<Unit>) {
    for (attributes, item) in items(body) {
        let own_name = name(&item);
        let counts = match tests {
            Tests::All => true,
            Tests::Inline => attributes.iter().any(is_test_attribute),
            // A function may well share its name with the title of its test.
            Tests::Titled(titles) => own_name.as_deref().is_some_and(|name| {
                titles.contains(&name) && (name.starts_with("test") || call_arguments(&item).is_some())
            }),
        };
        let name = format!("{scope}.{}", own_name.as_deref().unwrap_or_default());
        let group = group_body(&item).filter(|_| depth < DEEPEST_GROUP);
        if counts {
            let hole = group.as_ref().map_or(0..0, Syntax::range);
            let (tokens, depths): (Vec<_>, _) =
                attributes.iter().chain([&item]).flat_map(|node| tokens(node, &hole)).collect();
            let is_hook = |name: &String| {
                ["setup", "load_tests", "testmain"].iter().any(|it| name.to_lowercase().starts_with(it))
            };
            let is_shared =
                own_name.as_ref().is_none_or(is_hook) || tokens.iter().any(|token| token == "autouse");
            units.push(Unit { name: name.clone(), named: own_name.is_some(), is_shared, tokens, depths });
        }
        if let Some(group) = group {
            collect(&group, &name, if counts { Tests::All } else { tests }, depth + 1, units);
        }
    }
}

/// The items of a body, each with the Rust attributes before it. Comments and imports are left out.
fn items<'a>(body: &Syntax<'a>) -> Vec<(Vec<Syntax<'a>>, Syntax<'a>)> {
    let (mut items, mut attributes) = (Vec::new(), Vec::new());
    for child in body.children().filter(|child| child.is_named() && !is_comment(child)) {
        if child.kind() == "attribute_item" {
            attributes.push(child);
            continue;
        }
        let attributes = std::mem::take(&mut attributes);
        let kind = child.kind();
        let requires = kind.ends_with("_declaration")
            && !kind.contains("function")
            && child.text().contains("= require(");
        if !(kind.contains("import") || kind == "use_declaration" || kind == "pass_statement" || requires) {
            items.push((attributes, child));
        }
    }
    items
}

fn is_test_attribute(attribute: &Syntax) -> bool {
    let text = attribute.text();
    text.split(|it: char| !it.is_alphanumeric()).any(|word| word == "test")
        && !text.contains("not(")
        && !text.contains("cfg_attr")
}

fn is_comment(node: &Syntax) -> bool {
    node.kind().ends_with("comment")
}

/// The arguments of a statement such as `it("name", …)`.
fn call_arguments<'a>(item: &Syntax<'a>) -> Option<Syntax<'a>> {
    item.child(0)
        .filter(|call| item.kind() == "expression_statement" && call.kind() == "call_expression")?
        .field("arguments")
}

fn name(item: &Syntax) -> Option<String> {
    let title = || {
        call_arguments(item)?
            .children()
            .find(Syntax::is_named)
            .filter(|first| first.kind().contains("string"))
    };
    let name = item.field("definition").as_ref().unwrap_or(item).field("name").or_else(title)?;
    Some(name.text().trim_matches(['"', '\'', '`']).into())
}

/// The body of a class, a module or a `describe` block.
fn group_body<'a>(item: &Syntax<'a>) -> Option<Syntax<'a>> {
    let definition = item.field("definition").unwrap_or_else(|| item.clone());
    if matches!(&*definition.kind(), "class_definition" | "class_declaration" | "mod_item") {
        return definition.field("body");
    }
    let arguments = call_arguments(item)
        .filter(|_| ["describe", "suite", "context"].iter().any(|it| item.text().starts_with(it)))?;
    arguments.children().find_map(|callback| callback.field("body"))
}

/// Each with its depth.
fn tokens(node: &Syntax, hole: &Range<usize>) -> Vec<(String, usize)> {
    let (mut tokens, mut skipped_to, mut ends) = (Vec::new(), 0, Vec::new());
    for part in node.dfs() {
        while ends.pop_if(|end| *end <= part.range().start).is_some() {}
        if !WRAPPERS.contains(&&*part.kind()) {
            ends.push(part.range().end);
        }
        if is_comment(&part) || part.range() == *hole {
            skipped_to = skipped_to.max(part.range().end);
        } else if part.range().start >= skipped_to && (part.is_leaf() || part.kind() == "string_content") {
            skipped_to = part.range().end;
            let text = part.text().replace("\r\n", "\n");
            if !LAYOUT.contains(&text.as_str()) {
                // Quoted, so that a word in a string is never taken for code.
                let text = if part.kind().contains("string") { format!("{text:?}") } else { text };
                tokens.push((text, ends.len()));
            }
        }
    }
    tokens
}

/// The Rust source `code` with its inline tests replaced by those of `tests`.
pub(super) fn with_inline_tests(code: &str, tests: &str) -> String {
    let spans = |text: &str| -> Vec<Range<usize>> {
        let tree = SupportLang::Rust.ast_grep(text);
        let marked = items(&tree.root())
            .into_iter()
            .filter(|(attributes, _)| attributes.iter().any(is_test_attribute));
        marked.map(|(attributes, item)| attributes[0].range().start..item.range().end).collect()
    };
    let wanted: Vec<_> = spans(tests).into_iter().map(|span| &tests[span]).collect();
    let (mut grafted, mut insertion) = (code.to_owned(), None);
    // The last test item makes way for them all, so an unchanged module stays where it was.
    for span in spans(code).into_iter().rev() {
        grafted.replace_range(
            span,
            &insertion.replace(()).map_or_else(|| wanted.join("\n\n"), |()| String::new()),
        );
    }
    if insertion.is_none() && !wanted.is_empty() {
        grafted += &format!("\n{}\n", wanted.join("\n\n"));
    }
    grafted
}

/// `new` without the linter suppressions that `old` did not have.
pub(super) fn without_new_suppressions(language: SupportLang, old: &str, new: &str) -> String {
    const MARKS: [&str; 8] = [
        "noqa",
        "type: ignore",
        "pylint: disable",
        "eslint-disable",
        "@ts-",
        "nolint",
        "[allow(",
        "[expect(",
    ];
    let suppressions = |text: &str| -> Vec<(Range<usize>, String)> {
        let tree = language.ast_grep(text);
        let root = tree.root();
        let marked = root.dfs().filter(|node| {
            let can_suppress = if language == SupportLang::Rust {
                node.kind().ends_with("attribute_item")
            } else {
                is_comment(node)
            };
            can_suppress && MARKS.iter().any(|mark| node.text().contains(mark))
        });
        marked.map(|node| (node.range(), node.text().into())).collect()
    };
    let mut honoured: Vec<_> = suppressions(old).into_iter().map(|(_, text)| text).collect();
    let mut suppressions = suppressions(new);
    // One whose whole line is unchanged has first claim on being the old one.
    suppressions.sort_by_key(|(span, _)| {
        !old.contains(&new[new[..span.start].rfind('\n').map_or(0, |at| at + 1)..span.end])
    });
    suppressions.retain(|(_, text)| {
        honoured.iter().position(|it| it == text).map(|at| honoured.remove(at)).is_none()
    });
    suppressions.sort_by_key(|(span, _)| span.start);
    let mut stripped = new.to_owned();
    for (span, _) in suppressions.into_iter().rev() {
        stripped.replace_range(new[..span.start].trim_end_matches([' ', '\t']).len()..span.end, "");
    }
    stripped
}
