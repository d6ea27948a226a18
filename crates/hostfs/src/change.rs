//! What a program in the jail is about to do to the tree.

use std::path::PathBuf;

/// Each path is absolute, and has no symlink before its last name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// It is about to be made, written or removed.
    Content(PathBuf),
    /// Its mode, owner, times or extended attributes.
    Attributes(PathBuf),
    Move {
        from: PathBuf,
        to: PathBuf,
    },
}
