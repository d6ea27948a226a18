//! What can go wrong with a file tool, in words that tell a model what to do.

use std::io;
use std::path::{Path, PathBuf};

use coldframe_floor::refusal::Refusal;
use coldframe_guard::secrets::SaveError;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{} does not exist. Read its folder for a listing, or use write to create it.", .0.display())]
    Missing(PathBuf),
    #[error("{} does not exist. The nearest name is {}.", path.display(), nearest.display())]
    Misspelt { path: PathBuf, nearest: PathBuf },
    #[error("{} is a folder. Name a file in it.", .0.display())]
    Folder(PathBuf),
    #[error("{} is a FIFO, socket or device. These tools take regular files; use the shell for it.", .0.display())]
    Special(PathBuf),
    #[error("{} is binary, or text in UTF-16. Use a shell tool on it, such as `file`, `od` or `iconv`.", .0.display())]
    Binary(PathBuf),
    #[error("The file has {count} lines. Give a range that starts within it and ends at or after its start.")]
    NoSuchLines { count: usize },
    #[error("`old` is empty. Give the text to replace, or use write for the whole file.")]
    EmptyOld,
    #[error("`old` and `new` are the same. Put the changed text in `new`.")]
    NoChange,
    #[error("`old` is not in the file. {0}")]
    NoMatch(String),
    #[error("`old` occurs {count} times, at lines {lines}. Add neighbouring lines until it occurs once.")]
    SeveralMatches { count: usize, lines: String },
    #[error(
        "The file is in Latin-1, which has no {0:?}. Use an escape, or convert the file with `iconv` first."
    )]
    NotLatin1(char),
    #[error(
        "Nothing was written: a real secret in the file would be replaced by a placeholder or stand-in from \
         elsewhere. Read the file, and keep its own placeholder exactly as shown."
    )]
    WouldLoseSecret,
    #[error("The pattern is not a valid regular expression. Escape punctuation with a backslash.\n{0}")]
    Pattern(String),
    #[error(transparent)]
    Save(#[from] SaveError),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

impl FileError {
    pub(super) fn of(path: &Path, cause: io::Error) -> Self {
        let cause = match cause.downcast::<Refusal>() {
            Ok(refusal) => return Self::Refused(refusal),
            Err(cause) => cause,
        };
        match rustix::io::Errno::from_io_error(&cause) {
            Some(rustix::io::Errno::NOENT) => Self::Missing(path.into()),
            Some(rustix::io::Errno::ISDIR) => Self::Folder(path.into()),
            Some(rustix::io::Errno::NXIO) => Self::Special(path.into()),
            _ => Self::Io { path: path.into(), cause },
        }
    }
}
