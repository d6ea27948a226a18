//! What a jail holds. Whatever a plan leaves unsaid is the host's, read-only.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::wire::{path_bytes, paths_bytes};

/// The part that takes time to build.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    /// Where commands find the folder that the caller fills through [`crate::Jail::shelf`]. They can read it and
    /// connect to its sockets.
    #[serde(with = "path_bytes")]
    pub shelf: PathBuf,
    pub mounts: Vec<Mount>,
    pub bounds: Bounds,
}

/// The part that the caller can work out while the [`Plan`] is being built.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Terms {
    /// Where every command starts.
    #[serde(with = "path_bytes")]
    pub directory: PathBuf,
    /// The whole environment of every command.
    pub environment: Vec<(OsString, OsString)>,
    pub covers: Vec<Cover>,
    /// To be made, unless they exist, once everything is mounted.
    #[serde(with = "paths_bytes")]
    pub folders: Vec<PathBuf>,
}

/// Puts something at `target`, which must exist on the host unless it is under `/tmp`, `/run`, `/dev/shm` or a
/// hidden folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mount {
    #[serde(with = "path_bytes")]
    pub target: PathBuf,
    pub source: Source,
    /// If it cannot be made, the jail starts all the same, with the host's `target` read-only.
    pub optional: bool,
}

impl Mount {
    pub fn required(target: impl Into<PathBuf>, source: Source) -> Self {
        Self { target: target.into(), source, optional: false }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Source {
    Writable(#[serde(with = "path_bytes")] PathBuf),
    ReadOnly(#[serde(with = "path_bytes")] PathBuf),
    /// `layers`, topmost first, with every change kept in the folder `changes`, which no other live jail may
    /// use. Where that file system cannot hold them, changes go to the jail's scratch space. A target inside the
    /// last layer gets only that part of each, and mounts that differ in nothing else may have the same `changes`.
    CopyOnWrite {
        #[serde(with = "paths_bytes")]
        layers: Vec<PathBuf>,
        #[serde(with = "path_bytes")]
        changes: PathBuf,
    },
    /// A read-only file with this content.
    File(Vec<u8>),
}

impl Source {
    /// The layer that holds what jails have kept in `changes`.
    pub fn changed_layer(changes: &Path) -> PathBuf {
        changes.join("upper")
    }
}

/// Takes something away from a path. It can be added to a live jail, and a path that is absent is skipped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cover {
    /// Still writable, but it cannot be renamed or removed.
    Pinned(#[serde(with = "path_bytes")] PathBuf),
    ReadOnly(#[serde(with = "path_bytes")] PathBuf),
    /// An empty file or folder takes its place.
    Hidden(#[serde(with = "path_bytes")] PathBuf),
    /// A file with this content takes its place. What a command writes to it stays in the jail.
    Masked {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        content: Vec<u8>,
        writable: bool,
    },
}

impl Cover {
    pub fn path(&self) -> &Path {
        let (Self::Pinned(path) | Self::ReadOnly(path) | Self::Hidden(path) | Self::Masked { path, .. }) =
            self;
        path
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Bounds {
    /// Processes and threads together.
    pub processes: u64,
    pub memory_bytes: u64,
    /// `/tmp`, `/run` and `/dev/shm` together.
    pub scratch_bytes: u64,
}
