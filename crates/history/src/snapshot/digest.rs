//! The names of stored content.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Digest(pub [u8; 32]);

impl Digest {
    pub const NONE: Self = Self([0; 32]);

    pub fn of(content: &[u8]) -> Self {
        Self(Sha256::digest(content).into())
    }

    /// The digest and the length of what is copied.
    pub fn copying(mut from: impl Read, to: &mut impl Write) -> io::Result<(Self, u64)> {
        let (mut hasher, mut length, mut block) = (Sha256::new(), 0, Vec::new());
        while from.by_ref().take(1 << 20).read_to_end(&mut block)? > 0 {
            hasher.update(&block);
            to.write_all(&block)?;
            length += block.len() as u64;
            block.clear();
        }
        Ok((Self(hasher.finalize().into()), length))
    }
}

impl Hash for Digest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.0[..8]);
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&String::from(*self))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex::encode(digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = NotATreeId;

    fn try_from(text: String) -> Result<Self, NotATreeId> {
        hex::FromHex::from_hex(&text).map(Self).map_err(|_| NotATreeId(text))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a tree ID, which is 64 hexadecimal digits")]
pub struct NotATreeId(String);

/// The names, contents and executable bits of a workspace's files. Equal trees have equal IDs in every clone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TreeId(pub(super) Digest);

impl fmt::Display for TreeId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&String::from(self.0))
    }
}

impl FromStr for TreeId {
    type Err = NotATreeId;

    fn from_str(text: &str) -> Result<Self, NotATreeId> {
        text.to_owned().try_into().map(Self)
    }
}
