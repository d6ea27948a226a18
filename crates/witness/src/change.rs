//! A task's change, held in memory so that it can come from snapshots or from a receipt.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use coldframe_broker::snapshot::{self, Blob, Snapshots, TreeId};
use coldframe_protocol::evidence::Claim;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::oracle::is_source;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    Plain,
    Executable,
    /// The bytes are the link's target.
    Symlink,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct File {
    pub mode: Mode,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Clone)]
pub(crate) struct Change {
    pub path: PathBuf,
    pub before: Option<File>,
    pub after: Option<File>,
}

/// What to put at a path of a scratch copy. `None` removes it.
#[derive(Debug, Clone)]
pub(crate) struct Edit {
    pub path: PathBuf,
    pub file: Option<File>,
}

impl File {
    /// The content for comparing, with no byte-order mark.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes))
    }

    /// The content for rewriting, which must lose no byte.
    pub fn utf8(&self) -> Option<&str> {
        str::from_utf8(&self.bytes).ok().filter(|_| self.mode != Mode::Symlink)
    }

    pub fn with_text(&self, text: String) -> Self {
        Self { mode: self.mode, bytes: text.into() }
    }

    /// The content of a file that a receipt names. Its mode plays no part, since the file stays as it is.
    pub fn read(snapshots: &Snapshots, tree: TreeId, path: &Path) -> Result<Option<Self>, Error> {
        Ok(snapshots.read(tree, path)?.map(|bytes| Self { mode: Mode::Plain, bytes }))
    }

    fn of(snapshots: &Snapshots, blob: Option<Blob>) -> Result<Option<Self>, Error> {
        let Some(blob) = blob else { return Ok(None) };
        let mode = match blob.kind {
            snapshot::Kind::File => Mode::Plain,
            snapshot::Kind::Executable => Mode::Executable,
            snapshot::Kind::Symlink => Mode::Symlink,
        };
        // A file too large for the store is neither a test nor source that a rule reads.
        Ok(Some(Self { mode, bytes: snapshots.content(blob)?.unwrap_or_default() }))
    }
}

impl Change {
    /// What the task changed on the way to `end`.
    pub fn between(snapshots: &Snapshots, claim: &Claim, end: TreeId) -> Result<Vec<Self>, Error> {
        Self::among(snapshots, claim, end, |_| true)
    }

    /// A test that the user amended is judged against their version. Source is not, since their version may
    /// already hold the fix.
    pub fn among(
        snapshots: &Snapshots,
        claim: &Claim,
        end: TreeId,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<Vec<Self>, Error> {
        let base = |path: &Path| {
            path.to_str()
                .and_then(|name| claim.amended.get(name))
                .filter(|_| !is_source(path))
                .unwrap_or(&claim.start)
        };
        let mut changes = Vec::new();
        for tree in claim.amended.values().chain([&claim.start]).collect::<BTreeSet<_>>() {
            for snapshot::Change { path, before, after } in snapshots.changes(tree.parse()?, end)? {
                if base(&path) == tree && wanted(&path) {
                    changes.push(Self {
                        path,
                        before: File::of(snapshots, before)?,
                        after: File::of(snapshots, after)?,
                    });
                }
            }
        }
        Ok(changes)
    }

    pub fn undone(&self) -> Edit {
        Edit { path: self.path.clone(), file: self.before.clone() }
    }
}
