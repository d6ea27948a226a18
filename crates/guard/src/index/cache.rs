//! An index on disk. It is only a cache: one that is torn, or of another version, is made again.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Folder, Stamp};

/// The version changes with the layout, and with the set of names that matter.
const HEADER: &[u8] = b"coldframe survey 1\n";

fn header(roots: &[PathBuf]) -> Vec<u8> {
    let mut header = HEADER.to_vec();
    header.extend(roots.iter().flat_map(|top| top.as_os_str().as_bytes().iter().chain(b"\0")));
    header.push(0);
    header
}

pub(super) fn read(path: &Path, roots: &[PathBuf]) -> Option<Vec<Folder>> {
    let bytes = std::fs::read(path).ok()?;
    let mut rest = bytes.strip_prefix(&header(roots)[..])?.strip_suffix(HEADER)?;
    let mut folders = Vec::new();
    while !rest.is_empty() {
        let stamp = Stamp {
            inode: u64::from_le_bytes(word(&mut rest)?),
            changed_ns: i64::from_le_bytes(word(&mut rest)?),
        };
        let path = OsStr::from_bytes(text(&mut rest).filter(|path| path.starts_with(b"/"))?).into();
        folders.push(Folder { path, stamp, names: text(&mut rest)?.to_vec() });
    }
    Some(folders)
}

fn word(rest: &mut &[u8]) -> Option<[u8; 8]> {
    rest.split_off(..8)?.try_into().ok()
}

fn text<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    rest.split_off(..=memchr::memchr(0, rest)?)?.strip_suffix(b"\0")
}

pub(super) fn write(path: &Path, roots: &[PathBuf], folders: &[Folder]) -> io::Result<()> {
    let mut bytes = header(roots);
    for folder in folders {
        let (inode, changed) = (folder.stamp.inode.to_le_bytes(), folder.stamp.changed_ns.to_le_bytes());
        for part in [&inode, &changed, folder.key(), b"\0", &folder.names, b"\0"] {
            bytes.extend_from_slice(part);
        }
    }
    bytes.extend_from_slice(HEADER);
    let draft = coldframe_hostfs::state::draft(path, &bytes)?;
    // Renaming over a file makes ext4 write the new one out first, which can take longer than a whole run.
    let _ = std::fs::remove_file(path);
    Ok(draft.persist(path).map(drop)?)
}
