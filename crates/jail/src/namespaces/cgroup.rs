//! A jail's own control groups: one for each version 1 controller, or one in the version 2 tree.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, unlinkat};
use rustix::mount::open_tree;
use rustix::process::geteuid;

use super::init::CLONE;

const HIERARCHIES: &str = "/sys/fs/cgroup";

/// Where this user may be able to make a group.
pub(crate) struct Hierarchy {
    parent: PathBuf,
    /// The way from `parent` to the group that the caller is in.
    own: PathBuf,
    name: String,
    unified: bool,
}

impl Hierarchy {
    pub(crate) fn all() -> Vec<Self> {
        static JAILS: AtomicU64 = AtomicU64::new(0);
        // The outer `/proc` gives this process a number that no other live one has.
        let Ok(pid) = fs::read_link("/proc/self") else { return Vec::new() };
        let name = format!("coldframe-{}-{}", pid.display(), JAILS.fetch_add(1, Ordering::Relaxed));
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        membership.lines().filter_map(|line| Self::of(line, &name)).collect()
    }

    fn of(membership: &str, name: &str) -> Option<Self> {
        let (controller, path) = membership.split_once(':')?.1.split_once(":/")?;
        let own = Path::new(HIERARCHIES).join(controller).join(path);
        let (parent, own) = match controller {
            "pids" | "memory" => (own, ".".into()),
            // A version 2 group with members can have no bounded children, so ours goes beside it, and only in a
            // tree that was delegated to this user.
            "" if is_delegated(&own) => (own.parent()?.into(), own.file_name()?.into()),
            _ => return None,
        };
        Some(Self { parent, own, name: name.into(), unified: controller.is_empty() })
    }

    /// Makes a version 2 group for init to start in. Moving it there later would wait on a kernel-wide lock.
    pub(crate) fn make_init_group(&self) -> Option<InitGroup> {
        // Under `sudo` the tree is another user's. Root could make a group there, and init could never leave it.
        let is_own = || self.parent.metadata().is_ok_and(|tree| tree.uid() == geteuid().as_raw());
        let path = (self.unified && is_own()).then(|| self.parent.join(&self.name))?;
        fs::create_dir(&path).ok()?;
        Some(InitGroup { folder: File::open(&path).ok()?, path })
    }

    /// Call it while the host's groups are still writable.
    pub(crate) fn open(self) -> io::Result<OpenHierarchy> {
        // A mount of its own, since the jail's cannot turn read-only while a file on it is open for writing.
        Ok(OpenHierarchy { parent: open_tree(CWD, &self.parent, CLONE)?, hierarchy: self })
    }
}

/// systemd hands each user the tree beneath `user@UID.service`.
fn is_delegated(own: &Path) -> bool {
    let is_manager =
        |group: &Path| group.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"user@"));
    own.ancestors().skip(1).any(is_manager)
}

/// Dropping it removes the group, if init has ended without doing so.
#[derive(Debug)]
pub(crate) struct InitGroup {
    pub(crate) folder: File,
    path: PathBuf,
}

impl Drop for InitGroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.path);
    }
}

pub(crate) struct OpenHierarchy {
    parent: OwnedFd,
    hierarchy: Hierarchy,
}

impl OpenHierarchy {
    /// `started_in` says that this process began in its [`InitGroup`].
    pub(crate) fn into_group(self, started_in: bool) -> io::Result<Cgroup> {
        let Self { parent, hierarchy: Hierarchy { own, name, unified, .. } } = self;
        // Moving one thread, as version 1 allows, avoids the wait on that lock.
        let members = if unified { "cgroup.procs" } else { "tasks" };
        let (outer_members, mut own_members) = (open_to_write(&parent, own, members)?, None);
        if !(unified && started_in) {
            let _ = unlinkat(&parent, &name, AtFlags::REMOVEDIR);
            mkdirat(&parent, &name, Mode::RWXU)?;
            own_members = Some(open_to_write(&parent, &name, members)?);
        }
        Ok(Cgroup { parent, name, unified, own_members, outer_members })
    }
}

/// Dropping it removes the group, which must be empty.
pub(crate) struct Cgroup {
    parent: OwnedFd,
    name: String,
    pub(crate) unified: bool,
    own_members: Option<File>,
    outer_members: File,
}

impl Cgroup {
    pub(crate) fn set(&self, setting: &str, value: u64) -> io::Result<()> {
        open_to_write(&self.parent, &self.name, setting)?.write_all(value.to_string().as_bytes())
    }

    /// Takes in the calling thread, or under version 2 its whole process.
    pub(crate) fn join(&self) -> io::Result<()> {
        self.own_members.iter().try_for_each(|mut own_members| own_members.write_all(b"0"))
    }

    pub(crate) fn leave(&self) {
        let _ = (&self.outer_members).write_all(b"0");
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = unlinkat(&self.parent, &self.name, AtFlags::REMOVEDIR);
    }
}

fn open_to_write(parent: &OwnedFd, group: impl AsRef<Path>, file: &str) -> io::Result<File> {
    Ok(openat(parent, group.as_ref().join(file), OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unified_group_counts_only_inside_a_users_own_tree() {
        let parent = |membership: &str| Hierarchy::of(membership, "jail").map(|hierarchy| hierarchy.parent);
        let apps = "user.slice/user-1000.slice/user@1000.service/app.slice";
        assert_eq!(parent(&format!("0::/{apps}/term.scope")), Some(Path::new(HIERARCHIES).join(apps)));
        assert_eq!(parent("8:pids:/job"), Some("/sys/fs/cgroup/pids/job".into()));
        for other in ["0::/system.slice/ssh.service", "3:cpu,cpuacct:/", "0::/"] {
            assert_eq!(parent(other), None, "{other}");
        }
    }
}
