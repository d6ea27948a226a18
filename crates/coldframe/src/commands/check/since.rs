//! Checks the work tree against a git revision.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{BufRead, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use coldframe_omission::{Checker, Report};
use rayon::prelude::*;

use super::files;
use crate::exit::usage;

/// Each changed path, with the id of the blob that it was.
type Changes = BTreeMap<PathBuf, Option<String>>;

pub(super) fn check(checker: &Checker, root: &Path, revision: &str, paths: &[PathBuf]) -> Result<Report> {
    if let Some(outside) = paths.iter().find(|path| !path.starts_with(root)) {
        let (outside, root) = (outside.display(), root.display());
        return Err(usage(format!("{outside} is outside the workspace {root}; name its own with -C")));
    }
    let mut changes = changes(root, &tree(root, revision)?)?;
    changes.retain(|path, _| checker.reads(path));
    let old = blobs(root, changes.values().flatten())?;
    let check = |(path, id): (&PathBuf, &Option<String>)| {
        let before = id.as_ref().and_then(|id| old.get(id)).map(Vec::as_slice);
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

fn git(root: &Path, arguments: &[&str], input: Stdio) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(arguments);
    let output = command.current_dir(root).stdin(input).output().context("cannot run git")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

fn tree(root: &Path, revision: &str) -> Result<String> {
    let ask =
        |arguments: &[&str]| Ok(String::from_utf8(git(root, arguments, Stdio::null())?)?.trim().to_string());
    ask(&["rev-parse", "--git-dir"])
        .map_err(|error: anyhow::Error| usage(format!("--since needs a git repository: {error:#}")))?;
    match ask(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")]) {
        // Before the first commit everything is new.
        Err(_) if revision == "HEAD" => ask(&["hash-object", "-t", "tree", "--stdin"]),
        Err(_) => Err(usage(format!("--since: git knows no revision `{revision}`"))),
        found => found,
    }
}

fn changes(root: &Path, tree: &str) -> Result<Changes> {
    let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
    let untracked = git(root, &["ls-files", "-z", "--others", "--exclude-standard"], Stdio::null())?;
    let diff =
        git(root, &["diff", "--raw", "-z", "--no-abbrev", "-M", "--relative", tree, "--"], Stdio::null())?;
    let mut changes: Changes = untracked.split(|byte| *byte == 0).map(|name| (path(name), None)).collect();
    let mut fields = diff.split(|byte| *byte == 0);
    while let Some(header) = fields.next()
        && let [old_mode, _, old_id, _, status] = str::from_utf8(header)?.split(' ').collect::<Vec<_>>()[..]
    {
        let name =
            fields.nth(usize::from(status.starts_with('R'))).context("git's list of changes is cut short")?;
        changes.insert(path(name), old_mode.starts_with(":100").then(|| old_id.into()));
    }
    Ok(changes)
}

fn blobs<'a>(root: &Path, ids: impl Iterator<Item = &'a String>) -> Result<BTreeMap<String, Vec<u8>>> {
    // A file, so that git can never be stuck writing while this is stuck feeding it.
    let mut request = tempfile::tempfile()?;
    request.write_all(ids.flat_map(|id| [id, "\n"]).collect::<String>().as_bytes())?;
    request.rewind()?;
    let reply = git(root, &["cat-file", "--batch=%(objectname) %(objectsize)"], request.into())?;
    let (mut rest, mut blobs) = (&reply[..], BTreeMap::new());
    while let Some(header) = (&mut rest).lines().next().transpose()? {
        let entry =
            header.split_once(' ').and_then(|(id, size)| Some((id, rest.split_off(..size.parse().ok()?)?)));
        let (id, content) = entry.with_context(|| format!("git cannot supply an old file: {header}"))?;
        blobs.insert(id.into(), content.into());
        rest.skip_until(b'\n')?;
    }
    Ok(blobs)
}
