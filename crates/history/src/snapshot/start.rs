//! A task's first snapshot, held in memory. What it kept stays kept, whatever happens to the ignore rules.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};

use ignore::gitignore::Gitignore;

use super::digest::Digest;
use super::objects::Objects;
use super::tree::{self, Entry, Node};
use super::{Result, rules};

#[derive(Debug, Default)]
pub(super) struct Start {
    entries: Vec<Entry>,
    folders: HashMap<OsString, Start>,
    /// The folder's ignore file, by its digest.
    pub rules: Option<(Digest, Gitignore)>,
}

impl Start {
    pub fn load(objects: &Objects, folder: Digest) -> Result<Self> {
        let mut start = Self { entries: objects.listing(folder)?, ..Self::default() };
        for entry in &start.entries {
            match entry.node {
                Node::Folder { digest, .. } => {
                    start.folders.insert(entry.name.clone(), Self::load(objects, digest)?);
                }
                Node::File { digest, .. } if entry.name == rules::IGNORE_FILE && objects.contains(digest) => {
                    start.rules = Some((digest, rules::compile(&objects.get(digest)?)));
                }
                _ => {}
            }
        }
        Ok(start)
    }

    pub fn entry(&self, name: &OsStr) -> Option<&Entry> {
        tree::find(&self.entries, name)
    }

    pub fn folder(&self, name: &OsStr) -> Option<&Self> {
        self.folders.get(name)
    }
}
