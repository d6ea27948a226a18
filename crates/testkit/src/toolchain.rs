//! Finds python, node, git and cargo in places that every test user can reach.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::host::{SYSTEM_FOLDERS, find, reachable};
use crate::{Run, tools};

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
