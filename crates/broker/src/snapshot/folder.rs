//! Reads the workspace through descriptors, so that no symlink is followed and no FIFO is waited on.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, ResolveFlags, Statx, StatxFlags};
use rustix::io::Result;

/// Opens a path beneath `folder` that has no symlink in it.
pub(super) fn open_beneath(folder: impl AsFd, path: &Path, flags: OFlags) -> Result<OwnedFd> {
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    rustix::fs::openat2(folder, path, flags | OFlags::CLOEXEC | OFlags::NOFOLLOW, Mode::empty(), resolve)
}

pub(super) fn open_folder(parent: impl AsFd, path: impl AsRef<Path>) -> Result<OwnedFd> {
    open_beneath(parent, path.as_ref(), OFlags::DIRECTORY)
}

/// A regular file with its status, or `None` if something else has taken its place.
pub(super) fn open_file(folder: impl AsFd, path: impl AsRef<Path>) -> Result<Option<(File, Statx)>> {
    let file = open_beneath(folder, path.as_ref(), OFlags::NONBLOCK | OFlags::NOCTTY)?;
    let stat = status(&file, OsStr::new(""))?;
    Ok((kind(&stat) == FileType::RegularFile).then(|| (file.into(), stat)))
}

/// The content of a regular file, if there is one of at most `limit` bytes.
pub(super) fn read(folder: impl AsFd, path: impl AsRef<Path>, limit: u64) -> Option<Vec<u8>> {
    let (file, stat) = open_file(folder, path).ok()?.filter(|(_, stat)| stat.stx_size <= limit)?;
    let mut content = Vec::with_capacity(stat.stx_size as usize);
    file.take(limit).read_to_end(&mut content).ok()?;
    Some(content)
}

/// The status of an entry, or of `folder` itself for an empty name.
pub(super) fn status(folder: impl AsFd, name: &OsStr) -> Result<Statx> {
    rustix::fs::statx(folder, name, AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH, StatxFlags::BASIC_STATS)
}

pub(super) fn kind(stat: &Statx) -> FileType {
    FileType::from_raw_mode(stat.stx_mode.into())
}

pub(super) fn permissions(stat: &Statx) -> u16 {
    stat.stx_mode & 0o7777
}

/// A folder's names, sorted, each with whether it is a folder.
pub(super) fn names(folder: BorrowedFd<'_>) -> Result<Vec<(OsString, bool)>> {
    let mut buffer = Vec::with_capacity(32 << 10);
    let mut reader = RawDir::new(folder, buffer.spare_capacity_mut());
    let mut names = Vec::new();
    while let Some(entry) = reader.next() {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            let kind = match entry.file_type() {
                FileType::Unknown => status(folder, name).map_or(FileType::Unknown, |stat| kind(&stat)),
                known => known,
            };
            names.push((name.to_owned(), kind == FileType::Directory));
        }
    }
    names.sort_unstable();
    Ok(names)
}
