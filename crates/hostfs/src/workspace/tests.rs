use std::fs;
use std::process::Command;

use super::*;

fn git(dir: &Path, line: &str) {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", env::var_os("PATH").unwrap()).current_dir(dir);
    git.args("-c user.name=t -c user.email=t@example.test -c protocol.file.allow=always".split(' '));
    let output = git.args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// A folder that holds a repository named `main`, with one commit.
fn repository() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    git(&top, "init -q main");
    git(&top.join("main"), "commit -q --allow-empty -m start");
    (folder, top)
}

fn git_dirs(top: &Path, name: &str) -> Vec<PathBuf> {
    Workspace::with_home(&top.join(name), &top.join("home")).unwrap().git_dirs().to_vec()
}

#[test]
fn the_root_the_home_folder_and_its_parents_are_refused() {
    let (_folder, top) = repository();
    let home = top.join("main");
    for dir in [Path::new("/"), Path::new("/proc"), &home, &top] {
        assert!(matches!(Workspace::with_home(dir, &home), Err(WorkspaceError::TooWide(_))), "{dir:?}");
    }
}

#[test]
fn worktrees_and_submodules_bring_their_git_folders() {
    let (_folder, top) = repository();
    let shared = top.join("main/.git");
    git(&top.join("main"), "worktree add -q ../linked");
    git(&top.join("main"), &format!("submodule add -q {} inner", top.join("linked").display()));
    assert_eq!(git_dirs(&top, "main/inner"), [shared.join("modules/inner")]);
    assert_eq!(git_dirs(&top, "linked"), [shared.join("worktrees/linked"), shared.clone()]);
    assert_eq!(git_dirs(&top, "main"), [shared]);
}

#[test]
fn a_git_folder_that_does_not_link_back_is_left_out() {
    let (_folder, top) = repository();
    git(&top.join("main"), "worktree add -q ../linked");
    fs::create_dir(top.join("other")).unwrap();
    for target in ["../main", "../main/.git", "../main/.git/worktrees/linked", "../absent"] {
        fs::write(top.join("other/.git"), format!("gitdir: {target}\n")).unwrap();
        assert_eq!(git_dirs(&top, "other"), [] as [PathBuf; 0], "{target}");
    }
}

#[test]
fn a_link_back_written_inside_the_tree_brings_nothing_from_outside() {
    let (_folder, top) = repository();
    let forged = top.join("other/worktrees/x");
    fs::create_dir_all(&forged).unwrap();
    fs::write(top.join("other/.git"), "gitdir: worktrees/x\n").unwrap();
    fs::write(forged.join("gitdir"), "../../.git\n").unwrap();
    fs::write(forged.join("commondir"), "../../../main/.git\n").unwrap();
    assert_eq!(git_dirs(&top, "other"), [forged]);
}
