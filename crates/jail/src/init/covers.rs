//! Mounts that take something away, at the start or in a live jail.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, mkdirat, openat};
use rustix::io::Errno;
use rustix::mount::open_tree;

use super::mounts::{CLONE, INERT, READ_ONLY, attach, copy};
use crate::Cover;

/// The folder of `/dev` that holds the files and empty folders which are mounted over others.
const STORE: &str = ".covers";

pub(super) struct Covers {
    /// The only writable way to `/dev`.
    dev: OwnedFd,
    stored: u64,
    /// Each hidden folder, with the name of the one that took its place.
    hidden: Vec<(PathBuf, String)>,
}

/// Whether a failed look-up means that a command could not reach the path either.
pub(crate) fn is_absence(errno: Errno) -> bool {
    [Errno::NOENT, Errno::NOTDIR, Errno::ACCESS, Errno::LOOP, Errno::NAMETOOLONG].contains(&errno)
}

impl Covers {
    pub(super) fn new(dev: OwnedFd) -> io::Result<Self> {
        mkdirat(&dev, STORE, Mode::RWXU)?;
        Ok(Self { dev, stored: 0, hidden: Vec::new() })
    }

    pub(super) fn apply(&mut self, cover: &Cover) -> io::Result<()> {
        let applied = match cover {
            Cover::Pinned(path) => copy(path, INERT),
            Cover::ReadOnly(path) => copy(path, READ_ONLY),
            Cover::Masked(_, content) => self.file(content),
            Cover::Hidden(path) => path.symlink_metadata().and_then(|found| match found.is_dir() {
                true => self.folder_for(path),
                false => self.file(b""),
            }),
        }
        .and_then(|mount| attach(&mount, cover.path()));
        match applied {
            Err(error) if Errno::from_io_error(&error).is_some_and(is_absence) => Ok(()),
            result => result,
        }
    }

    /// A detached, read-only file.
    pub(super) fn file(&mut self, content: &[u8]) -> io::Result<OwnedFd> {
        let name = self.next_name();
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC;
        File::from(openat(&self.dev, &name, flags, Mode::RUSR | Mode::WUSR)?).write_all(content)?;
        Ok(open_tree(CWD, format!("/dev/{name}"), CLONE)?)
    }

    fn folder_for(&mut self, path: &Path) -> io::Result<OwnedFd> {
        let name = self.next_name();
        mkdirat(&self.dev, &name, Mode::RWXU)?;
        let folder = open_tree(CWD, format!("/dev/{name}"), CLONE)?;
        self.hidden.push((path.into(), name));
        Ok(folder)
    }

    fn next_name(&mut self) -> String {
        self.stored += 1;
        format!("{STORE}/{}", self.stored)
    }

    /// Inside a hidden folder, this makes the path in the folder that took its place.
    pub(super) fn make_mount_point(&self, target: &Path, is_folder: bool) -> io::Result<()> {
        let stored = self.hidden.iter().rev().find_map(|(hidden, name)| {
            let rest = target.strip_prefix(hidden).ok()?;
            Some(Path::new(&format!("/proc/self/fd/{}/{name}", self.dev.as_raw_fd())).join(rest))
        });
        let point = stored.as_deref().unwrap_or(target);
        if is_folder {
            return fs::create_dir_all(point);
        }
        point.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::create_new(point).map(drop)
    }
}
