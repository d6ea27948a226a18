//! A project in a temporary folder, for the tests of snapshots, journals and tasks.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use coldframe_hostfs::workspace::Workspace;

use super::Snapshots;
use crate::tasks::TaskDir;

pub(crate) struct Project {
    folder: tempfile::TempDir,
    pub root: PathBuf,
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        Self { folder, root }
    }

    pub fn workspace(&self) -> Workspace {
        Workspace::with_home(&self.root, &self.folder.path().join("home")).unwrap()
    }

    pub fn task(&self) -> TaskDir {
        TaskDir::create(&self.workspace()).unwrap()
    }

    pub fn snapshots(&self) -> Snapshots {
        Snapshots::open(&self.workspace()).unwrap()
    }

    /// Runs a script that must succeed, and gives its output.
    pub fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("bash");
        shell.args(["-ec", &format!("umask 022; {script}")]).current_dir(&self.root);
        shell.env_clear().env("PATH", env::var_os("PATH").unwrap());
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "t").env(format!("GIT_{role}_EMAIL"), "t@example.test");
        }
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Every name, kind, mode, link target and content outside `.git`, as tools other than ours see them.
    pub fn state(&self) -> String {
        self.sh("find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort")
    }
}
