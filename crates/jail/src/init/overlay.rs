//! Copy-on-write folders, made with overlayfs.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::mounts::{INERT, STAGE, create};
use crate::Source;

pub(super) fn mount(layers: &[PathBuf], changes: &Path) -> io::Result<OwnedFd> {
    // Another overlay (a container's root) and NFS cannot hold an upper layer.
    mount_on(layers, changes)
        .or_else(|_| mount_on(layers, &Path::new(STAGE).join(changes.strip_prefix("/").unwrap_or(changes))))
}

fn mount_on(layers: &[PathBuf], changes: &Path) -> io::Result<OwnedFd> {
    let (upper, work) = (Source::changed_layer(changes), changes.join("work"));
    let open = |folder: &Path| {
        File::open(folder).or_else(|_| fs::create_dir_all(folder).and_then(|()| File::open(folder)))
    };
    let (upper, work_folder) = (open(&upper)?, open(&work)?);
    let layers = layers.iter().map(File::open).collect::<io::Result<Vec<_>>>()?;
    // `volatile` leaves this mark to stop a second mount. What the last one wrote is as sound as any unsynced file.
    let _ = fs::remove_dir_all(work.join("work/incompat"));
    // Descriptors stand for the paths, which may be long or hold commas and colons.
    let name = |folder: &File| format!("/proc/thread-self/fd/{}", folder.as_raw_fd());
    let lower = layers.iter().map(name).collect::<Vec<_>>().join(":");
    let options = [
        ("lowerdir", &*lower),
        ("upperdir", &name(&upper)),
        ("workdir", &name(&work_folder)),
        ("userxattr", ""),
        // Without it, unmounting syncs the whole disk.
        ("volatile", ""),
    ];
    let overlay = create("overlay", &options, INERT)?;
    // The kernel gives these no permissions, which would stop their owner from deleting the state folder.
    for folder in ["work", "work/incompat", "work/incompat/volatile"] {
        let _ = fs::set_permissions(work.join(folder), Permissions::from_mode(0o700));
    }
    Ok(overlay)
}
