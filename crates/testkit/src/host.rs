//! The programs of this machine that every test user can reach.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub(crate) const SYSTEM_FOLDERS: [&str; 5] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Under root the tests also run as an ordinary user, who cannot enter root's home.
pub(crate) fn reachable(path: &Path) -> bool {
    let open = |part: &Path| part.metadata().is_ok_and(|meta| meta.permissions().mode() & 0o001 != 0);
    path.canonicalize().is_ok_and(|real| !is_root() || path.ancestors().chain(real.ancestors()).all(open))
}

/// The first `program` on the real PATH that every test user can run.
pub(crate) fn find(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(SYSTEM_FOLDERS.map(PathBuf::from));
    folders.map(|folder| folder.join(program)).find(|file| reachable(file))
}
