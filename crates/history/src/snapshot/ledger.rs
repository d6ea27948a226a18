//! Each path that a task was seen to touch, with what was there before and after, between each two snapshots.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Result;
use super::tree::State;
use crate::journal::Journal;

/// Before and after. A path is relative to the workspace, or absolute in a git folder outside it.
pub(super) type Touched = BTreeMap<PathBuf, [State; 2]>;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Serialize, Deserialize)]
struct Note {
    /// The number of the snapshot that came next.
    interval: usize,
    path: Name,
    before: State,
    after: State,
}

#[derive(Debug)]
pub(super) struct Ledger {
    path: PathBuf,
    /// Made at first need.
    journal: Option<Journal>,
    intervals: BTreeMap<usize, Touched>,
    /// The interval in which each path was first touched.
    first: HashMap<PathBuf, usize>,
}

impl Ledger {
    pub fn open(path: PathBuf) -> Result<Self> {
        let (journal, notes) = path.exists().then(|| Journal::open_file::<Note>(&path)).transpose()?.unzip();
        let mut ledger = Self { path, journal, intervals: BTreeMap::new(), first: HashMap::new() };
        for Note { interval, path, before, after } in notes.into_iter().flatten().map(|entry| entry.record) {
            let path = match path {
                Name::Text(text) => text.into(),
                Name::Bytes(bytes) => OsString::from_vec(bytes).into(),
            };
            ledger.end_at(interval);
            ledger.add(interval, path, [before, after]);
        }
        Ok(ledger)
    }

    /// A later note of the same path and interval replaces only what came after.
    pub fn note(&mut self, interval: usize, path: &Path, [before, after]: [State; 2]) -> Result<()> {
        let journal = match &mut self.journal {
            Some(journal) => journal,
            None => self.journal.insert(Journal::open_file::<Note>(&self.path)?.0),
        };
        let name = path
            .to_str()
            .map_or_else(|| Name::Bytes(path.as_os_str().as_bytes().into()), |it| Name::Text(it.into()));
        journal.append_plain(&Note { interval, path: name, before, after })?;
        self.add(interval, path.into(), [before, after]);
        Ok(())
    }

    fn add(&mut self, interval: usize, path: PathBuf, states: [State; 2]) {
        self.first.entry(path.clone()).and_modify(|first| *first = interval.min(*first)).or_insert(interval);
        self.intervals.entry(interval).or_default().entry(path).or_insert(states)[1] = states[1];
    }

    /// Makes later notes part of `interval`. A power cut can keep notes and lose the snapshots between them.
    pub fn end_at(&mut self, interval: usize) {
        for (path, states) in self.intervals.split_off(&(interval + 1)).into_values().flatten() {
            self.add(interval, path, states);
        }
    }

    pub fn touched(&self, interval: usize) -> &Touched {
        self.intervals.get(&interval).unwrap_or(const { &Touched::new() })
    }

    /// When the task first touched `path`, and what it found there.
    pub fn first(&self, path: &Path) -> Option<(usize, State)> {
        let interval = *self.first.get(path)?;
        Some((interval, self.touched(interval).get(path)?[0]))
    }

    pub fn sync(&mut self) -> Result<()> {
        Ok(self.journal.iter_mut().try_for_each(Journal::sync)?)
    }
}
