//! Finds python, node, git and cargo in places that every test user can reach.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{Run, tools};

const SYSTEM_FOLDERS: [&str; 5] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Under root the tests also run as an ordinary user, who cannot enter root's home.
fn reachable(path: &Path) -> bool {
    let open = |part: &Path| part.metadata().is_ok_and(|meta| meta.permissions().mode() & 0o001 != 0);
    path.canonicalize().is_ok_and(|real| !is_root() || path.ancestors().chain(real.ancestors()).all(open))
}

/// The first `program` on the real PATH that every test user can run.
pub(crate) fn find(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(SYSTEM_FOLDERS.map(PathBuf::from));
    folders.map(|folder| folder.join(program)).find(|file| reachable(file))
}

/// The PATH that a test's commands get.
pub(crate) fn search_path() -> &'static OsStr {
    static PATH: LazyLock<OsString> = LazyLock::new(|| {
        let found = ["python3", "node", "git"].into_iter().filter_map(find);
        let system = SYSTEM_FOLDERS.map(PathBuf::from);
        let unusual =
            found.filter_map(|file| Some(file.parent()?.to_owned())).filter(|it| !system.contains(it));
        std::env::join_paths([rust().join("bin")].into_iter().chain(unusual).chain(system.clone())).unwrap()
    });
    &PATH
}

/// The toolchain itself, since rustup's proxies do not work with a temporary home.
fn rust() -> PathBuf {
    let sysroot = PathBuf::from(Command::new("rustc").args(["--print", "sysroot"]).succeeds().trim_end());
    if reachable(&sysroot) {
        return sysroot;
    }
    tools::cached(&Command::new("rustc").arg("--version").succeeds(), |copy| {
        let link_or_copy = r#"cp -al bin lib "$0" || cp -a --remove-destination bin lib "$0""#;
        Command::new("sh").args(["-c", link_or_copy]).arg(copy).current_dir(&sysroot).succeeds();
    })
}
