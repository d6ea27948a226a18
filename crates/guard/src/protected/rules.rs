//! The paths that policy's `protect` rules match now.

use std::fs;
use std::path::{Component, Path, PathBuf};

use coldframe_floor::policy::Globs;

use crate::names::holds_packages;

#[derive(Debug, Default)]
pub(super) struct Rules {
    globs: Globs,
    /// The folders, relative to the workspace, below which a rule can match.
    starts: Vec<PathBuf>,
}

impl Rules {
    pub(super) fn new(rules: &[String]) -> Self {
        if rules.is_empty() {
            return Self::default();
        }
        let mut starts: Vec<_> = rules.iter().map(|rule| literal_start(rule)).collect();
        starts.sort();
        starts.dedup();
        Self { globs: Globs::new(rules), starts }
    }

    pub(super) fn covers(&self, inner: &Path) -> bool {
        !self.starts.is_empty() && self.globs.covers(inner)
    }

    /// The outermost matches, so that a whole folder takes one mount.
    pub(super) fn matches(&self, root: &Path) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut pending: Vec<_> =
            self.starts.iter().map(|start| (start.clone(), root.join(start).is_dir())).collect();
        while let Some((inner, is_dir)) = pending.pop() {
            let path = root.join(&inner).components().collect::<PathBuf>();
            // No rule spells out a name with a NUL, so one that matches it matches every name.
            if self.globs.covers(&inner) || is_dir && self.globs.covers(&inner.join("\0")) {
                found.push(path);
                continue;
            }
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                let (name, is_dir) = (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                let child = inner.join(&name);
                // git's and the package managers' own files count only where a rule names their folder.
                if is_dir && name != ".git" && !holds_packages(&name) || self.globs.covers(&child) {
                    pending.push((child, is_dir));
                }
            }
        }
        found.sort();
        found
    }
}

fn literal_start(rule: &str) -> PathBuf {
    let rule = rule.trim_end_matches('/');
    let anchored = Path::new(if rule.contains('/') { rule } else { "" }).components();
    let names = anchored.filter(|component| matches!(component, Component::Normal(_)));
    names
        .take_while(|name| !name.as_os_str().to_string_lossy().contains(['*', '?', '[', '{', '\\']))
        .collect()
}
