//! A throwaway copy of the workspace, mounted at the workspace's own path.
//!
//! Anywhere else, an editable Python install or a build cache would quietly test the real workspace.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use coldframe_broker::session::{Options, Session, View};
use coldframe_broker::workspace::Workspace;
use coldframe_floor::policy::Policy;
use rustix::fs::{AtFlags, OFlags, openat, symlinkat, unlinkat};
use rustix::io::Errno;

use crate::Error;
use crate::change::{Edit, Mode};

/// A jail on a copy of the workspace with `edits` applied. Edited files get fresh times, so builds see them.
pub(crate) fn open(
    workspace: &Workspace,
    policy: &Policy,
    options: &Options,
    edits: &[Edit],
) -> Result<Session, Error> {
    // Nothing here lasts, and a published port belongs to the live jail.
    let policy = Policy { protect: Vec::new(), publish: Vec::new(), ..policy.clone() };
    let session = Session::start(workspace, policy, Options { view: View::Scratch, ..options.clone() })?;
    // Removals go first, since a file may take the place of a folder.
    let (writes, removals): (Vec<_>, Vec<_>) = edits.iter().partition(|edit| edit.file.is_some());
    for edit in removals.into_iter().chain(writes) {
        apply(&session, edit).map_err(|source| Error::Restore { path: edit.path.clone(), source })?;
    }
    Ok(session)
}

fn apply(session: &Session, Edit { path, file }: &Edit) -> io::Result<()> {
    let parent = Path::new(".").join(path.parent().unwrap_or(path));
    let name = path.file_name().ok_or(Errno::INVAL)?;
    session.create_dir_all(&parent)?;
    let folder = session.open(&parent, OFlags::RDONLY | OFlags::DIRECTORY, rustix::fs::Mode::empty())?;
    match unlinkat(&folder, name, AtFlags::empty()) {
        Err(Errno::ISDIR) => unlinkat(&folder, name, AtFlags::REMOVEDIR)?,
        Err(Errno::NOENT) => {}
        other => other?,
    }
    let Some(file) = file else { return Ok(()) };
    let permissions = match file.mode {
        Mode::Symlink => return Ok(symlinkat(OsStr::from_bytes(&file.bytes), &folder, name)?),
        Mode::Executable => 0o755,
        Mode::Plain => 0o644,
    };
    let created = openat(
        &folder,
        name,
        OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC,
        permissions.into(),
    )?;
    std::fs::File::from(created).write_all(&file.bytes)
}
