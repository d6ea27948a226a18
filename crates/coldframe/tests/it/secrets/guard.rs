//! Protected paths: what the host would run on its own.

use std::process::Stdio;
use std::time::{Duration, SystemTime};

use coldframe_testkit::{Run, wait_until};

use super::*;

const HOOK: &str = "#!/bin/sh\ntrue\n";

/// Runs `script`, which must be refused for `subject`. It may hide its errors.
#[track_caller]
fn refused(world: &World, script: &str, subject: &str) -> String {
    let ran =
        world.coldframe(["exec", "--", "sh", "-c", &format!("({script}) 2>/dev/null; true")]).run().exits(0);
    assert!(
        ran.stderr.lines().any(|line| line.contains("PROTECTED_PATH") && line.contains(subject)),
        "{ran}"
    );
    ran.stderr
}

fn setting(world: &World, folder: &str, key: &str) -> String {
    world.command("git").args(["-C", folder, "config", key]).run().stdout.trim().into()
}

#[test]
fn a_hook_and_a_setting_that_names_a_program_do_not_remain() {
    each_user(|world| {
        world.commit_all();
        world.git(["config", "core.editor", "my-editor"]);
        refused(world, "echo x > .git/hooks/pre-push", ".git/hooks/pre-push");
        assert!(!world.exists(".git/hooks/pre-push"));

        let script = "git config core.fsmonitor ./x; git config user.name kept; git config core.editor ./x";
        let said = refused(world, script, ".git/config");
        let settings = ["core.fsmonitor", "user.name", "core.editor"].map(|key| setting(world, ".", key));
        assert_eq!(settings, ["", "kept", "my-editor"]);
        let copy = said.split(" is kept in ").nth(1).unwrap().split(". ").next().unwrap();
        assert_has(&world.read(copy), "fsmonitor = ./x");

        assert_ne!(jailed(world, "mv .git moved").run().status.code(), Some(0));
        assert_eq!(just_works(world, "git status --porcelain"), "");
    });
}

#[test]
fn each_other_way_to_a_repositorys_settings_is_closed() {
    each_user(|world| {
        world.write("team.gitconfig", "[user]\nname = team\n");
        world.commit_all();
        world
            .sh("git config include.path ../team.gitconfig; git config extensions.worktreeConfig true
            git clone -q . ../sibling/lib; git -c protocol.file.allow=always submodule -q add ../sibling/lib
            git worktree add -q wt")
            .succeeds();
        let set = r"printf '[core]\nfsmonitor = ./x\n'";
        for (script, subject, folder) in [
            (format!("{set} >> team.gitconfig"), "team.gitconfig", "."),
            (format!("{set} > more; git config --add include.path ../more"), ".git/config", "."),
            (format!("{set} > .git/config.worktree"), "config.worktree", "."),
            (format!("{set} > more; ln -sf ../more .git/config"), ".git/config", "."),
            (format!("{set} >> .git/config; chmod 0 .git/config; chmod 555 .git"), ".git/config", "."),
            (format!("git init -q --bare b; {set} >> b/config; echo ../b > .git/commondir"), "b/config", "."),
            ("rm .git/commondir; git -C lib config core.fsmonitor ./x".into(), "modules/lib/config", "lib"),
            ("git -C wt config --worktree core.fsmonitor ./x".into(), "wt/config.worktree", "wt"),
            (format!("git init -q a/b; {set} >> a/b/.git/config; chmod 111 a"), "a/b/.git/config", "a/b"),
        ] {
            refused(world, &script, subject);
            assert_eq!(setting(world, folder, "core.fsmonitor"), "", "{script}");
            world.git(["-C", folder, "rev-parse"]);
        }
        refused(world, "git config core.worktree ~", ".git/config");
        assert_eq!([setting(world, ".", "core.worktree"), setting(world, ".", "user.name")], ["", "team"]);
        refused(world, "echo x > .git/modules/lib/hooks/pre-push", "lib/hooks/pre-push");
        refused(world, "mkdir c; echo gitdir: ../../sibling/lib/.git > c/.git", "c/.git");
        assert!(!world.exists(".git/modules/lib/hooks/pre-push") && !world.exists("c/.git"));
    });
}

#[test]
fn hooks_are_guarded_wherever_the_user_keeps_them() {
    each_user(|world| {
        for path in ["tools/hooks/pre-commit", "scripts/lint", ".githooks/pre-commit"] {
            world.write_executable(path, HOOK);
        }
        world.commit_all();
        world.sh("rm -r .git/hooks; ln -s ../tools/hooks .git/hooks; ln -s ../../scripts/lint tools/hooks/pre-push
            git config core.hooksPath .githooks").succeeds();
        just_works(
            world,
            "touch tools/new; git add -A; git commit -qm x; git checkout -qb y; git config user.name y",
        );
        for path in ["tools/hooks/pre-commit", "scripts/lint", ".githooks/pre-commit"] {
            refused(world, &format!("echo x >> {path}"), path);
            jailed(
                world,
                &format!(
                    "mv {0} {0}-old; mkdir -p $(dirname {path}); echo x > {path}",
                    path.split('/').next().unwrap()
                ),
            )
            .run();
            assert_eq!(world.read(path), HOOK);
        }
        refused(world, "rm .git/hooks; mkdir .git/hooks; echo x > .git/hooks/pre-push", ".git/hooks");
        refused(world, "ln -sfn ../scripts .git/hooks", ".git/hooks");
        assert_eq!(world.path(".git/hooks").read_link().unwrap().to_str(), Some("../tools/hooks"));
        assert_eq!(world.read("scripts/lint"), HOOK);
    });
}

#[test]
fn policy_and_agents_settings_are_guarded_whether_or_not_they_exist() {
    each_user(|world| {
        let absent = [
            "coldframe.toml",
            ".mcp.json",
            ".codex/config.toml",
            ".claude/settings.json",
            "app/opencode.json",
        ];
        for path in absent {
            refused(world, &format!("mkdir -p $(dirname {path}); echo > {path}"), path);
            assert!(!world.exists(path));
            world.write(path, "# the user's\n");
            refused(world, &format!("echo x >> {path}"), path);
            assert_eq!(world.read(path), "# the user's\n");
        }
        refused(world, "mkdir d; echo mine > d/tasks.json; ln -s d .vscode", ".vscode");
        assert!(!world.exists(".vscode") && world.exists("d/tasks.json"));
        just_works(
            world,
            "echo x > .claude/notes.md; mkdir -p node_modules/p; echo {} > node_modules/p/.mcp.json",
        );
    });
}

#[test]
fn all_of_local_git_works_and_leaves_no_trace_of_the_guard() {
    each_user(|world| {
        world.write(".claude/settings.json", "{}\n");
        world.write("coldframe.toml", "");
        just_works(world, "git init -q; git add -A; git commit -qm start");
        world.write_executable(".git/hooks/pre-commit", HOOK);
        just_works(
            world,
            "test -z \"$(git status --porcelain --ignored)\"
             git config user.name x; git config alias.st status; git remote add origin ../elsewhere
             git clone -q . copy; git init -q --bare hub.git; git push -q hub.git main; cp -a . /tmp/all; mv /tmp/all all
             git worktree add -q wt; git -C wt commit -q --allow-empty -m x
             git -c protocol.file.allow=always submodule -q add \"$PWD/hub.git\" lib",
        );
        just_works(world, "mv all moved; git submodule -q deinit -f lib; git worktree remove wt; git gc -q");
        just_works(world, "git rm -qf lib; rm -rf copy moved hub.git .git/modules; git rm -qf .gitmodules");
        assert_eq!(world.git(["status", "--porcelain", "--ignored"]), "");
        assert_eq!(
            [setting(world, ".", "user.name"), setting(world, ".", "remote.origin.url")],
            ["x", "../elsewhere"]
        );
    });
}

#[test]
fn a_linked_worktree_guards_the_repository_that_it_shares() {
    each_user(|world| {
        world.sh("cd ../sibling; git init -q; git commit -q --allow-empty -m x; git worktree add -q ../workspace").succeeds();
        world.write(world.sibling().join(".env"), format!("API_TOKEN={PASSWORD}\n"));
        let shown = just_works(
            world,
            "git commit -q --allow-empty -m y; git config user.name y; cat ../sibling/.env",
        );
        assert_has(&shown, STAND_IN);
        refused(world, "git config core.fsmonitor ./x", ".git/config");
        refused(world, "echo x > ../sibling/.git/hooks/pre-push", "pre-push");
        refused(world, "echo gitdir: x > .git", ".git");
        assert_eq!([setting(world, ".", "core.fsmonitor"), setting(world, ".", "user.name")], ["", "y"]);
    });
}

#[test]
fn protect_rules_hold_for_existing_and_new_paths_by_tool_and_by_shell() {
    each_user(|world| {
        let existing = ["db/migrations/1.sql", "app/deps.lock"];
        existing.iter().for_each(|path| _ = world.write(path, "old\n"));
        let mut calls = [
            edit("db/migrations/1.sql", "old", "new"),
            write("new.lock", "new\n"),
            shell("echo new > db/migrations/2.sql; touch db/free"),
            shell("mv app app2; sed -i s/old/new/ app/deps.lock; touch app/free"),
            shell("mkdir lib; echo new > lib/deps.lock"),
        ]
        .into_iter();
        let args = ["--protect", "db/migrations/**", "--protect", "*.lock", "Work."];
        let task = task_with(world, &args, move |_| calls.next());
        assert_eq!(
            task.results.iter().filter(|result| result.contains("PROTECTED_PATH")).count(),
            5,
            "{:?}",
            task.results
        );
        assert_eq!(existing.map(|path| world.read(path)), ["old\n"; 2]);
        assert_eq!(
            ["new.lock", "db/migrations/2.sql", "lib/deps.lock"].map(|path| world.exists(path)),
            [false; 3]
        );
        assert!(world.exists("db/free") && world.exists("app/free"));
    });
}

const USERS_CHANGES: &str = "git config core.editor my-editor; echo {} > .mcp.json; git init -q inner
    for git in .git inner/.git; do echo true > $git/hooks/pre-push; done";

fn assert_users_changes_remain(world: &World) {
    assert_eq!(setting(world, ".", "core.editor"), "my-editor");
    assert_eq!(
        [".mcp.json", ".git/hooks/pre-push", "inner/.git/hooks/pre-push"].map(|p| world.exists(p)),
        [true; 3]
    );
}

#[test]
fn what_the_user_changes_between_runs_stays() {
    each_user(|world| {
        world.commit_all();
        just_works(world, "true");
        world.sh(USERS_CHANGES).succeeds();
        just_works(world, "git config user.name x");
        assert_users_changes_remain(world);
    });
}

#[test]
fn what_the_user_changes_between_a_tasks_commands_stays_and_is_guarded() {
    each_user(|world| {
        world.commit_all();
        let mut user = world.sh(USERS_CHANGES);
        let task = task_with(world, &["Work."], move |results| match results.len() {
            0 => Some(shell("echo first")),
            1 => Some(shell(&format!("echo second{}", user.succeeds()))),
            2 => Some(shell("echo changed > .mcp.json")),
            _ => None,
        });
        assert!(!task.results[1].contains("PROTECTED_PATH"), "{:?}", task.results);
        assert_has(&task.results[2], "PROTECTED_PATH");
        assert_users_changes_remain(world);
        assert_eq!(world.read(".mcp.json"), "{}\n");
    });
}

#[test]
fn after_a_kill_the_next_start_takes_back_the_agents_changes_and_keeps_the_users() {
    each_user(|world| {
        world.commit_all();
        let script =
            "git config core.fsmonitor ./x; echo > coldframe.toml; sleep 0.5; touch ready; sleep 999";
        let mut killed = jailed(world, script).stdin(Stdio::null()).spawn().unwrap();
        wait_until("the command", || world.exists("ready"));
        killed.kill().unwrap();
        killed.wait().unwrap();
        // A change just after the kill cannot be told from the jail's last.
        let later = SystemTime::now() + Duration::from_millis(1300);
        wait_until("the grace to pass", || SystemTime::now() > later);
        world.write(".mcp.json", "{}");

        let said = refused(world, "true", ".git/config");
        assert_has(&said, ".mcp.json changed after a run here was killed");
        assert_eq!(setting(world, ".", "core.fsmonitor"), "");
        assert!(!world.exists("coldframe.toml") && world.exists(".mcp.json"));
        assert_eq!(jailed(world, "true").run().exits(0).stderr, "");
    });
}
