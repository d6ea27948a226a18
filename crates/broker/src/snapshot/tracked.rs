//! The paths that git tracks, read from its index with no look at the repository's settings.

use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::folder;

const LARGEST_INDEX: u64 = 1 << 30;
const LONGEST_PATH: usize = 4096;
/// Times, inode, mode, owner and size, which come before each entry's object ID.
const STATUS: usize = 40;

type Paths = Vec<Vec<u8>>;

#[derive(Debug, Default)]
pub(super) struct Tracked {
    /// Sorted.
    paths: Paths,
}

impl Tracked {
    /// An index that is missing or damaged tracks nothing.
    pub(super) fn read(git_dir: BorrowedFd<'_>) -> Self {
        let index = folder::read(git_dir, "index", LARGEST_INDEX).unwrap_or_default();
        let Some((mut paths, extensions, id_length)) = parse(&index) else { return Self::default() };
        // A split index keeps most entries in a second file, which its first extension names.
        if let Some(id) = extensions.strip_prefix(b"link").and_then(|link| link.get(4..4 + id_length)) {
            let shared = folder::read(git_dir, format!("sharedindex.{}", hex::encode(id)), LARGEST_INDEX);
            paths.extend(shared.as_deref().and_then(parse).into_iter().flat_map(|(paths, ..)| paths));
        }
        paths.sort_unstable();
        Self { paths }
    }

    /// Whether git tracks this path or anything beneath it.
    pub(super) fn covers(&self, path: &Path) -> bool {
        let first_from =
            |key: &[u8]| self.paths.get(self.paths.partition_point(|tracked| &tracked[..] < key));
        let path = path.as_os_str().as_bytes();
        let inside = [path, b"/"].concat();
        first_from(path).is_some_and(|found| found == path)
            || first_from(&inside).is_some_and(|found| found.starts_with(&inside))
    }
}

/// The paths, what follows them, and the length of an object ID. The index does not say whether its IDs are
/// SHA-1 or SHA-256, but each entry repeats its path's length, which agrees for only one of them.
fn parse(index: &[u8]) -> Option<(Paths, &[u8], usize)> {
    [20, 32].into_iter().find_map(|id_length| {
        let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
        let (count, mut rest) = rest.split_first_chunk()?;
        let mut paths = Paths::new();
        for _ in 0..u32::from_be_bytes(*count) {
            let previous =
                (u32::from_be_bytes(*version) == 4).then(|| paths.last().map_or(&[][..], |path| path));
            let (path, after) = entry(rest, id_length, previous)?;
            paths.push(path);
            rest = after;
        }
        Some((paths, rest, id_length))
    })
}

/// Version 4 writes each path as a change to the `previous` one; the others pad each entry to eight bytes.
fn entry<'a>(bytes: &'a [u8], id_length: usize, previous: Option<&[u8]>) -> Option<(Vec<u8>, &'a [u8])> {
    let flags = u16::from_be_bytes(*bytes.get(STATUS + id_length..)?.first_chunk()?);
    let mut at = STATUS + id_length + if flags & 0x4000 == 0 { 2 } else { 4 };
    let mut path = Vec::new();
    if let Some(previous) = previous {
        let (dropped, length) = varint(bytes.get(at..)?)?;
        path.extend(&previous[..previous.len().checked_sub(dropped)?]);
        at += length;
    }
    let end = at + memchr::memchr(0, bytes.get(at..)?)?;
    path.extend(&bytes[at..end]);
    let next = if previous.is_some() { end + 1 } else { (end + 1).next_multiple_of(8) };
    let agrees = path.len() <= LONGEST_PATH && path.len().min(0xfff) == usize::from(flags & 0xfff);
    Some((path, bytes.get(next..)?)).filter(|_| agrees)
}

fn varint(bytes: &[u8]) -> Option<(usize, usize)> {
    match *bytes {
        [only @ ..0x80, ..] => Some((only.into(), 1)),
        [high, low @ ..0x80, ..] => Some(((usize::from(high & 0x7f) + 1) << 7 | usize::from(low), 2)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::os::fd::AsFd;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::snapshot::fixture::Project;

    #[test]
    fn every_kind_of_index_is_read_and_no_damage_to_one_panics() {
        for (init, then) in [
            ("", ":"),
            ("", "git update-index --skip-worktree a-b"),
            ("", "git update-index --index-version 4"),
            ("", "git update-index --split-index"),
            ("--object-format=sha256", ":"),
        ] {
            let project = Project::new();
            let long = format!("a/{}", "x".repeat(200));
            project.sh(&format!("git init -q {init}; mkdir a; touch a-b {long} z; git add -A; {then}"));
            let tracked = Tracked::read(File::open(project.root.join(".git")).unwrap().as_fd());
            let covered = ["a", "a-b", &long, "z", "a-", "a/x"].map(|path| tracked.covers(Path::new(path)));
            assert_eq!(covered, [true, true, true, true, false, false], "{init}{then}");

            let index = fs::read(project.root.join(".git/index")).unwrap();
            for at in 0..index.len() {
                let mut damaged = index.clone();
                damaged[at] ^= 0xff;
                for bytes in [&damaged[..], &index[..at]] {
                    assert!(parse(bytes).is_none_or(|(_, rest, _)| rest.len() < bytes.len()));
                }
            }
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_bytes_give_all_the_promised_paths_or_none(
            version in 2..5u32,
            count in prop_oneof![0..4u32, any::<u32>()],
            body in prop::collection::vec(prop_oneof![4 => Just(0u8), 1 => 0..3u8, 1 => any::<u8>()], 0..400),
        ) {
            let index = [&b"DIRC"[..], &version.to_be_bytes(), &count.to_be_bytes(), &body].concat();
            prop_assert!(parse(&index).is_none_or(|(paths, ..)| paths.len() == count as usize));
        }
    }
}
