//! Where a jail's copy-on-write changes go. Two live jails must never share such a folder.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use coldframe_hostfs::nofollow::Slot;
use coldframe_hostfs::workspace::Workspace;
use coldframe_jail::Access;

use super::View;

const HOME: &str = "home";
const KEPT: &str = "caches";

/// The first jail of a workspace keeps its changes. Any other sees those, and throws its own away.
pub(super) struct Copies {
    kept: PathBuf,
    throwaway: Option<PathBuf>,
    lock: File,
}

impl Copies {
    pub(super) fn open(workspace: &Workspace, view: View) -> io::Result<Self> {
        let [kept, throwaways] = [KEPT, "scratch"].map(|name| workspace.own_state_dir().join(name));
        let lock = open_folder(&kept)?;
        if view != View::Scratch && lock.try_lock().is_ok() {
            return Ok(Self { kept, throwaway: None, lock });
        }
        // Held until the new folder has its own lock, so that no other start takes it for an abandoned one.
        let turn = open_folder(&throwaways)?;
        turn.lock()?;
        for folder in fs::read_dir(&throwaways)?.flatten().map(|entry| entry.path()) {
            if File::open(&folder).is_ok_and(|abandoned| abandoned.try_lock().is_ok()) {
                remove(&folder);
            }
        }
        let throwaway = tempfile::tempdir_in(&throwaways)?.keep();
        let lock = File::open(&throwaway)?;
        lock.lock()?;
        turn.unlock()?;
        Ok(Self { kept, throwaway: Some(throwaway), lock })
    }

    /// `cache`, copy-on-write. Those in the home folder are parts of one layer, which costs the jail less.
    pub(super) fn cache(&self, name: &str, cache: &Path, home: &Path) -> Access {
        let Ok(part) = cache.strip_prefix(home) else { return self.copy_on_write(name, cache) };
        let own = self.kept.join(name);
        if self.throwaway.is_none() && own.exists() {
            // If this fails, the cache starts afresh.
            let _ = self.migrate(&own, part);
        }
        self.copy_on_write(HOME, home)
    }

    /// Takes in the changes of a cache that had a layer of its own.
    fn migrate(&self, own: &Path, part: &Path) -> io::Result<()> {
        let place = Access::changed_layer(&self.kept.canonicalize()?.join(HOME)).join(part);
        Slot::at(&place)?.move_in(&Access::changed_layer(own))?;
        remove(own);
        Ok(())
    }

    /// A new folder that goes when the jail does.
    pub(super) fn throwaway_folder(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.throwaway.as_ref().ok_or(io::ErrorKind::Unsupported)?.join(name);
        fs::create_dir(&folder).map(|()| folder)
    }

    /// `folder`, copy-on-write, with its changes filed under `name`.
    pub(super) fn copy_on_write(&self, name: &str, folder: &Path) -> Access {
        let kept = self.kept.join(name);
        let Some(throwaway) = &self.throwaway else {
            return Access::Copy { layers: vec![folder.into()], changes: kept };
        };
        let earlier = Some(Access::changed_layer(&kept)).filter(|layer| layer.exists());
        Access::Copy {
            layers: earlier.into_iter().chain([folder.into()]).collect(),
            changes: throwaway.join(name),
        }
    }
}

/// The folder that holds what the workspace's jails have changed of the cache `name` at `cache`.
pub(super) fn changes_to(workspace: &Workspace, name: &str, cache: &Path) -> PathBuf {
    let kept = workspace.own_state_dir().join(KEPT);
    match cache.strip_prefix(workspace.home()) {
        Ok(part) => Access::changed_layer(&kept.join(HOME)).join(part),
        Err(_) => Access::changed_layer(&kept.join(name)),
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        self.throwaway.as_deref().into_iter().for_each(remove);
        // A fork in another thread may hold a copy of the descriptor, so closing it is not enough.
        let _ = self.lock.unlock();
    }
}

fn open_folder(path: &Path) -> io::Result<File> {
    let create =
        |_| DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| File::open(path));
    File::open(path)
        .or_else(create)
        .map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display())))
}

/// What this leaves behind, a later start tries again.
fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() {
        make_removable(folder);
        let _ = fs::remove_dir_all(folder);
    }
}

/// Go, for one, makes its folders read-only.
fn make_removable(folder: &Path) {
    let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .for_each(|entry| make_removable(&entry.path()));
}
