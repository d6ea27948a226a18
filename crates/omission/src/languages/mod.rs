//! The languages, each with its rules in a file of its own.

mod go;
mod java;
mod javascript;
mod python;
mod rust;
mod typescript;

use std::path::Path;

use ast_grep_language::SupportLang;

use crate::guard::ReadStep;
use crate::rule::RuleSet;
use crate::scan::Scan;
use crate::syntax::Node;

pub(crate) struct Language {
    pub(crate) grammar: SupportLang,
    extensions: &'static [&'static str],
    /// False only when no rule can match, which saves the parse: nearly all of the cost.
    pub(crate) may_match: fn(&str, RuleSet) -> bool,
    /// Turns away text that the grammar cannot take.
    pub(crate) admit: fn(&str) -> Result<(), String>,
    /// Applies the rules to one named node.
    pub(crate) visit: for<'t> fn(Node<'t>, &mut Scan<'t>),
    /// The kinds of node that hold a run of statements.
    pub(crate) blocks: &'static [&'static str],
    pub(crate) step: ReadStep,
}

static LANGUAGES: [Language; 7] = [
    python::PYTHON,
    javascript::JAVASCRIPT,
    typescript::TYPESCRIPT,
    typescript::TSX,
    rust::RUST,
    go::GO,
    java::JAVA,
];

impl Language {
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        LANGUAGES.iter()
    }

    pub(crate) fn of(path: &Path) -> Option<&'static Self> {
        let extension = path.extension()?;
        Self::all()
            .find(|language| language.extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
    }
}

fn mentions(text: &str, needles: &[&str]) -> bool {
    needles.iter().any(|needle| text.contains(needle))
}
