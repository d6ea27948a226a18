//! Finds and checks whole files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use coldframe_broker::usage::usage;
use coldframe_omission::{Checker, MAX_FILE_BYTES, Notice, Report};
use ignore::{DirEntry, WalkBuilder};
use rayon::prelude::*;

pub(super) fn locate(base: &Path, path: &Path) -> anyhow::Result<PathBuf> {
    base.join(path).canonicalize().map_err(|error| usage(format!("cannot check {}: {error}", path.display())))
}

/// Stops just past the checker's limit, which is enough for it to refuse the file.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (file, limit) = (File::open(path)?, MAX_FILE_BYTES as u64 + 1);
    let mut content = Vec::with_capacity(file.metadata()?.len().min(limit) as usize);
    file.take(limit).read_to_end(&mut content)?;
    Ok(content)
}

pub(super) fn not_checked(path: &Path, cause: impl std::fmt::Display) -> Report {
    Notice { path: path.into(), message: format!("not checked: {cause}") }.into()
}

pub(super) fn check(checker: &Checker, root: &Path, paths: &[PathBuf]) -> Report {
    let shown = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_path_buf();
    let (mut files, mut skipped) = (BTreeSet::new(), Vec::new());
    let whole_workspace = [root.into()];
    for start in if paths.is_empty() { &whole_workspace } else { paths } {
        let mut walk = WalkBuilder::new(start);
        for entry in walk.hidden(false).require_git(false).filter_entry(|entry| !is_foreign(entry)).build() {
            match entry {
                Err(error) => skipped.push(not_checked(start, error)),
                Ok(entry) if !entry.file_type().is_some_and(|kind| kind.is_file()) => {}
                Ok(entry) if checker.reads(entry.path()) => {
                    files.insert(entry.into_path());
                }
                Ok(entry) if entry.depth() == 0 => {
                    skipped.push(not_checked(&shown(start), "no rule reads this kind of file"));
                }
                Ok(_) => {}
            }
        }
    }
    let check = |path: &PathBuf| match read(path) {
        Ok(content) => checker.check_whole(shown(path), &content),
        Err(error) => not_checked(&shown(path), error),
    };
    let reports: Vec<_> = files.iter().par_bridge().map(check).collect();
    Report::merge(reports.into_iter().chain(skipped))
}

/// Git's own folder and installed packages, which are entered only when they are named.
fn is_foreign(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
        && (entry.file_name() == ".git"
            || entry.file_name() == "node_modules"
            || entry.path().join("pyvenv.cfg").exists())
}
