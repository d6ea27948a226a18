//! A task's append-only record: JSON Lines in which each line's hash covers every line before it.

mod chain;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use coldframe_floor::redact::Redacted;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::chain::{Chain, Scan};
use crate::tasks::TaskDir;

const FILE_NAME: &str = "journal.jsonl";

#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct JournalError {
    pub path: PathBuf,
    pub fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {0} was altered, or a line before it was removed")]
    Altered(usize),
    #[error("its end was cut off: it held {sealed} lines and now holds {found}")]
    CutOff { sealed: usize, found: usize },
    #[error("the seal that records its length is missing or damaged")]
    Unsealed,
    #[error("it has format {0}, which needs a newer coldframe")]
    Newer(u32),
    #[error("line {line} is not a record that this coldframe knows: {cause}")]
    Unknown { line: usize, cause: serde_json::Error },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry<T> {
    pub time: Timestamp,
    pub record: T,
    /// The chain's hash up to and including this entry.
    pub hash: String,
}

/// The writing end. Its holder also holds the task's lock.
#[derive(Debug)]
pub struct Journal {
    path: PathBuf,
    file: File,
    /// A chain cannot show that its own end is missing, so this file keeps the length that last reached the disk.
    seal: File,
    length: u64,
    chain: Chain,
    unsynced: bool,
}

impl Journal {
    /// Opens or creates the task's journal, checks its chain and drops a torn last line.
    pub fn open<T: DeserializeOwned>(task: &TaskDir) -> Result<(Self, Vec<Entry<T>>), JournalError> {
        Self::open_file(&Self::path(task))
    }

    /// The entries so far, also while another process appends.
    pub fn read<T: DeserializeOwned>(task: &TaskDir) -> Result<Vec<Entry<T>>, JournalError> {
        let path = Self::path(task);
        if path.exists() || seal_path(&path).exists() { Self::read_file(&path) } else { Ok(Vec::new()) }
    }

    /// The entries of any journal. One that was copied without its seal may lack its end unnoticed.
    pub fn read_file<T: DeserializeOwned>(path: &Path) -> Result<Vec<Entry<T>>, JournalError> {
        at(path, || Ok(scan(path)?.1.entries))
    }

    /// Like [`Self::read`], for a journal that serves as evidence: its seal and every sealed line must be there.
    pub fn verify<T: DeserializeOwned>(task: &TaskDir) -> Result<Vec<Entry<T>>, JournalError> {
        let path = Self::path(task);
        at(&path, || {
            let (sealed, Scan { entries, chain, .. }) = scan(&path)?;
            match sealed.ok_or(Fault::Unsealed)?.lines {
                sealed if sealed > chain.lines => Err(Fault::CutOff { sealed, found: chain.lines }),
                _ => Ok(entries),
            }
        })
    }

    pub fn path(task: &TaskDir) -> PathBuf {
        task.path().join(FILE_NAME)
    }

    /// Adds one line, which survives a kill. After an error, such as a full disk, the journal is as it was.
    pub fn append<T: Serialize>(&mut self, record: &Redacted<T>) -> Result<Timestamp, JournalError> {
        self.append_plain(record)
    }

    /// Makes the lines so far survive a power cut.
    pub fn sync(&mut self) -> Result<(), JournalError> {
        if self.unsynced {
            at(&self.path, || {
                self.file.sync_data()?;
                Ok(self.seal.write_all_at(self.chain.seal().as_bytes(), 0)?)
            })?;
            self.unsynced = false;
        }
        Ok(())
    }

    /// The hash of the last line, which stands for the whole journal so far.
    pub fn head(&self) -> &str {
        &self.chain.hash
    }

    pub(crate) fn open_file<T: DeserializeOwned>(path: &Path) -> Result<(Self, Vec<Entry<T>>), JournalError> {
        let create =
            |path: &Path| File::options().write(true).create(true).truncate(false).mode(0o600).open(path);
        at(path, || {
            let file = create(path)?;
            let (sealed, Scan { entries, chain, length, torn }) = scan(path)?;
            if sealed.is_none() && !entries.is_empty() {
                return Err(Fault::Unsealed);
            }
            let seal = create(&seal_path(path))?;
            if sealed.is_none_or(|sealed| sealed.lines > chain.lines) {
                seal.write_all_at(chain.seal().as_bytes(), 0)?;
            }
            if torn {
                file.set_len(length)?;
            }
            Ok((Self { path: path.into(), file, seal, length, chain, unsynced: false }, entries))
        })
    }

    /// For records that hold no text from outside.
    pub(crate) fn append_plain(&mut self, record: &impl Serialize) -> Result<Timestamp, JournalError> {
        let time = Timestamp::now();
        at(&self.path, || {
            let (line, chain) = self.chain.extend(time, record).map_err(io::Error::from)?;
            if let Err(cause) = self.file.write_all_at(&line, self.length) {
                self.file.set_len(self.length)?;
                return Err(cause.into());
            }
            self.length += line.len() as u64;
            self.chain = chain;
            self.unsynced = true;
            Ok(time)
        })
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // A seal that lags behind is valid, so a failure here loses nothing.
        let _ = self.sync();
    }
}

fn at<T>(path: &Path, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, JournalError> {
    work().map_err(|fault| JournalError { path: path.into(), fault })
}

fn seal_path(journal: &Path) -> PathBuf {
    journal.with_extension("seal")
}

/// The seal is read first, so that a writer at work can only make the journal longer than it says.
fn scan<T: DeserializeOwned>(path: &Path) -> Result<(Option<Chain>, Scan<T>), Fault> {
    let sealed = match fs::read_to_string(seal_path(path)) {
        Ok(text) if text.is_empty() => None,
        Ok(text) => Some(Chain::from_seal(&text).ok_or(Fault::Unsealed)?),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        Err(cause) => return Err(cause.into()),
    };
    let scan = Scan::new(&fs::read(path)?)?;
    if let Some(sealed) = &sealed {
        scan.reaches(sealed)?;
    }
    Ok((sealed, scan))
}

#[cfg(test)]
mod tests;
