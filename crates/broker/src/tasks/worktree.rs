//! A detached copy of the workspace for one task to work in.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{TASKS, TaskDir, TaskError, at, create_private};
use crate::snapshot::{STORE, Snapshots};
use crate::workspace::Workspace;

/// Symlinks in the task's folder.
const LINK: &str = "worktree";
const ORIGIN: &str = "origin";

#[derive(Debug)]
pub struct Worktree {
    path: PathBuf,
    origin: PathBuf,
}

impl Worktree {
    /// Copies the workspace as it stands, uncommitted work included. In git, the copy is a linked worktree at HEAD.
    pub fn create(origin: &Workspace, task: &TaskDir) -> Result<Workspace, TaskError> {
        let path = Self::home(origin).join(task.id()).join(origin.root().file_name().unwrap_or_default());
        for (target, name) in [(origin.root(), ORIGIN), (&path, LINK)] {
            symlink(target, task.path().join(name)).map_err(at(task.path()))?;
        }
        let worktree = Self { path, origin: origin.root().into() };
        worktree.fill(origin).inspect_err(|_| drop(worktree.remove(origin)))
    }

    /// Beside the state folder, since the jail hides all of that.
    pub(crate) fn home(workspace: &Workspace) -> PathBuf {
        workspace.state_dir().with_file_name("coldframe-worktrees")
    }

    /// The task's worktree, whether or not it still exists.
    pub fn of(task: &TaskDir) -> Option<Self> {
        let target = |name| fs::read_link(task.path().join(name)).ok();
        Some(Self { path: target(LINK)?, origin: target(ORIGIN)? })
    }

    /// The root of the workspace that it is a copy of.
    pub fn origin(&self) -> &Path {
        &self.origin
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is there and was set up to the end.
    pub fn exists(&self) -> bool {
        self.path.is_dir() && self.path.with_added_extension("ready").exists()
    }

    pub fn remove(&self, origin: &Workspace) -> Result<(), TaskError> {
        let copy = origin.another(&self.path)?;
        let registration = match (copy.git_dirs(), origin.git_dirs().last()) {
            ([own, shared], Some(origins)) if shared == origins => Some(own.as_path()),
            _ => None,
        };
        let folders = [self.path.parent(), registration, Some(copy.own_state_dir())];
        for folder in folders.into_iter().flatten().filter(|folder| folder.exists()) {
            fs::remove_dir_all(folder).map_err(at(folder))?;
        }
        Ok(())
    }

    fn fill(&self, origin: &Workspace) -> Result<Workspace, TaskError> {
        create_private(&self.path).map_err(at(&self.path))?;
        self.register(origin)?;
        let copy = origin.another(&self.path)?;
        Snapshots::open(origin)?.copy_to(copy.root())?;
        // The copy shares its origin's history, so equal files are stored once and `log` works from both.
        let state = copy.own_state_dir();
        create_private(state).map_err(at(state))?;
        for name in [STORE, TASKS] {
            symlink(origin.own_state_dir().join(name), state.join(name)).map_err(at(state))?;
        }
        fs::write(self.path.with_added_extension("ready"), "").map_err(at(&self.path))?;
        Ok(copy)
    }

    /// Git checks nothing out, so none of the repository's filters runs outside the jail.
    fn register(&self, origin: &Workspace) -> Result<(), TaskError> {
        let Some(shared) = origin.git_dirs().last() else { return Ok(()) };
        if shared.join("worktrees").is_symlink() {
            return Err(TaskError::Git(format!("{} is a symlink", shared.join("worktrees").display())));
        }
        if git(origin.root(), &["rev-parse", "--verify", "HEAD"].map(OsStr::new)).is_err() {
            return Ok(());
        }
        let add = ["worktree", "add", "--detach", "--no-checkout"].map(OsStr::new);
        git(origin.root(), &[&add[..], &[self.path.as_os_str()]].concat())?;
        git(&self.path, &["read-tree", "HEAD"].map(OsStr::new))
    }
}

fn git(folder: &Path, arguments: &[&OsStr]) -> Result<(), TaskError> {
    let mut git = Command::new("git");
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]).args(arguments);
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(variable);
    }
    // A partial clone would otherwise run its remote's helper to fetch what it lacks.
    git.env("GIT_NO_LAZY_FETCH", "1").current_dir(folder).stdin(Stdio::null());
    let output = git.output().map_err(|cause| TaskError::Git(cause.to_string()))?;
    match output.status.success() {
        true => Ok(()),
        false => Err(TaskError::Git(String::from_utf8_lossy(&output.stderr).trim().into())),
    }
}
