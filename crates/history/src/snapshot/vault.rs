//! One task's copies of files that no snapshot holds: each a digest, a length and the bytes, in one growing file.
//!
//! A program waits while a copy is made, so nothing is compressed, and nothing is flushed until the step ends.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use coldframe_hostfs::state;

use super::digest::Digest;
use super::objects::{numbers, open_private};

const HEADER: u64 = 40;

#[derive(Debug)]
pub(super) struct Vault {
    path: PathBuf,
    /// Made at first need, since most tasks need none.
    file: Option<File>,
    places: HashMap<Digest, Range<u64>>,
    end: u64,
    unsynced: bool,
    /// How much the vaults of earlier tasks may hold.
    others: u64,
}

impl Vault {
    /// A copy that a kill cut short has no header, and is overwritten.
    pub fn open(path: PathBuf, others: u64) -> io::Result<Self> {
        let file = path.exists().then(|| open_private(&path)).transpose()?;
        let (mut places, mut end, mut header) = (HashMap::new(), 0, [0; HEADER as usize]);
        if let Some(file) = &file {
            let size = file.metadata()?.len();
            while file.read_exact_at(&mut header, end).is_ok()
                && let Some((&digest, length)) = header.split_first_chunk()
                && let stop = (end + HEADER).saturating_add(numbers::<1>(length)[0])
                && Digest(digest) != Digest::NONE
                && stop <= size
            {
                places.insert(Digest(digest), end + HEADER..stop);
                end = stop;
            }
        }
        Ok(Self { path, file, places, end, unsynced: false, others })
    }

    pub fn size_of(&self, digest: Digest) -> Option<u64> {
        self.places.get(&digest).map(|place| place.end - place.start)
    }

    pub fn put(&mut self, content: impl Read) -> io::Result<Digest> {
        let mut file = match &self.file {
            Some(file) => file,
            None => &*self.file.insert(create(&self.path, self.others)?),
        };
        let start = self.end + HEADER;
        let append = || {
            file.set_len(self.end)?;
            file.seek(SeekFrom::Start(start))?;
            let (digest, length) = Digest::copying(content, &mut file)?;
            file.write_all_at(&[&digest.0[..], &length.to_le_bytes()].concat(), self.end)?;
            io::Result::Ok((digest, length))
        };
        // Giving the room back matters most when the failure was a full disk.
        let (digest, length) = append().inspect_err(|_| drop(file.set_len(self.end)))?;
        (self.end, self.unsynced) = (start + length, true);
        self.places.insert(digest, start..self.end);
        Ok(digest)
    }

    pub fn copy(&self, digest: Digest, to: &mut impl Write) -> io::Result<()> {
        let (mut file, place) =
            self.file.as_ref().zip(self.places.get(&digest)).ok_or(io::ErrorKind::NotFound)?;
        file.seek(SeekFrom::Start(place.start))?;
        match Digest::copying(file.take(place.end - place.start), to)? {
            (found, _) if found == digest => Ok(()),
            _ => Err(io::Error::other(format!("its copy in {} is damaged", self.path.display()))),
        }
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.file.iter().filter(|_| std::mem::take(&mut self.unsynced)).try_for_each(File::sync_data)
    }
}

/// Makes a new vault, and drops the oldest of those beside it, past `room` in all. The latest always stays.
fn create(path: &Path, room: u64) -> io::Result<File> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    state::make_folder(folder)?;
    let found =
        fs::read_dir(folder)?.flatten().filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)));
    let mut others: Vec<_> = found.collect();
    others.sort_by_key(|(_, found)| Reverse(found.modified().ok()));
    let mut total = 0;
    for (nth, (other, found)) in others.into_iter().enumerate() {
        total += found.len();
        if nth > 0 && total > room {
            fs::remove_file(other)?;
        }
    }
    open_private(path)
}
