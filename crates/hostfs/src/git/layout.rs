//! Where git looks for things.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::config::{self, Setting};
use crate::nofollow::RegularFile;

const LARGEST_FILE: u64 = 1 << 20;

/// git ships these, and never runs them.
pub fn is_sample(hook: &Path) -> bool {
    hook.extension().is_some_and(|extension| extension == "sample")
}

/// The settings in the file at `path`, which has no symlink in it. None if git could not read them.
pub fn settings(path: &Path) -> Vec<Setting> {
    read(path).and_then(|bytes| config::parse(&bytes)).unwrap_or_default()
}

pub(super) fn read(path: &Path) -> Option<Vec<u8>> {
    RegularFile::open(path).ok()?.read(LARGEST_FILE).ok()?
}

/// The folder that a `.git` or `commondir` file names.
pub fn pointer_target(file: &Path) -> Option<PathBuf> {
    let bytes = read(file)?;
    let text = if file.ends_with("commondir") { &bytes[..] } else { bytes.strip_prefix(b"gitdir: ")? };
    let text = &text[..=text.iter().rposition(|byte| !b"\r\n".contains(byte))?];
    let text = text.split(|&byte| byte == 0).next()?;
    Some(resolve(&file.with_file_name(OsStr::from_bytes(text))))
}

pub fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| without_dots(path))
}

pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}
