//! `undo`, worktrees and `apply`.

use std::path::Path;
use std::process::Stdio;

use coldframe_testkit::{each_user, wait_until};

use super::*;

#[test]
fn a_destructive_task_is_undone_whole() {
    each_user(BINARY, |world| {
        set_up(world);
        world.write(".env", "API_TOKEN=only-on-this-machine\n");
        let before = state(world);
        let damage = "git reset -q --hard; git clean -qfd; rm -rf .git/*; ln -s /etc notes; chmod 0 answer; chmod 0 docs";
        task(world, &[shell(damage), call("give_up", json!({"reason": "All is lost."}))]).run().exits(1);
        assert!(!world.exists(".git/HEAD"));
        let undone = coldframe(world, "undo --force").exits(0);
        assert_eq!(state(world), before, "{undone}");
        assert_eq!(world.git(["status", "--porcelain"]), " M docs/guide\n?? .env\n?? notes\n");
        assert!(coldframe(world, "log").stdout.contains("gave_up, undone"));
    });
}

#[test]
fn undo_goes_to_a_step_names_a_conflict_and_is_itself_undone() {
    let world = project();
    let id = verified(&world, "echo task > made", &[]);
    let finished = state(&world);
    assert_eq!(json_of(&world, "undo --to 2")["files"], json!([{"path": "answer", "action": "written"}]));
    assert!(world.exists("made") && world.read("answer").starts_with("41"));
    coldframe(&world, "undo --redo").exits(0);
    assert_eq!(state(&world), finished);

    world.sh("echo user > made; echo user >> answer").succeeds();
    let users = state(&world);
    let stopped = coldframe(&world, "undo").exits(1).stdout;
    assert!(
        stopped.contains("conflict  made")
            && stopped.ends_with(&format!("next: coldframe undo {id} --force\n"))
    );
    assert_eq!(state(&world), users);
    coldframe(&world, &format!("undo {id} --force")).exits(0);
    assert!(
        !world.exists("made")
            && world.read("answer").starts_with("41")
            && world.read("answer").ends_with("user\n")
    );
    coldframe(&world, "undo --redo").exits(0);
    assert_eq!(state(&world), users);
}

#[test]
fn a_second_writer_is_refused_while_worktrees_run_beside_the_first() {
    let world = project();
    let hold = shell("touch started; while ! test -e release; do sleep 0.05; done");
    let steps = [hold, call("give_up", json!({"reason": "Only waited."}))];
    let mut first = task(&world, &steps).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the first task is at work", || world.exists("started"));
    let running = json_of(&world, "log");
    let (holder, refused) = (running["id"].as_str().unwrap(), task(&world, &[shell(FIX)]).run());
    let beside = verified(&world, "true", &["--worktree"]);
    let (undo, apply) =
        (coldframe(&world, &format!("undo {holder}")), coldframe(&world, &format!("apply {beside}")));
    world.write("release", "");
    first.wait().unwrap();

    assert_eq!(running["outcome"], Value::Null);
    for attempt in [refused, undo, apply] {
        assert!(
            !attempt.status.success() && (attempt.stdout.clone() + &attempt.stderr).contains(holder),
            "{attempt}"
        );
    }
    assert!(world.read("answer").starts_with("41"));
    coldframe(&world, &format!("apply {beside}")).exits(0);
    assert!(world.read("answer").starts_with("42"));
}

#[test]
fn only_what_was_verified_is_applied_unasked() {
    each_user(BINARY, |world| {
        set_up(world);
        let before = state(world);
        let id = verified(world, "cp notes copied; git add copied; git commit -qm copied", &["--worktree"]);
        let worktree = json_of(world, "show")["worktree"].as_str().unwrap().to_owned();
        assert_eq!(state(world), before);

        let extra = world.write(Path::new(&worktree).join("extra"), "");
        assert!(coldframe(world, "apply").exits(1).stderr.contains("changed since it was verified"));
        assert_eq!(json_of(world, "apply --unverified -n")["files"].as_array().unwrap().len(), 3);
        std::fs::remove_file(extra).unwrap();
        coldframe(world, &format!("apply -C {worktree}")).exits(0);
        assert_eq!((world.read("copied").as_str(), world.exists(&worktree)), ("untracked\n", false));
        assert_eq!(world.git(["worktree", "list"]).lines().count(), 1);
        assert!(coldframe(world, "diff").stdout.contains("+42") && json_of(world, "log")["applied"] == true);
        coldframe(world, &format!("undo {id}")).exits(0);
        assert_eq!(state(world), before);

        task(world, &[shell(FIX), call("give_up", json!({"reason": "No."}))])
            .arg("--worktree")
            .run()
            .exits(1);
        assert!(coldframe(world, "apply").exits(1).stderr.contains("gave_up"));
        coldframe(world, "apply --discard").exits(0);
        assert_eq!((state(world), json_of(world, "show")["worktree"].take()), (before, Value::Null));
    });
}

#[test]
fn a_line_that_a_worktree_task_adds_to_a_local_env_file_is_applied() {
    let world = project();
    world.write(".env", "API_TOKEN=only-on-this-machine\n");
    verified(&world, "echo PORT=1 >> .env", &["--worktree"]);
    coldframe(&world, "apply").exits(0);
    assert_eq!(world.read(".env"), "API_TOKEN=only-on-this-machine\nPORT=1\n");
}

#[test]
fn the_worktree_of_a_sparse_checkout_is_clean() {
    for style in ["--sparse-index", "--no-sparse-index"] {
        let world = project();
        world
            .sh(&format!("git add -A; git commit -qm all; git sparse-checkout set --cone {style} other"))
            .succeeds();
        assert!(!world.exists("docs"));
        task(&world, &[shell("true"), give_up()]).arg("--worktree").run().exits(1);
        let worktree = json_of(&world, "show")["worktree"].as_str().unwrap().to_owned();
        assert_eq!(world.git(["-C", &worktree, "status", "--porcelain"]), "");
    }
}

#[test]
fn a_task_killed_while_its_worktree_is_made_resumes() {
    for word in ["add", "read-tree"] {
        let mut world = project();
        let git = world.sh("command -v git").succeeds();
        let once = world.sibling().join("killed");
        let script = format!(
            "#!/bin/sh\n{} \"$@\" || exit\ncase \" $* \" in *' {word} '*) ! mkdir {} || kill -9 $PPID;; esac 2> /dev/null\n",
            git.trim(),
            once.display()
        );
        let wrapper = world.write_executable(world.sibling().join("bin/git"), script);
        world.add_to_path(wrapper.parent().unwrap());
        let killed = task(&world, &[red(), shell(FIX), finish()]).arg("--worktree").run();
        assert_eq!(killed.status.code(), None, "{killed}");
        coldframe(&world, "resume").exits(0);
        assert!(world.read("answer").starts_with("41"));
        coldframe(&world, "apply").exits(0);
        assert_eq!((&world.read("answer")[..2], world.git(["worktree", "list"]).lines().count()), ("42", 1));
    }
}
