//! Puts one file, symlink or other entry that is not a folder into the store.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use coldframe_hostfs::nofollow;
use jiff::Timestamp;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::digest::Digest;
use super::objects::Objects;
use super::stats::Stats;
use super::tree::Node;
use super::{Result, at};

/// How much of each end of a huge file stands for the whole.
const SAMPLE: u64 = 1 << 20;

pub(super) struct Capture<'a> {
    pub objects: &'a Objects,
    pub stats: &'a Stats,
    pub largest_file: u64,
    pub largest_store: u64,
    /// Set when a file was hashed but not stored, for lack of room.
    pub overflowed: AtomicBool,
}

/// What a failure to look at an entry says about it. The tree may change under the walk.
pub(super) fn node_for_error(cause: Errno, path: &Path) -> Result<Option<Node>> {
    match cause {
        Errno::NOENT => Ok(None),
        Errno::ACCESS | Errno::PERM | Errno::LOOP | Errno::NOTDIR | Errno::INVAL | Errno::NXIO => {
            Ok(Some(Node::Unreadable))
        }
        _ => Err(at(path)(cause.into())),
    }
}

impl Capture<'_> {
    /// `path` is for error messages. Gives `None` for an entry that has vanished.
    pub fn node(&self, parent: BorrowedFd<'_>, name: &OsStr, path: &Path) -> Result<Option<Node>> {
        let stat = match nofollow::status(parent, name) {
            Ok(stat) => stat,
            Err(cause) => return node_for_error(cause, path),
        };
        match nofollow::kind(&stat) {
            FileType::RegularFile => match self.stats.digest(&stat) {
                Some(digest) if self.objects.contains(digest) || stat.stx_size > self.largest_file => {
                    Ok(Some(Node::File { mode: nofollow::permissions(&stat), digest }))
                }
                _ => self.file(parent, name, path),
            },
            FileType::Symlink => match rustix::fs::readlinkat(parent, name, []) {
                Ok(target) => Ok(Some(Node::Link { digest: self.objects.put(target.as_bytes())? })),
                Err(cause) => node_for_error(cause, path),
            },
            FileType::Directory => Ok(Some(Node::Unreadable)),
            _ => Ok(Some(Node::Special)),
        }
    }

    fn file(&self, parent: BorrowedFd<'_>, name: &OsStr, path: &Path) -> Result<Option<Node>> {
        let read_at = Timestamp::now();
        let (file, stat) = match nofollow::open_file(parent, name) {
            Ok(Some(opened)) => opened,
            Ok(None) => return Ok(Some(Node::Unreadable)),
            Err(cause) => return node_for_error(cause, path),
        };
        let digest = if stat.stx_size > self.largest_file {
            sample(&file, stat.stx_size, &[]).map_err(at(path))?
        } else {
            let mut content = Vec::with_capacity(stat.stx_size as usize);
            file.take(stat.stx_size).read_to_end(&mut content).map_err(at(path))?;
            self.keep(&content)?
        };
        self.stats.learn(&stat, digest, read_at);
        Ok(Some(Node::File { mode: nofollow::permissions(&stat), digest }))
    }

    fn keep(&self, content: &[u8]) -> Result<Digest> {
        if self.objects.size() < self.largest_store {
            return self.objects.put(content);
        }
        let digest = Digest::of(content);
        self.overflowed.fetch_or(!self.objects.contains(digest), Ordering::Relaxed);
        Ok(digest)
    }
}

pub(super) fn sample(mut file: &File, size: u64, more: &[u8]) -> io::Result<Digest> {
    let mut sample = [&size.to_le_bytes(), more].concat();
    for offset in [0, size.saturating_sub(SAMPLE)] {
        file.seek(SeekFrom::Start(offset))?;
        file.take(SAMPLE).read_to_end(&mut sample)?;
    }
    // Inverted, so that no stored content can have this digest.
    Ok(Digest(Digest::of(&sample).0.map(|byte| !byte)))
}
