//! Content by its SHA-256, in one append-only pack with an index beside it.
//!
//! The pack reaches the disk before the index names any of it, so a crash can only leave unused bytes.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::digest::Digest;
use super::{Result, SnapshotError, at};

const VERSION: u64 = 1;
/// The version, the pack's generation, and its size when that generation began.
const HEADER: usize = 24;
/// A digest, an offset and a length.
const RECORD: usize = 48;

#[derive(Debug, Clone, Copy)]
struct Place {
    offset: u64,
    length: u64,
}

#[derive(Debug, Default)]
struct Contents {
    places: HashMap<Digest, Place>,
    index_end: u64,
    pack_end: u64,
    unindexed: Vec<Digest>,
}

#[derive(Debug)]
pub(super) struct Objects {
    folder: PathBuf,
    generation: u64,
    pub compacted_size: u64,
    pack: File,
    index: File,
    contents: RwLock<Contents>,
}

pub(super) fn open_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// The little-endian numbers that `bytes` starts with.
pub(super) fn numbers<const N: usize>(bytes: &[u8]) -> [u64; N] {
    std::array::from_fn(|nth| u64::from_le_bytes(bytes.as_chunks().0[nth]))
}

fn header(generation: u64, size: u64) -> Vec<u8> {
    [VERSION, generation, size].map(u64::to_le_bytes).concat()
}

fn push_record(records: &mut Vec<u8>, digest: Digest, place: Place) {
    records.extend(digest.0);
    records.extend([place.offset, place.length].map(u64::to_le_bytes).as_flattened());
}

fn pack_path(folder: &Path, generation: u64) -> PathBuf {
    folder.join(format!("pack-{}", generation % 2))
}

impl Objects {
    pub fn open(folder: &Path) -> Result<Self> {
        let open_index = || {
            let index = open_private(&folder.join("index"))?;
            if index.metadata()?.len() < HEADER as u64 {
                index.write_all_at(&header(0, 0), 0)?;
            }
            let mut header = [0; HEADER];
            index.read_exact_at(&mut header, 0)?;
            Ok((index, numbers(&header)))
        };
        let (index, [version, generation, compacted_size]) = open_index().map_err(at(folder))?;
        if version > VERSION {
            return Err(SnapshotError::Newer(folder.into()));
        }
        let pack = open_private(&pack_path(folder, generation)).map_err(at(folder))?;
        let contents = RwLock::new(Contents { index_end: HEADER as u64, ..Contents::default() });
        let objects = Self { folder: folder.into(), generation, compacted_size, pack, index, contents };
        objects.catch_up().map_err(at(folder))?;
        Ok(objects)
    }

    pub fn size(&self) -> u64 {
        self.contents().pack_end
    }

    /// The room that an object takes, if it is here.
    pub fn size_of(&self, digest: Digest) -> Option<u64> {
        self.contents().places.get(&digest).map(|place| place.length)
    }

    pub fn contains(&self, digest: Digest) -> bool {
        self.size_of(digest).is_some()
    }

    pub fn get(&self, digest: Digest) -> Result<Vec<u8>> {
        if !self.contains(digest) {
            self.catch_up().map_err(at(&self.folder))?;
        }
        let place = *self.contents().places.get(&digest).ok_or(SnapshotError::NotStored)?;
        let packed = self.packed(place).map_err(at(&self.folder))?;
        let content = lz4_flex::decompress_size_prepended(&packed).ok();
        content.filter(|content| Digest::of(content) == digest).ok_or_else(|| self.damaged())
    }

    pub fn damaged(&self) -> SnapshotError {
        SnapshotError::Damaged(self.folder.clone())
    }

    /// Runs `work`, which may [`Self::put`], as the store's only writer. It adds all of its objects or none.
    pub fn write<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.index.lock().and_then(|()| self.catch_up()).map_err(at(&self.folder))?;
        let start = self.size();
        let result = work().and_then(|done| self.commit().map(|()| done).map_err(at(&self.folder)));
        if result.is_err() {
            self.roll_back(start);
        }
        self.index.unlock().map_err(at(&self.folder))?;
        result
    }

    pub fn put(&self, content: &[u8]) -> Result<Digest> {
        let digest = Digest::of(content);
        if self.contains(digest) {
            return Ok(digest);
        }
        let packed = lz4_flex::compress_prepend_size(content);
        let mut contents = self.contents_mut();
        let place = Place { offset: contents.pack_end, length: packed.len() as u64 };
        self.pack.write_all_at(&packed, place.offset).map_err(at(&self.folder))?;
        contents.pack_end += place.length;
        contents.places.insert(digest, place);
        contents.unindexed.push(digest);
        Ok(digest)
    }

    pub fn sync(&self) -> Result<()> {
        self.index.sync_data().map_err(at(&self.folder))
    }

    /// Rewrites the store with `live` alone. No other process may have it open.
    pub fn compact(self, live: &HashSet<Digest>) -> io::Result<()> {
        let (next_pack, next_index) =
            (pack_path(&self.folder, self.generation + 1), self.folder.join("index.new"));
        let rewrite = || {
            let (pack, index) = (open_private(&next_pack)?, open_private(&next_index)?);
            let (mut offset, mut records) = (0, Vec::new());
            let mut kept: Vec<_> = self.contents().places.clone().into_iter().collect();
            kept.retain(|(digest, _)| live.contains(digest));
            kept.sort_by_key(|(_, place)| place.offset);
            for (digest, place) in kept {
                pack.write_all_at(&self.packed(place)?, offset)?;
                push_record(&mut records, digest, Place { offset, ..place });
                offset += place.length;
            }
            pack.set_len(offset)?;
            pack.sync_data()?;
            index.set_len(0)?;
            index.write_all_at(&[header(self.generation + 1, offset), records].concat(), 0)?;
            index.sync_data()?;
            fs::rename(&next_index, self.folder.join("index"))
        };
        rewrite().inspect_err(|_| drop(fs::remove_file(&next_pack)))?;
        File::open(&self.folder)?.sync_all()?;
        fs::remove_file(pack_path(&self.folder, self.generation))
    }

    /// Reads what other processes have added. A torn last record is passed over, and later overwritten.
    fn catch_up(&self) -> io::Result<()> {
        let mut contents = self.contents_mut();
        let unread = self.index.metadata()?.len().saturating_sub(contents.index_end) as usize;
        let mut records = vec![0; unread - unread % RECORD];
        self.index.read_exact_at(&mut records, contents.index_end)?;
        contents.index_end += records.len() as u64;
        contents.pack_end = self.pack.metadata()?.len();
        contents.places.reserve(records.len() / RECORD);
        for (digest, place) in records.chunks(RECORD).filter_map(<[u8]>::split_first_chunk) {
            let [offset, length] = numbers(place);
            if offset.saturating_add(length) <= contents.pack_end {
                contents.places.insert(Digest(*digest), Place { offset, length });
            }
        }
        Ok(())
    }

    fn commit(&self) -> io::Result<()> {
        let mut contents = self.contents_mut();
        if contents.unindexed.is_empty() {
            return Ok(());
        }
        let mut records = Vec::new();
        for digest in &contents.unindexed {
            push_record(&mut records, *digest, contents.places[digest]);
        }
        self.pack.sync_data()?;
        self.index.write_all_at(&records, contents.index_end)?;
        contents.index_end += records.len() as u64;
        contents.unindexed.clear();
        Ok(())
    }

    /// Gives back the room, which matters most when the failure was a full disk.
    fn roll_back(&self, pack_end: u64) {
        let contents = &mut *self.contents_mut();
        for digest in contents.unindexed.drain(..) {
            contents.places.remove(&digest);
        }
        let _ = self.index.set_len(contents.index_end).and_then(|()| self.pack.set_len(pack_end));
    }

    fn packed(&self, place: Place) -> io::Result<Vec<u8>> {
        let mut packed = vec![0; place.length as usize];
        self.pack.read_exact_at(&mut packed, place.offset)?;
        Ok(packed)
    }

    fn contents(&self) -> RwLockReadGuard<'_, Contents> {
        self.contents.read().expect("no holder of this lock panics")
    }

    fn contents_mut(&self) -> RwLockWriteGuard<'_, Contents> {
        self.contents.write().expect("no holder of this lock panics")
    }
}
