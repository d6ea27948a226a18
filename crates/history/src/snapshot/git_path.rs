//! What a path is to git, by its name alone: the repository may be gone.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    /// A loose object, a pack, or a file of Git LFS.
    Object,
    /// Also `HEAD`.
    Ref,
    PackedRefs,
    Reflog,
    Index,
    /// The commits at which a shallow clone's history stops.
    Shallow,
    /// All refs and reflogs, in a repository of that format.
    Reftable,
    /// What can name a program for the host to run.
    Settings,
    /// The state of a merge, a rebase or the like, while it is under way.
    Operation,
    /// Locks, caches and drafts.
    Scratch,
    Other,
}

const OPERATIONS: [&str; 7] =
    ["MERGE_", "rebase-", "REBASE_HEAD", "sequencer", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_"];
const SCRATCH: [&str; 11] = [
    "AUTO_MERGE",
    "COMMIT_EDITMSG",
    "TAG_EDITMSG",
    "SQUASH_MSG",
    "FETCH_HEAD",
    "ORIG_HEAD",
    "gc.",
    "info/refs",
    "lfs/tmp",
    "packed-refs.new",
    "objects/pack/multi-pack-index",
];
/// A submodule's name may hold slashes, so it ends where one of these begins.
const TOP_NAMES: [&str; 17] = [
    "HEAD",
    "branches",
    "config",
    "config.worktree",
    "description",
    "hooks",
    "index",
    "info",
    "lfs",
    "logs",
    "modules",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "shallow",
    "worktrees",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct GitPath<'a> {
    /// The git folder of a repository, of a submodule or of a linked worktree.
    pub folder: &'a Path,
    /// The rest of the path.
    pub name: &'a Path,
    pub part: Part,
    outermost: &'a Path,
}

impl<'a> GitPath<'a> {
    /// `own` is the workspace's git folder, which need not be called `.git`.
    pub fn of(path: &'a Path, own: Option<&Path>) -> Option<Self> {
        let is_git = |folder: &&Path| folder.ends_with(".git") || Some(*folder) == own;
        let outermost = path.ancestors().filter(is_git).last()?;
        let names: Vec<_> = path.strip_prefix(outermost).ok()?.iter().map(OsStrExt::as_bytes).collect();
        let mut rest = &names[..];
        loop {
            rest = match rest {
                [b"worktrees", _, inner @ ..] => inner,
                [b"modules", _, inner @ ..] => {
                    let is_top = |name: &&[u8]| {
                        TOP_NAMES.iter().any(|top| top.as_bytes() == *name)
                            || part(&[name]) == Part::Operation
                    };
                    &inner[inner.iter().position(is_top).unwrap_or(inner.len().saturating_sub(1))..]
                }
                _ => break,
            };
        }
        let folder = path.ancestors().nth(rest.len())?;
        Some(Self { folder, name: path.strip_prefix(folder).ok()?, part: part(rest), outermost })
    }

    /// The folder that the outermost git folder lies in. Empty if that is outside the workspace.
    pub fn work_tree(self) -> &'a Path {
        self.outermost.parent().filter(|parent| parent.is_relative()).unwrap_or(Path::new(""))
    }
}

fn part(names: &[&[u8]]) -> Part {
    let whole = names.join(&b'/');
    let is_among = |starts: &[&str]| starts.iter().any(|start| whole.starts_with(start.as_bytes()));
    match names {
        _ if whole.ends_with(b".lock") || is_among(&SCRATCH) => Part::Scratch,
        [b"objects", b"info", b"alternates"] => Part::Other,
        [b"objects", b"info", ..] => Part::Scratch,
        [b"objects", .., last] if last.starts_with(b"tmp_") || last.starts_with(b".tmp") => Part::Scratch,
        [b"objects", _, ..] | [b"lfs", b"objects", _, ..] => Part::Object,
        [b"HEAD"] | [b"refs", _, ..] => Part::Ref,
        [b"packed-refs"] => Part::PackedRefs,
        [b"logs", _, ..] => Part::Reflog,
        [b"index"] => Part::Index,
        [b"shallow"] => Part::Shallow,
        [b"reftable", ..] => Part::Reftable,
        [] | [b"config" | b"config.worktree" | b"commondir"] | [b"hooks", ..] => Part::Settings,
        _ if is_among(&OPERATIONS) => Part::Operation,
        _ => Part::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_split_at_its_innermost_git_folder() {
        for (folder, name, part) in [
            (".git", "refs/heads/node_modules/x", Part::Ref),
            (".git", "refs/heads/main.lock", Part::Scratch),
            ("a/.git", "objects/pack/pack-1.pack", Part::Object),
            (".git", "objects/ab/tmp_obj_x", Part::Scratch),
            (".git/modules/libs/one", "logs/HEAD", Part::Reflog),
            (".git/modules/index", "index", Part::Index),
            (".git/modules/a/modules/b", "MERGE_HEAD", Part::Operation),
            ("/main/bare/worktrees/objects", "HEAD", Part::Ref),
            ("sub/.git", "", Part::Settings),
        ] {
            let path = Path::new(folder).join(name);
            let found = GitPath::of(&path, Some("/main/bare".as_ref())).unwrap();
            assert_eq!((found.folder, found.name, found.part), (folder.as_ref(), name.as_ref(), part));
        }
        assert_eq!(GitPath::of("a.git/HEAD".as_ref(), None), None);
    }
}
