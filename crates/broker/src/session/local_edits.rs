//! Keeps git in the jail away from a tracked file that is masked.
//!
//! Git would take the stand-ins for an edit: `commit -a` would store them, and `stash` would stop half way, since a
//! mask cannot be replaced. So while a command runs, the file is marked skip-worktree.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use coldframe_hostfs::workspace::Workspace;
use coldframe_jail::Sandbox;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

const PATIENCE: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };

pub(super) struct LocalEdits {
    /// Lists the marks that are ours, so that the next session clears those that a kill left.
    list: PathBuf,
    /// How many commands are under way.
    running: Mutex<usize>,
}

impl LocalEdits {
    pub(super) fn new(workspace: &Workspace) -> Self {
        Self { list: workspace.own_state_dir().join("skip-worktree"), running: Mutex::default() }
    }

    pub(super) fn hidden_during<T>(
        &self,
        jail: &dyn Sandbox,
        files: Vec<PathBuf>,
        work: impl FnOnce() -> T,
    ) -> T {
        let running = || self.running.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let mut running = running();
            *running += 1;
            // A mark that the user made is theirs to keep.
            let is_unmarked =
                |file: &PathBuf| git(jail, ["ls-files", "-v"], file).is_ok_and(|it| it.starts_with(b"H"));
            for file in files.into_iter().filter(is_unmarked) {
                // Without the mark, git stumbles over the mask, and nothing leaks.
                let _ = self
                    .edit_list(|list| _ = list.insert(file.clone()))
                    .and_then(|()| git(jail, ["update-index", "--skip-worktree"], &file));
            }
        }
        let result = work();
        let mut running = running();
        *running -= 1;
        if *running == 0 && self.list.exists() {
            let is_cleared = |file: &PathBuf| {
                git(jail, ["update-index", "--no-skip-worktree"], file).is_ok()
                    || git(jail, ["ls-files", "-v"], file).is_ok_and(|listed| listed.is_empty())
            };
            // What stays on the list is tried again after the next command.
            let _ = self.edit_list(|list| list.retain(|file| file.exists() && !is_cleared(file)));
        }
        result
    }

    fn edit_list(&self, edit: impl FnOnce(&mut BTreeSet<PathBuf>)) -> io::Result<()> {
        let text = fs::read(&self.list).unwrap_or_default();
        let names = text.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        let mut list = names.map(|name| OsStr::from_bytes(name).into()).collect();
        edit(&mut list);
        let names: Vec<_> = list.iter().map(|file| file.as_os_str().as_bytes()).collect();
        if names.is_empty() { fs::remove_file(&self.list) } else { fs::write(&self.list, names.join(&0)) }
    }
}

/// Git runs in the jail, since an agent can write what it reads.
fn git(jail: &dyn Sandbox, words: [&str; 2], file: &Path) -> io::Result<Vec<u8>> {
    let (folder, name) = file.parent().zip(file.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let quiet =
        ["git", "--literal-pathspecs", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-C"];
    let rest = [folder.as_os_str(), words[0].as_ref(), words[1].as_ref(), "--".as_ref(), name];
    let argv: Vec<OsString> = quiet.iter().map(Into::into).chain(rest.map(Into::into)).collect();
    let (nothing, (mut output, writer)) = (jail.tree().null()?, io::pipe()?);
    let process = jail.spawn(&argv, [nothing.as_fd(), writer.as_fd(), nothing.as_fd()])?;
    if rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&PATIENCE)))? == 0
    {
        process.kill()?;
    }
    process.wait()?.success().then_some(()).ok_or(io::ErrorKind::Other)?;
    let mut printed = vec![0; rustix::io::ioctl_fionread(&output)? as usize];
    output.read_exact(&mut printed).map(|()| printed)
}
