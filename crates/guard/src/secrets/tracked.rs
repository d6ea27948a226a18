//! Whether git already holds a file's content.
//!
//! A name in the index proves nothing, since an agent can run `git add`. A matching hash does: only
//! someone who has the content can make it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use coldframe_hostfs::git::layout::pointer_target;
use coldframe_hostfs::git::split_index::recorded_id;
use coldframe_hostfs::nofollow::RegularFile;
use ring::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

const MAX_INDEX: u64 = 1 << 29;

/// The git folder of the repository around `file`, and the name that `file` would have in its index.
pub(super) fn repository_of(file: &Path) -> Option<(PathBuf, &Path)> {
    let top = file.ancestors().skip(1).find(|folder| folder.join(".git").exists())?;
    let entry = top.join(".git");
    let git_dir = if entry.is_dir() { entry.canonicalize().ok()? } else { pointer_target(&entry)? };
    Some((git_dir, file.strip_prefix(top).ok()?))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    #[default]
    Untracked,
    /// The index has the name, with other content.
    Edited,
    Held,
}

/// `git_dir` is the folder that `index` lies in.
pub(super) fn standing(git_dir: &Path, index: &RegularFile, name: &Path, content: &[u8]) -> Standing {
    let Ok(Some(index)) = index.read(MAX_INDEX) else { return Standing::Untracked };
    let read_shared = |file: &str| RegularFile::open(&git_dir.join(file)).ok()?.read(MAX_INDEX).ok()?;
    // git may store with LF what it checks out with CRLF.
    let with_lf: Vec<u8> = content.iter().copied().filter(|&byte| byte != b'\r').collect();
    let by = |algorithm: &'static Algorithm| match recorded_id(
        &index,
        name.as_os_str().as_bytes(),
        algorithm.output_len(),
        read_shared,
    ) {
        Some(id) if [content, &with_lf].iter().any(|content| blob_id(algorithm, content) == id) => {
            Standing::Held
        }
        Some(_) => Standing::Edited,
        None => Standing::Untracked,
    };
    by(&SHA1_FOR_LEGACY_USE_ONLY).max(by(&SHA256))
}

fn blob_id(algorithm: &'static Algorithm, content: &[u8]) -> Vec<u8> {
    let blob = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
    ring::digest::digest(algorithm, &blob).as_ref().to_vec()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_damaged_index_tracks_nothing(
            version in 2..5_u8,
            body in prop::collection::vec(prop::sample::select(&[0, 1, 0x40, 0x80, 0xff, b'!'][..]), 0..400),
        ) {
            let index = [b"DIRC\0\0\0", &[version][..], b"\xff\xff\xff\xff", &body].concat();
            prop_assert_eq!(super::recorded_id(&index, b"\xff\xff\xff.env", 20, |_| None), None);
        }
    }
}
