//! Reads past versions out of a repository, with git on the host.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{BufRead, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use coldframe_broker::usage::usage;
use coldframe_history::snapshot::Kind;
use coldframe_hostfs::git;

/// Each changed path, with the kind and the id of the blob that it was.
pub type Changes = BTreeMap<PathBuf, Option<(Kind, String)>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Renames {
    /// A renamed file is listed once, under its new path, with its old blob.
    Followed,
    Split,
}

pub struct Git<'a>(pub &'a Path);

impl Git<'_> {
    fn run(&self, arguments: &[impl AsRef<OsStr>], input: Stdio) -> Result<Vec<u8>> {
        Ok(git::output(git::command(self.0).args(arguments).stdin(input))?)
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8(self.run(arguments, Stdio::null())?)?.trim().into())
    }

    pub fn tree(&self, revision: &str) -> Result<String> {
        self.ask(&["rev-parse", "--git-dir"])
            .map_err(|error| usage(format!("this needs a git repository: {error:#}")))?;
        match self.ask(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")]) {
            // Before the first commit everything is new.
            Err(_) if revision == "HEAD" => self.ask(&["hash-object", "-t", "tree", "--stdin"]),
            Err(_) => Err(usage(format!("--since: git knows no revision `{revision}`"))),
            found => found,
        }
    }

    /// The commit at which `HEAD` parted from `revision`.
    pub fn merge_base(&self, revision: &str) -> Result<String> {
        self.ask(&["merge-base", "--end-of-options", revision, "HEAD"]).map_err(|_| {
            usage(format!("--since: `{revision}` and HEAD share no commit. In a shallow clone, run `git fetch --unshallow`"))
        })
    }

    /// How the work tree differs from `tree`. Submodules are left out.
    pub fn changes(&self, tree: &str, renames: Renames) -> Result<Changes> {
        let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
        let untracked = self.run(&["ls-files", "-z", "--others", "--exclude-standard"], Stdio::null())?;
        let renames = if renames == Renames::Followed { "-M" } else { "--no-renames" };
        let diff =
            ["diff", "--raw", "-z", "--no-abbrev", "--ignore-submodules", renames, "--relative", tree, "--"];
        let diff = self.run(&diff, Stdio::null())?;
        let untracked = untracked.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        let mut changes: Changes = untracked.map(|name| (path(name), None)).collect();
        let mut fields = diff.split(|byte| *byte == 0);
        while let Some(header) = fields.next()
            && let [old_mode, _, old_id, _, status] =
                str::from_utf8(header)?.split(' ').collect::<Vec<_>>()[..]
        {
            let name = fields
                .nth(usize::from(status.starts_with('R')))
                .context("git's list of changes is cut short")?;
            let kind = match old_mode {
                ":100644" => Some(Kind::File),
                ":100755" => Some(Kind::Executable),
                ":120000" => Some(Kind::Symlink),
                _ => None,
            };
            changes.insert(path(name), kind.map(|kind| (kind, old_id.into())));
        }
        Ok(changes)
    }

    /// A file of `tree` as a checkout would write it, line ends included.
    pub fn checked_out(&self, tree: &str, path: &Path) -> Result<Vec<u8>> {
        let file = Path::new(&format!("{tree}:.")).join(path);
        self.run(&["cat-file".as_ref(), "--filters".as_ref(), file.as_os_str()], Stdio::null())
    }

    /// The old content of each of `changes`, by its id.
    pub fn blobs(&self, changes: &Changes) -> Result<BTreeMap<String, Vec<u8>>> {
        // A file, so that git can never be stuck writing while this is stuck feeding it.
        let mut request = tempfile::tempfile()?;
        request.write_all(
            changes.values().flatten().flat_map(|(_, id)| [id, "\n"]).collect::<String>().as_bytes(),
        )?;
        request.rewind()?;
        let reply = self.run(&["cat-file", "--batch=%(objectname) %(objectsize)"], request.into())?;
        let (mut rest, mut blobs) = (&reply[..], BTreeMap::new());
        while let Some(header) = (&mut rest).lines().next().transpose()? {
            let entry = header
                .split_once(' ')
                .and_then(|(id, size)| Some((id, rest.split_off(..size.parse().ok()?)?)));
            let (id, content) = entry.with_context(|| format!("git cannot supply an old file: {header}"))?;
            blobs.insert(id.into(), content.into());
            rest.skip_until(b'\n')?;
        }
        Ok(blobs)
    }
}
