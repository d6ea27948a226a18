//! Everywhere that content is kept: the store, and what one task saved before it changed things.

use std::io::{self, Write};

use super::Result;
use super::digest::Digest;
use super::objects::Objects;
use super::vault::Vault;

/// Larger content is never held in memory.
const LARGEST_READ: u64 = 256 << 20;

#[derive(Clone, Copy)]
pub(super) struct Contents<'a> {
    pub objects: &'a Objects,
    pub vault: Option<&'a Vault>,
}

impl Contents<'_> {
    pub fn contains(self, digest: Digest) -> bool {
        self.objects.contains(digest) || self.vault.is_some_and(|vault| vault.size_of(digest).is_some())
    }

    /// `None` if it was not kept, or is too large to work on.
    pub fn read(self, digest: Digest) -> Result<Option<Vec<u8>>> {
        let size = self.vault.and_then(|vault| vault.size_of(digest));
        if !self.contains(digest) || size.is_some_and(|size| size > LARGEST_READ) {
            return Ok(None);
        }
        let mut content = Vec::new();
        self.copy(digest, &mut content).map_err(|_| self.objects.damaged())?;
        Ok(Some(content))
    }

    pub fn copy(self, digest: Digest, to: &mut impl Write) -> io::Result<()> {
        match self.vault.filter(|vault| vault.size_of(digest).is_some()) {
            Some(vault) => vault.copy(digest, to),
            None => to.write_all(&self.objects.get(digest).map_err(io::Error::other)?),
        }
    }
}
