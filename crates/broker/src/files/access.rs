//! Opening things as the jail sees them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use coldframe_floor::refusal::{Refusal, quote};
use coldframe_hostfs::nofollow;
use rustix::fs::{Mode, OFlags};

use super::FileError;
use crate::session::Session;

const MAX_FILE: u64 = 32 << 20;
/// git looks this far for a NUL to call a file binary.
const BINARY_CHECK_BYTES: usize = 8000;

pub(super) fn open(session: &Session, path: &Path, flags: OFlags) -> Result<File, FileError> {
    let mode = if flags.contains(OFlags::CREATE) { Mode::from_raw_mode(0o666) } else { Mode::empty() };
    session
        .open(path, flags | OFlags::NONBLOCK | OFlags::NOCTTY, mode)
        .map_err(|cause| FileError::of(path, cause))
}

/// The whole of a regular file.
pub(super) fn content(path: &Path, file: &File) -> Result<Vec<u8>, FileError> {
    let found = file.metadata().map_err(|cause| FileError::of(path, cause))?;
    if !found.is_file() {
        return Err(if found.is_dir() {
            FileError::Folder(path.into())
        } else {
            FileError::Special(path.into())
        });
    }
    if found.len() > MAX_FILE {
        let run = format!("head -c 8000 -- {}", quote(&path.to_string_lossy()));
        return Err(Refusal::input_too_large(path.display(), MAX_FILE, run).into());
    }
    let mut bytes = Vec::with_capacity(found.len() as usize + 1);
    file.take(MAX_FILE).read_to_end(&mut bytes).map_err(|cause| FileError::of(path, cause))?;
    Ok(bytes)
}

pub(super) fn text(path: &Path, file: &File) -> Result<Vec<u8>, FileError> {
    let bytes = content(path, file)?;
    match memchr::memchr(0, &bytes[..bytes.len().min(BINARY_CHECK_BYTES)]) {
        Some(_) => Err(FileError::Binary(path.into())),
        None => Ok(bytes),
    }
}

/// A model sees each byte of a name that is not UTF-8 as U+FFFD, and can only give that back. This finds
/// the name that it means, where there is just one.
pub(super) fn with_real_names(session: &Session, path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for name in path {
        let meant =
            name.to_str().filter(|name| name.contains(char::REPLACEMENT_CHARACTER)).and_then(|shown| {
                let all = nofollow::entries(open(session, &real.join("."), OFlags::DIRECTORY).ok()?).ok()?;
                let mut alike =
                    all.into_iter().map(|(name, _)| name).filter(|own| own.to_string_lossy() == shown);
                alike.next().filter(|_| alike.next().is_none())
            });
        real.push(meant.as_deref().unwrap_or(name));
    }
    real
}
