//! What an undo or an apply is asked for, and what it reports.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Where there is a conflict, overwrite what is there.
    pub force: bool,
    /// Write nothing to the workspace.
    pub dry_run: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Written,
    /// Written with the edits that were made to it since.
    Merged,
    Removed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    #[error("it has been changed since, in a way that does not merge")]
    Edited,
    #[error("something else is in its way")]
    InTheWay,
    #[error("what is there now cannot be saved first")]
    Unsaved,
    #[error("no copy of it was kept: it was unreadable, too large, or changed unseen")]
    NotKept,
    #[error("it changed after the task was killed, so that change counts as yours")]
    Later,
    #[error("it holds the only copy of a file that could not be put back")]
    OnlyCopy,
    #[error("git has pruned what it held. If a later task did that, undo that one, and then this one again")]
    Pruned,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// What was done to each file, or would be.
    pub files: Vec<(PathBuf, Action)>,
    /// If there are any, nothing was written.
    pub conflicts: Vec<(PathBuf, Obstacle)>,
    /// What was left as it is while the rest went ahead.
    pub skipped: Vec<(PathBuf, Obstacle)>,
    /// The git folders that were brought back.
    pub repositories: Vec<PathBuf>,
    /// What was done in the other git folders. Each ref and the stash has an entry, and any other subfolder just one.
    pub git: BTreeMap<PathBuf, Action>,
    /// Each ref that the user has moved since, with the new one that holds what the task dropped from it.
    pub rescued: Vec<(PathBuf, String)>,
    /// The refs and repositories that hold what the task added, and so stay.
    pub added: Vec<PathBuf>,
    /// Tool output that the task changed, which undo does not cover.
    pub left: Vec<PathBuf>,
}
