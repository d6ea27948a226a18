//! Git's files as git itself reads them, and the one way to run git on the host.

pub mod config;
pub(crate) mod folders;
pub mod index;
pub mod layout;
pub mod split_index;

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

/// Git in `folder`, with no hook, no file system monitor and no download of large files.
pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
    git.env("GIT_LFS_SKIP_SMUDGE", "1").current_dir(folder).stdin(Stdio::null());
    git
}

/// A [`command`] that reaches no remote, and heeds none of the caller's variables that name a repository.
pub fn offline(folder: &Path) -> Command {
    let mut git = command(folder);
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    // A partial clone would otherwise run its remote's helper to fetch what it lacks.
    git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none");
    git
}

/// What a [`command`] prints. If it fails, the error is git's own message.
pub fn output(git: &mut Command) -> io::Result<Vec<u8>> {
    let output = git.output().map_err(|cause| io::Error::other(format!("cannot run git: {cause}")))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim())),
    }
}
