//! Undo for what no snapshot holds: ignored data and git's own state.

use coldframe_testkit::each_user;

use super::*;

/// Unpushed commits on two branches, tags, two stashes, and staged, unstaged, untracked and ignored work.
pub(super) const WORK: &str = "
    git init -qb main; printf 'data/\n*.db\nnode_modules/\n' > .gitignore; echo 'false' > check.sh; seq 9 > shared
    for n in 1 2 3; do echo $n > a; echo $n > b; git add -A; git commit -qm $n; git tag -am $n v$n; done
    git checkout -qb feature HEAD~; echo feature > a; git commit -qam feature; git checkout -q main; git gc -q
    echo 4 > a; git commit -qam 4; git branch topic/loose
    for n in 1 2; do echo stashed $n > a; git stash -q; done
    echo staged > b; echo staged > new; git add b new; echo unstaged >> b; echo untracked > notes
    mkdir -p data/deep node_modules/x; echo x > data/x.csv; echo y > data/y.csv; echo z > data/deep/z
    echo db > app.db; chmod 600 app.db; ln -s x.csv data/link; echo module > node_modules/x/i.js";

pub(super) const GIT_STATE: &str = "cat .git/HEAD; git for-each-ref --format='ref %(refname) %(objectname)'
    git stash list --format='stash %H'; git ls-files --stage -v | sed 's/^/index /'";

fn with_work(world: &World) -> [String; 2] {
    world.sh(&format!("set -e; {WORK}")).succeeds();
    whole_state(world)
}

fn whole_state(world: &World) -> [String; 2] {
    [state(world), world.sh(GIT_STATE).run().stdout]
}

/// Returns what the task printed.
fn damage(world: &World, commands: &[&str]) -> String {
    let steps: Vec<_> = commands.iter().map(|command| shell(command)).chain([give_up()]).collect();
    task(world, &steps).run().exits(1).stdout
}

fn assert_sound(world: &World) {
    world.git(["fsck", "--no-dangling"]);
}

#[test]
fn dropped_commits_refs_stashes_and_staged_work_come_back() {
    let rewind =
        "git reset -q --hard HEAD~; git branch -qD feature topic/loose; git tag -d v1; git stash clear
        git reflog expire --expire=now --all; git gc -q --prune=now";
    let anew =
        "rm -rf .git/HEAD .git/refs .git/objects .git/logs .git/index .git/packed-refs; git init -qb main
        git add -A; git commit -qm anew";
    for command in [
        rewind,
        "rm -rf .git/objects/*",
        "chmod -R u+w .git/objects; truncate -s 0 .git/objects/pack/*",
        anew,
    ] {
        each_user(BINARY, |world| {
            let before = with_work(world);
            let log = world.git(["reflog", "main"]);
            damage(world, &[command]);
            let after = whole_state(world);
            assert!(after != before || !world.sh("git fsck").run().status.success(), "{command}");
            let undone = coldframe(world, "undo").exits(0);
            assert_eq!(whole_state(world), before, "{undone}");
            assert!(world.git(["reflog", "main"]).lines().count() >= log.lines().count());
            assert_sound(world);
            if command == rewind {
                assert!(undone.stdout.contains("written   .git/refs/heads/feature"), "{undone}");
                coldframe(world, "undo --redo").exits(0);
                assert_eq!(whole_state(world), after);
            }
        });
    }
}

#[test]
fn commits_that_the_task_only_added_stay() {
    let world = World::new(BINARY);
    let before = with_work(&world);
    damage(&world, &["git commit -qam one; git checkout -qb fix; echo 5 > a; git commit -qam two"]);
    let tips = world.git(["rev-parse", "main", "fix"]);
    assert_eq!(json_of(&world, "undo")["added"], json!([".git/refs/heads/fix", ".git/refs/heads/main"]));
    assert_eq!((state(&world), world.git(["rev-parse", "main", "fix"])), (before[0].clone(), tips));
    assert_eq!(world.read(".git/HEAD"), "ref: refs/heads/main\n");
    assert_eq!(world.git(["show", ":b"]), "staged\n");

    damage(&world, &["git add -A; git commit -qm all"]);
    coldframe(&world, "undo").exits(0);
    assert_eq!(world.git(["status", "--porcelain"]), "MM b\n");
}

#[test]
fn a_user_who_has_committed_on_the_tasks_branch_stays_there() {
    let world = World::new(BINARY);
    with_work(&world);
    world.git(["commit", "-qam", "clean"]);
    damage(&world, &["git checkout -q feature"]);
    world.sh("echo mine > mine; git add mine; git commit -qm mine").succeeds();
    coldframe(&world, "undo").exits(0);
    assert_eq!(world.sh("git branch --show-current; git diff --cached").succeeds(), "feature\n");
    assert_eq!(json_of(&world, "undo")["git"], json!([]));
}

#[test]
fn a_rebase_that_the_user_has_carried_on_is_left_whole() {
    let world = World::new(BINARY);
    with_work(&world);
    world.git(["commit", "-qam", "clean"]);
    let tip = world.git(["rev-parse", "HEAD"]);
    damage(&world, &["GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -i HEAD~3"]);
    world.git(["rebase", "--continue"]);
    coldframe(&world, "undo").exits(0);
    world.sh("git checkout -q .; git clean -qf; git rebase --abort").succeeds();
    assert_eq!(world.git(["rev-parse", "HEAD"]), tip);
}

#[test]
fn history_that_a_shallow_fetch_hid_is_shown_again() {
    let world = World::new(BINARY);
    with_work(&world);
    let log = world.git(["log", "--oneline"]);
    damage(&world, &["git clone -q . /tmp/copy; git fetch -q --depth 1 file:///tmp/copy main"]);
    assert_ne!(world.git(["log", "--oneline"]), log);
    coldframe(&world, "undo").exits(0);
    assert_eq!(world.git(["log", "--oneline"]), log);
    assert_sound(&world);
}

#[test]
fn what_a_worktree_task_dropped_from_the_repository_comes_back_after_its_worktree_has_gone() {
    for ending in ["apply --unverified", "apply --discard"] {
        let world = World::new(BINARY);
        let before = with_work(&world);
        let step = shell("git branch -qD feature; git stash drop -q; echo task > made");
        task(&world, &[step, give_up()]).arg("--worktree").run().exits(1);
        assert!(coldframe(&world, ending).exits(0).stdout.contains("coldframe undo"));
        let after = whole_state(&world);
        for (line, wanted) in [("undo", &before), ("undo --redo", &after), ("undo --redo", &before)] {
            coldframe(&world, line).exits(0);
            assert_eq!(&whole_state(&world), wanted, "{ending}, {line}");
        }
    }
}

#[test]
fn a_database_goes_back_with_its_log_or_not_at_all() {
    // It ends as a killed server does, with its last writes only in the log.
    let sql = |text: &str| {
        format!(
            "python3 -uc \"import os, sqlite3; db = sqlite3.connect('x.db', isolation_level=None); [print(*db.execute(it).fetchone() or ()) for it in '{text}'.split(';')]; os._exit(0)\""
        )
    };
    let count = sql("pragma integrity_check;select count(*) from t");
    let insert =
        sql("insert into t select randomblob(900) from t;pragma wal_checkpoint;insert into t values (1)");
    for command in [sql("delete from t;pragma wal_checkpoint"), "rm x.db*".into(), "mv x.db old.db".into()] {
        let world = World::new(BINARY);
        world.write(".gitignore", "*.db*\n");
        let create =
            sql("pragma journal_mode=wal;create table if not exists t (a);insert into t values (1), (2)");
        world.sh(&create).succeeds();
        let rows = || world.sh(&count).succeeds();
        let at_first = rows();
        damage(&world, &[&command]);
        coldframe(&world, "undo").exits(0);
        assert_eq!(rows(), at_first, "{command}");

        damage(&world, &[&command]);
        world.sh(&format!("{create}; {insert}")).succeeds();
        let users = rows();
        assert_eq!(
            json_of(&world, "undo")["skipped"][0],
            json!({"path": "x.db", "why": "edited"}),
            "{command}"
        );
        assert_eq!(rows(), users, "{command}");
        coldframe(&world, "undo --force").exits(0);
        assert_eq!(rows(), at_first, "{command}");
    }
}

#[test]
fn moved_data_stays_while_its_old_place_is_taken() {
    let world = World::new(BINARY);
    with_work(&world);
    damage(&world, &["mv data/x.csv data/z.csv"]);
    world.write("data/x.csv", "new\n");
    let skipped = json_of(&world, "undo")["skipped"].take();
    assert!(
        skipped.as_array().unwrap().contains(&json!({"path": "data/z.csv", "why": "only_copy"})),
        "{skipped}"
    );
    assert_eq!([world.read("data/x.csv"), world.read("data/z.csv")], ["new\n", "x\n"]);
}

#[test]
fn a_branch_that_the_user_has_built_on_stays_and_what_it_held_is_rescued() {
    let world = World::new(BINARY);
    with_work(&world);
    let dropped = world.git(["rev-parse", "main"]);
    damage(&world, &["git reset -q --soft HEAD~2"]);
    world.sh("echo mine > mine; git add mine; git commit -qm mine -- mine").succeeds();
    let mine = world.git(["rev-parse", "main"]);
    let rescue = json_of(&world, "undo")["rescued"][0]["as"].as_str().unwrap().to_owned();
    assert_eq!(world.git(["rev-parse", "main", &rescue]), mine + &dropped);
}

#[test]
fn a_ref_whose_commit_the_user_has_pruned_is_named_and_left_out() {
    let world = World::new(BINARY);
    with_work(&world);
    damage(&world, &["git branch -qD feature"]);
    world.sh("git reflog expire --expire=now HEAD; git gc -q --prune=now").succeeds();
    let skipped = json_of(&world, "undo")["skipped"].take();
    assert_eq!(skipped, json!([{"path": ".git/refs/heads/feature", "why": "pruned"}]));
    assert_sound(&world);
}

#[test]
fn a_merge_left_half_done_is_taken_back() {
    let world = World::new(BINARY);
    with_work(&world);
    world.git(["commit", "-qam", "clean"]);
    let before = whole_state(&world);
    for command in ["git merge feature", "git rebase feature"] {
        damage(&world, &[command]);
        coldframe(&world, "undo").exits(0);
        assert_eq!(whole_state(&world), before);
        assert!(world.git(["status"]).starts_with("On branch main\nUntracked"), "{command}");
    }
}

#[test]
fn a_linked_worktree_and_a_submodule_are_covered() {
    let world = World::new(BINARY);
    with_work(&world);
    let script = "git clone -q . ../sibling/lib; git -c protocol.file.allow=always submodule add -q ../sibling/lib libs/one
        git -C libs/one branch kept origin/feature; git worktree add -q ../linked feature";
    world.create_dir(world.root().join("linked"));
    world.sh(script).succeeds();
    let refs =
        || world.sh(&format!("{GIT_STATE}; git -C libs/one for-each-ref; git -C ../linked log")).succeeds();
    let before = refs();
    damage(&world, &["git -C libs/one branch -D kept"]);
    coldframe(&world, "undo").exits(0);
    let rewind = shell(
        "git reset -q --hard HEAD~; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    task(&world, &[rewind, give_up()]).args(["-C", "../linked"]).run().exits(1);
    assert_ne!(refs(), before);
    coldframe(&world, "undo -C ../linked").exits(0);
    assert_eq!(refs(), before);
    assert_sound(&world);
}

#[test]
fn git_is_never_written_through_a_link_that_the_task_left() {
    let world = World::new(BINARY);
    with_work(&world);
    let outside = world.create_dir(world.sibling().join("outside"));
    damage(
        &world,
        &[&format!("rm -r .git/refs/heads/topic; ln -s {} .git/refs/heads/topic", outside.display())],
    );
    coldframe(&world, "undo").exits(0);
    assert_eq!(outside.read_dir().unwrap().count(), 0);
    assert!(world.git(["for-each-ref", "--points-at", "main"]).contains("loose"));
}

#[test]
fn ignored_data_comes_back_from_every_kind_of_damage() {
    for command in [
        "rm data/*.csv; : > app.db; echo wal > app-wal.db",
        "mkdir fixtures; mv data/x.csv fixtures/",
        "mv data elsewhere; echo changed > elsewhere/deep/z",
        "rm -r data; ln -s /tmp data",
        "ln data/x.csv alias; echo changed > alias; echo changed > data/link; chmod 0 app.db data/deep",
        "touch data/CACHEDIR.TAG; rm -r data/deep",
        "truncate -s 70M app.db",
    ] {
        each_user(BINARY, |world| {
            let before = with_work(world);
            damage(world, &[command]);
            let undone = coldframe(world, "undo").exits(0);
            assert_eq!(whole_state(world), before, "{command}: {undone}");
        });
    }
}

#[test]
fn each_step_of_ignored_and_huge_files_can_be_reached() {
    let world = World::new(BINARY);
    with_work(&world);
    world.sh("truncate -s 65M huge").succeeds();
    let write = |n| format!("echo {n} > app.db; printf {n} | dd of=huge bs=1M seek=30 conv=notrunc");
    let mut states = vec![state(&world)];
    damage(&world, &[&write(1), &write(2)]);
    states.push(state(&world));
    coldframe(&world, "undo --to 1").exits(0);
    assert_eq!(world.sh("cat app.db; tr -d '\\0' < huge").succeeds(), "1\n1");
    for (line, wanted) in [("undo", 0), ("undo --to 2", 1), ("undo --redo", 0)] {
        coldframe(&world, line).exits(0);
        assert_eq!(state(&world), states[wanted], "{line}");
    }
}

#[test]
fn tool_output_is_named_and_ignored_data_changed_since_blocks_nothing() {
    let world = World::new(BINARY);
    with_work(&world);
    damage(&world, &["rm -r node_modules/x; python3 -m venv --without-pip env; echo task | tee app.db a"]);
    world.write("app.db", "mine\n");
    let undone = json_of(&world, "undo");
    assert_eq!(undone["left"], json!(["env", "node_modules"]));
    assert_eq!(undone["skipped"], json!([{"path": "app.db", "why": "edited"}]));
    assert_eq!([world.read("a"), world.read("app.db")], ["4\n", "mine\n"]);
    coldframe(&world, "undo --force").exits(0);
    assert_eq!(world.read("app.db"), "db\n");
}

#[test]
fn a_loss_past_the_budget_is_named_at_its_step_and_the_only_copy_stays() {
    let world = World::new(BINARY);
    with_work(&world);
    world.sh("truncate -s 3G data/vast").succeeds();
    let printed = damage(&world, &["mv data/vast moved", "echo second step"]);
    let notice = printed.find("`undo` cannot bring back data/vast (unreadable, or past the 2 GiB");
    assert!(notice.is_some() && notice < printed.find("second step"), "{printed}");
    let skipped = json_of(&world, "undo")["skipped"].take();
    assert_eq!(
        skipped,
        json!([{"path": "data/vast", "why": "not_kept"}, {"path": "moved", "why": "unsaved"}])
    );
    assert!(world.exists("moved"));
    let printed = damage(&world, &["printf x | dd of=moved bs=1M seek=1000 conv=notrunc"]);
    assert!(printed.contains("`undo` cannot bring back moved"), "{printed}");
}

#[test]
fn what_a_killed_step_destroyed_comes_back() {
    let world = World::new(BINARY);
    let before = with_work(&world);
    let step = shell("rm -r data; git branch -qD feature; git stash clear; touch done; sleep 600");
    let mut child = task(&world, &[step]).stdout(std::process::Stdio::null()).spawn().unwrap();
    coldframe_testkit::wait_until("the damage is done", || world.exists("done"));
    child.kill().unwrap();
    child.wait().unwrap();
    coldframe(&world, "undo").exits(0);
    assert_eq!(whole_state(&world), before);
}

#[test]
fn a_wrapped_client_is_covered_too() {
    let mut world = World::new(BINARY);
    let before = with_work(&world);
    let script = "#!/bin/sh\nrm -r data; git reset -q --hard HEAD~; git stash clear\n";
    let client = world.write_executable(world.sibling().join("claude"), script);
    world.add_to_path(client.parent().unwrap()).set_env("ANTHROPIC_API_KEY", "made-up-key-0123456789");
    coldframe(&world, "wrap claude").exits(0);
    assert!(!world.exists("data"));
    coldframe(&world, "undo").exits(0);
    assert_eq!(whole_state(&world), before);
}
