//! Checks the work tree against a git revision.

use std::path::{Path, PathBuf};

use anyhow::Result;
use coldframe_broker::usage::usage;
use coldframe_history::snapshot::Kind;
use coldframe_omission::{Checker, Report};
use rayon::prelude::*;

use super::files;
use crate::git::{Git, Renames};

pub(super) fn check(checker: &Checker, root: &Path, revision: &str, paths: &[PathBuf]) -> Result<Report> {
    if let Some(outside) = paths.iter().find(|path| !path.starts_with(root)) {
        let (outside, root) = (outside.display(), root.display());
        return Err(usage(format!("{outside} is outside the workspace {root}; name its own with -C")));
    }
    let git = Git(root);
    let mut changes = git.changes(&git.tree(revision)?, Renames::Followed)?;
    changes.retain(|path, _| checker.reads(path));
    let old = git.blobs(&changes)?;
    let check = |(path, was): (&PathBuf, &Option<(Kind, String)>)| {
        let before = was.as_ref().filter(|(kind, _)| *kind != Kind::Symlink).map(|(_, id)| &old[id][..]);
        let file = root.join(path);
        let is_file = file.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
        match if is_file { files::read(&file) } else { Ok(Vec::new()) } {
            Ok(after) => checker.check(path, before, &after),
            Err(error) => files::not_checked(path, error),
        }
    };
    // Narrowed last, since code may have moved in from a file that was not named.
    let mut report = Report::merge(changes.par_iter().map(check).collect::<Vec<_>>());
    let is_named =
        |path: &Path| paths.is_empty() || paths.iter().any(|named| root.join(path).starts_with(named));
    report.findings.retain(|finding| is_named(&finding.path));
    report.notices.retain(|notice| is_named(&notice.path));
    Ok(report)
}
