//! Workspaces that are renamed, replaced or restored from a backup.

use super::*;

fn tasks_in(world: &World, folder: &str) -> usize {
    coldframe(world, &format!("log --json -C {folder}")).exits(0).json_lines().len()
}

/// Renames the workspace, and puts a copy of it at the old path.
fn rename_and_replace(world: &World) {
    world.sh("cd ..; mv workspace renamed; cp -a renamed workspace").succeeds();
}

#[test]
fn history_follows_a_rename_and_never_touches_what_takes_the_old_path() {
    let world = project();
    coldframe(&world, "allow host first.example.com").exits(0);
    verified(&world, "true", &[]);
    rename_and_replace(&world);
    let second = state(&world);
    assert!(!coldframe(&world, "undo").status.success());
    assert!(!coldframe(&world, "policy show").stdout.contains("first.example.com"));
    coldframe(&world, "undo -C ../renamed").exits(0);
    assert!(world.read("../renamed/answer").starts_with("41"));
    assert_eq!(state(&world), second);

    task(&world, &[shell("touch made"), give_up()]).run().exits(1);
    assert_eq!([tasks_in(&world, "."), tasks_in(&world, "../renamed")], [1, 1]);
    // After a restore of everything, each finds its own by the path where it was last seen.
    world
        .sh("cd ..; for it in home workspace renamed; do cp -a $it copy; rm -rf $it; mv copy $it; done")
        .succeeds();
    coldframe(&world, "undo").exits(0);
    assert_eq!(state(&world), second);
    coldframe(&world, "undo --redo -C ../renamed").exits(0);
    assert!(world.read("../renamed/answer").starts_with("42"));
}

#[test]
fn a_worktree_is_applied_to_its_renamed_workspace_alone() {
    let world = project();
    verified(&world, "true", &["--worktree"]);
    let worktree = json_of(&world, "show")["worktree"].as_str().unwrap().to_owned();
    rename_and_replace(&world);
    let refused = coldframe(&world, &format!("apply -C {worktree}"));
    assert!(refused.stderr.contains("has moved"), "{refused}");
    coldframe(&world, "apply -C ../renamed").exits(0);
    assert_eq!([&world.read("../renamed/answer")[..2], &world.read("answer")[..2]], ["42", "41"]);
}
