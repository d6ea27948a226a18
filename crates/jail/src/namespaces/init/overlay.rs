//! Copy-on-write folders, made with overlayfs.
//!
//! Mounting one takes most of a millisecond, so the parts of one folder share a mount where the kernel allows it.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, chmodat, mkdirat, openat2, unlinkat};
use rustix::mount::{OpenTreeFlags, open_tree};

use super::mounts::{CLONE, INERT, STAGING, attach, create};
use crate::Access;
use crate::observer::link_to;

/// The kernel makes this anew in the work folder at each mount.
const SCRATCH: &str = "work";
/// `volatile` leaves these in the scratch folder to stop a later mount, though what the last one wrote is as sound
/// as any unsynced file.
const MARKS: [&str; 2] = ["incompat", "incompat/volatile"];
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

#[derive(Default)]
pub(super) struct Overlays {
    /// For each folder of changes, the mount of all its parts, if the kernel made it.
    shared: BTreeMap<PathBuf, Option<OwnedFd>>,
    /// One for each mount.
    works: Vec<Option<Work>>,
}

/// The scratch folder is held open, since by the end its name may belong to a later jail.
struct Work {
    folder: OwnedFd,
    scratch: OwnedFd,
}

impl Work {
    fn take_over(work: &OwnedFd) -> io::Result<Self> {
        // A mount of its own, which stays writable when the host's tree no longer is.
        let folder = open_tree(work, ".", CLONE)?;
        // The kernel gives these no permissions, which would stop their owner from deleting the state folder.
        chmodat(&folder, SCRATCH, Mode::RWXU, AtFlags::empty())?;
        let scratch = open_part(&folder, SCRATCH.as_ref())?;
        MARKS.into_iter().try_for_each(|mark| chmodat(&scratch, mark, Mode::RWXU, AtFlags::empty()))?;
        Ok(Self { folder, scratch })
    }
}

impl Overlays {
    /// A detached mount for `target`, as [`Access::Copy`] describes it.
    pub(super) fn mount(&mut self, layers: &[PathBuf], changes: &Path, target: &Path) -> io::Result<OwnedFd> {
        let part = layers.last().and_then(|lowest| target.strip_prefix(lowest).ok()).unwrap_or("".as_ref());
        // A second layer usually lies inside the home folder, and the kernel refuses layers that overlap.
        let may_share = layers.len() == 1 && !part.as_os_str().is_empty();
        if may_share && let Some(shared) = self.share(layers, changes, part) {
            return Ok(shared);
        }
        self.alone(layers, changes, part).or_else(|_| {
            // Another overlay (a container's root) and NFS cannot hold an upper layer.
            self.alone(layers, &Path::new(STAGING).join(changes.strip_prefix("/").unwrap_or(changes)), part)
        })
    }

    /// The kernel refuses this when something is mounted inside the layer.
    fn share(&mut self, layers: &[PathBuf], changes: &Path, part: &Path) -> Option<OwnedFd> {
        // Made beforehand, since the kernel will not copy up a folder that belongs to another user or group.
        make_part(&Access::changed_layer(changes), part).ok()?;
        if !self.shared.contains_key(changes) {
            let place = Path::new(STAGING).join(format!("whole-{}", self.shared.len()));
            // Before Linux 6.15, only a mount that is in the tree can be copied.
            let stage = |whole| fs::create_dir(&place).and_then(|()| attach(&whole, &place)).map(|()| whole);
            let whole = self.alone(layers, changes, "".as_ref()).and_then(stage);
            self.shared.insert(changes.into(), whole.ok());
        }
        let part = open_part(self.shared[changes].as_ref()?, part).ok()?;
        open_tree(part, "", CLONE | OpenTreeFlags::AT_EMPTY_PATH).ok()
    }

    fn alone(&mut self, layers: &[PathBuf], changes: &Path, part: &Path) -> io::Result<OwnedFd> {
        let upper = make_part(&Access::changed_layer(changes), part)?;
        let work = make_folder(&changes.join(format!("work-{}", self.works.len())))?;
        let _ = fs::remove_dir_all(link_to(&work).join(SCRATCH).join(MARKS[0]));
        let open = |layer: &PathBuf| open_part(open_folder(layer)?, part);
        let (lowest, earlier) = layers.split_last().ok_or(io::ErrorKind::InvalidInput)?;
        // Earlier jails may have changed nothing in this part.
        let lower: Vec<_> = earlier.iter().flat_map(open).chain([open(lowest)?]).collect();
        // Descriptors stand for the paths, which may be long or hold commas and colons.
        let name = |folder: &OwnedFd| format!("/proc/thread-self/fd/{}", folder.as_raw_fd());
        let options = [
            ("lowerdir", &*lower.iter().map(name).collect::<Vec<_>>().join(":")),
            ("upperdir", &name(&upper)),
            ("workdir", &name(&work)),
            ("userxattr", ""),
            // Without it, unmounting syncs the whole disk.
            ("volatile", ""),
        ];
        let overlay = create("overlay", &options, INERT)?;
        self.works.push(Work::take_over(&work).ok());
        Ok(overlay)
    }

    /// Otherwise the next start would have to. Freeing a folder's block can wait on the disk, and is put off for as long
    /// as both this and the result are held.
    pub(super) fn clean_up(&self) -> Vec<OwnedFd> {
        let mut removed = Vec::new();
        for Work { folder, scratch } in self.works.iter().flatten() {
            let _ = unlinkat(scratch, "incompat/volatile/dirty", AtFlags::empty());
            for mark in MARKS.into_iter().rev() {
                removed.extend(open_part(scratch, mark.as_ref()));
                let _ = unlinkat(scratch, mark, AtFlags::REMOVEDIR);
            }
            // A later jail's has its own marks inside, and so stays.
            let _ = unlinkat(folder, SCRATCH, AtFlags::REMOVEDIR);
        }
        removed
    }
}

fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    Ok(openat2(CWD, path, FOLDER, Mode::empty(), ResolveFlags::empty())?)
}

fn make_folder(path: &Path) -> io::Result<OwnedFd> {
    open_folder(path).or_else(|_| {
        DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| open_folder(path))
    })
}

/// An earlier jail may have left a symlink where this one's part is to be.
fn open_part(top: impl AsFd, part: &Path) -> io::Result<OwnedFd> {
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    Ok(openat2(top, Path::new(".").join(part), FOLDER, Mode::empty(), resolve)?)
}

fn make_part(top: &Path, part: &Path) -> io::Result<OwnedFd> {
    part.iter().try_fold(make_folder(top)?, |folder, name| {
        open_part(&folder, name.as_ref()).or_else(|_| {
            mkdirat(&folder, name, Mode::from(0o755))?;
            open_part(&folder, name.as_ref())
        })
    })
}
