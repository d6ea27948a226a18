//! Makes a detached copy of the workspace for one task to work in.

use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use coldframe_hostfs::workspace::Workspace;
use coldframe_hostfs::{git, state};

use crate::snapshot::{STORE, SnapshotError, Snapshots};
use crate::tasks::{TASKS, TaskDir, TaskError, Worktree, at};

#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    #[error("git could not set up the worktree: {0}")]
    Git(io::Error),
    #[error(transparent)]
    Task(#[from] TaskError),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
}

/// Copies the workspace as it stands, uncommitted work included. In git, the copy is a linked worktree at HEAD.
pub fn create(origin: &Workspace, task: &TaskDir) -> Result<Workspace, WorktreeError> {
    let worktree = Worktree::reserve(origin, task)?;
    fill(&worktree, origin).inspect_err(|_| drop(worktree.remove(origin)))
}

fn fill(worktree: &Worktree, origin: &Workspace) -> Result<Workspace, WorktreeError> {
    let path = worktree.path();
    state::make_folder(path).map_err(at(path))?;
    register(path, origin).map_err(WorktreeError::Git)?;
    let copy = origin.another(path).map_err(TaskError::from)?;
    Snapshots::open(origin)?.copy_to(copy.root())?;
    // The copy shares its origin's history, so equal files are stored once and `log` works from both.
    let own = copy.own_state_dir();
    state::make_folder(own).map_err(at(own))?;
    for name in [STORE, TASKS] {
        symlink(origin.own_state_dir().join(name), own.join(name)).map_err(at(own))?;
    }
    worktree.mark_ready()?;
    Ok(copy)
}

/// Git checks nothing out, so none of the repository's filters runs outside the jail.
fn register(path: &Path, origin: &Workspace) -> io::Result<()> {
    let Some(shared) = origin.git_dirs().last() else { return Ok(()) };
    if shared.join("worktrees").is_symlink() {
        return Err(io::Error::other(format!("{} is a symlink", shared.join("worktrees").display())));
    }
    if git::output(git_in(origin.root()).args(["rev-parse", "--verify", "HEAD"])).is_err() {
        return Ok(());
    }
    git::output(git_in(origin.root()).args(["worktree", "add", "--detach", "--no-checkout"]).arg(path))?;
    git::output(git_in(path).args(["read-tree", "HEAD"])).map(drop)
}

/// Git on the repository at `folder`, whichever one the caller's variables name.
fn git_in(folder: &Path) -> Command {
    let mut git = git::command(folder);
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    // A partial clone would otherwise run its remote's helper to fetch what it lacks.
    git.env("GIT_NO_LAZY_FETCH", "1");
    git
}
