//! Files whose meaning rests on each other, so that one is noted with the rest, and goes back with them.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use coldframe_hostfs::nofollow;
use rustix::fs::OFlags;

use super::git_path::{GitPath, Part};
use super::writer::open;

/// SQLite keeps recent writes in these, beside the database. With another's, it is corrupt.
const SIDECARS: [&str; 3] = ["-wal", "-shm", "-journal"];
const SQLITE_HEADER: [u8; 16] = *b"SQLite format 3\0";

/// The database that `path` would be a sidecar of, or else `path`.
fn database(path: &Path) -> &Path {
    let stem = SIDECARS.iter().find_map(|end| path.as_os_str().as_bytes().strip_suffix(end.as_bytes()));
    stem.map_or(path, |stem| OsStr::from_bytes(stem).as_ref())
}

pub(super) fn sidecars(database: &Path) -> [PathBuf; 3] {
    SIDECARS.map(|end| OsStr::from_bytes(&[database.as_os_str().as_bytes(), end.as_bytes()].concat()).into())
}

/// What must be noted when `path` is. `git` says what that is to git, if anything.
pub(super) fn of(root: &File, path: &Path, git: Option<GitPath<'_>>) -> Vec<PathBuf> {
    match git {
        // A ref's own file outranks its line in that table.
        Some(GitPath { part: Part::Ref, folder, .. }) => vec![folder.join("packed-refs")],
        Some(GitPath { part: Part::PackedRefs, folder, .. }) => files_under(root, &folder.join("refs")),
        None if is_sqlite(root, database(path)) => {
            sidecars(database(path)).into_iter().chain([database(path).into()]).collect()
        }
        _ => Vec::new(),
    }
}

fn is_sqlite(root: &File, path: &Path) -> bool {
    let mut header = [0; SQLITE_HEADER.len()];
    let file = nofollow::open_file(root, path).ok().flatten();
    file.is_some_and(|(file, _)| file.read_exact_at(&mut header, 0).is_ok()) && header == SQLITE_HEADER
}

fn files_under(root: &File, folder: &Path) -> Vec<PathBuf> {
    let entries = open(root, folder, OFlags::DIRECTORY).and_then(nofollow::entries).unwrap_or_default();
    let paths = entries.into_iter().map(|(name, kind)| (folder.join(name), kind));
    paths.flat_map(|(path, kind)| if kind.is_dir() { files_under(root, &path) } else { vec![path] }).collect()
}
