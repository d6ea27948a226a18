//! Path rules, read as `.gitignore` reads them: a rule covers what it names and all below it, and one with no
//! inner slash applies at any depth.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

/// A list of path rules, compiled once.
#[derive(Debug, Clone, Default)]
pub struct Globs {
    rules: Vec<String>,
    set: GlobSet,
}

impl Globs {
    pub fn new(rules: &[String]) -> Self {
        let mut set = GlobSetBuilder::new();
        for rule in rules {
            // Files and flags are checked on reading. An agent's rule that is no glob names a file as it stands.
            let literal = || compile(&globset::escape(rule).replace('\\', r"\\"));
            set.add(compile(rule).or_else(|_| literal()).unwrap_or_else(|_| everything()));
        }
        match set.build() {
            Ok(set) => Self { rules: rules.to_vec(), set },
            // Too large to compile: fail closed.
            Err(_) => Self::new(&["**".into()]),
        }
    }

    /// The rules that cover `path`, which is relative to the workspace.
    pub fn covering(&self, path: &Path) -> impl Iterator<Item = &str> {
        path.ancestors().flat_map(|path| self.set.matches(path)).map(|index| self.rules[index].as_str())
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.covering(path).next().is_some()
    }
}

fn everything() -> Glob {
    Glob::new("**").expect("`**` is a glob")
}

fn compile(rule: &str) -> Result<Glob, globset::Error> {
    let bare = rule.trim_end_matches('/');
    let anchored = bare.strip_prefix("./").unwrap_or(bare).trim_start_matches('/');
    let glob = match anchored {
        "" | "." | "**" => "**".to_owned(),
        _ if bare.contains('/') => anchored.to_owned(),
        _ => format!("**/{bare}"),
    };
    GlobBuilder::new(&glob).literal_separator(true).build()
}

pub(super) fn is_valid(rule: &str) -> bool {
    !rule.is_empty() && !rule.split('/').any(|part| part == "..") && compile(rule).is_ok()
}
