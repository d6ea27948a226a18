//! Files in coldframe's state folder.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

pub const VERSION: u32 = 1;

pub fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(|cause| about(path, &cause))
}

/// A private file beside `path` that holds `content`, ready to take that name.
pub fn draft(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    make_folder(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(content).map_err(|cause| about(path, &cause))?;
    Ok(draft)
}

/// `None` for a file that a crash left torn.
pub fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> io::Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_slice(bytes) {
        Ok(Versioned { version }) if version > VERSION => {
            let cause = format!("it is in format {version}, from a newer coldframe; upgrade to use it");
            Err(about(path, &io::Error::other(cause)))
        }
        _ => Ok(serde_json::from_slice(bytes).ok()),
    }
}

pub fn about(path: &Path, cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}
