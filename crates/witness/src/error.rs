//! Why the witness could not reach a verdict.

use std::io;
use std::path::PathBuf;

use coldframe_floor::refusal::Refusal;
use coldframe_history::snapshot::{NotATreeId, SnapshotError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    #[error(transparent)]
    Floor(#[from] Refusal),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error(transparent)]
    Tree(#[from] NotATreeId),
    #[error(transparent)]
    Omission(#[from] coldframe_omission::Error),
    #[error("cannot read the rule file {}", path.display())]
    Rules { path: PathBuf, source: io::Error },
    #[error("cannot restore {} in a scratch copy", path.display())]
    Restore { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
}
