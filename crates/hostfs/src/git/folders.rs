//! Finds a work tree's git folders without running git.
//!
//! An agent can write `.git`, so a folder that it names counts only on evidence kept outside the tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::layout::{read, settings};

pub(crate) fn of_work_tree(root: &Path) -> Vec<PathBuf> {
    let entry = root.join(".git");
    match entry.symlink_metadata() {
        Ok(found) if found.is_dir() => vec![entry],
        Ok(found) if found.is_file() => named_by(&entry, root).unwrap_or_default(),
        _ => Vec::new(),
    }
}

fn named_by(entry: &Path, root: &Path) -> Option<Vec<PathBuf>> {
    let own = resolve(root, read(entry)?.strip_prefix(b"gitdir:")?)?;
    if own.starts_with(root) {
        return Some(vec![own]);
    }
    if let Some(link) = read(&own.join("gitdir")) {
        let shared = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?.to_owned();
        let links_back = resolve(&own, &link)? == entry && !root.starts_with(&own);
        return (links_back && shared.join("objects").is_dir()).then(|| vec![own, shared]);
    }
    (submodule_work_tree(&own)? == root).then(|| vec![own])
}

/// A submodule's folder links back through `core.worktree`.
fn submodule_work_tree(git_dir: &Path) -> Option<PathBuf> {
    let setting = settings(&git_dir.join("config")).into_iter().find(|it| it.key == b"core.worktree")?;
    resolve(git_dir, &setting.value?)
}

fn resolve(base: &Path, text: &[u8]) -> Option<PathBuf> {
    base.join(OsStr::from_bytes(text.trim_ascii())).canonicalize().ok()
}
