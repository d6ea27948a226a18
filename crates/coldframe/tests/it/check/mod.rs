//! The omission checker from the command line.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use coldframe_testkit::{Run, World, tools};
use serde_json::{Value, json};

const PASSES_THROUGH: &str = "try:\n    fetch()\nexcept OSError as e:\n    raise e\n";
const SWALLOWS: &str = "try:\n    tidy()\nexcept Exception:\n    pass\n";
const NO_PRINT: &str = "{id: no-print, language: Python, rule: {pattern: print($$$)}}";

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_coldframe"))
}

/// Each finding as `path:line rule`.
#[track_caller]
fn findings(world: &World, arguments: &[&str], status: i32) -> Vec<String> {
    let finished = world.coldframe(["check", "--format", "json"]).args(arguments).run().exits(status);
    let found: Vec<Value> = serde_json::from_str(&finished.stdout).unwrap();
    let show = |one: &Value| format!("{}:{} {}", one["path"], one["line"], one["rule"]).replace('"', "");
    found.iter().map(show).collect()
}

#[test]
fn outside_git_it_checks_the_folder_less_what_is_ignored_or_installed() {
    let world = world();
    for path in ["a.py", ".tools/b.py", "built/c.py", "node_modules/d.py", "env/e.py", "notes.txt"] {
        world.write(path, PASSES_THROUGH);
    }
    world.write(".gitignore", "built/\n");
    world.write("env/pyvenv.cfg", "");
    assert_eq!(findings(&world, &[], 1), [".tools/b.py:3 pass-through", "a.py:3 pass-through"]);
    assert_eq!(
        findings(&world, &["node_modules", "node_modules/d.py"], 1),
        ["node_modules/d.py:3 pass-through"]
    );
    let unread = world.coldframe(["check", "notes.txt"]).run().exits(0);
    assert!(unread.stderr.contains("notes.txt: not checked"), "{}", unread.stderr);
}

#[test]
fn it_works_in_the_home_folder() {
    let world = world();
    world.write(world.home().join("a.py"), PASSES_THROUGH);
    let shown = world.coldframe(["check", "a.py"]).current_dir(world.home()).run().exits(1).stdout;
    assert!(shown.contains("--> a.py:3:1"), "{shown}");
}

#[test]
fn advice_fails_nothing_until_it_is_forbidden() {
    let world = world();
    world.write("a.py", "x = 1\nassert x == 1\n");
    assert_eq!(findings(&world, &[], 0), ["a.py:2 redundant-guard"]);
    assert_eq!(findings(&world, &["--forbid", "redundant-guard"], 1), ["a.py:2 redundant-guard"]);
}

#[test]
fn since_reports_only_what_is_new_in_tracked_and_untracked_files() {
    let world = world();
    world.write("edited.py", SWALLOWS);
    world.write("renamed.py", SWALLOWS.replace("tidy", "sweep"));
    world.write("moved.py", PASSES_THROUGH);
    world.write("requirements.txt", "flask\n");
    world.commit_all();
    world.write("edited.py", format!("{SWALLOWS}{}", SWALLOWS.replace("tidy", "save")));
    world.git(["mv", "renamed.py", "new name.py"]);
    std::fs::rename(world.path("moved.py"), world.path("untracked.py")).unwrap();
    world.write(OsStr::from_bytes(b"sub/caf\xe9.py"), "try: go()\nexcept A: raise  # noqa\n");
    world.write("requirements.txt", "flask==3\nrequests\n");
    let since = ["--since", "HEAD", "--forbid", "swallowed-error", "--forbid", "new-dependency"];
    let expected = [
        "edited.py:7 swallowed-error",
        "requirements.txt:2 new-dependency",
        "sub/caf\u{fffd}.py:2 pass-through",
    ];
    assert_eq!(findings(&world, &since, 1), expected);
    assert_eq!(findings(&world, &[&since[..], &["edited.py", "untracked.py"]].concat(), 1), expected[..1]);
    assert_eq!(findings(&world, &["-C", "sub", "--since", "HEAD"], 1), ["caf\u{fffd}.py:2 pass-through"]);
}

#[test]
fn mistakes_are_usage_errors_that_name_the_cause() {
    let world = world();
    let refusal = |arguments: &[&str]| world.coldframe(["check"]).args(arguments).run().exits(64).stderr;
    assert!(refusal(&["--forbid", "unwarp"]).contains("did you mean `unwrap`"));
    assert!(refusal(&["absent.py"]).contains("cannot check absent.py"));
    assert!(refusal(&["--rule-file", "absent.yml"]).contains("absent.yml"));
    assert!(refusal(&["--since", "HEAD"]).contains("needs a git repository"));
    world.write("a.py", "");
    world.commit_all();
    assert!(refusal(&["--since", "nowhere"]).contains("no revision `nowhere`"));
}

#[test]
fn the_policy_and_the_flags_both_add_rules() {
    let world = world();
    world.write("a.py", format!("{SWALLOWS}print(1)\n"));
    world.write("rules.yml", NO_PRINT);
    assert_eq!(findings(&world, &["--rule-file", "rules.yml"], 1), ["a.py:5 no-print"]);
    world.write("coldframe.toml", "forbid = [\"broad-catch\"]\nrule_files = [\"rules.yml\"]\n");
    let expected = ["a.py:3 broad-catch", "a.py:3 swallowed-error", "a.py:5 no-print"];
    assert_eq!(findings(&world, &["--forbid", "swallowed-error"], 1), expected);
}

#[test]
fn text_from_a_file_cannot_drive_the_terminal() {
    let world = world();
    world.write("\x1b[2J.py", "try: go()\nexcept A: raise  # \x1b[2J\n");
    let shown = world.coldframe(["check"]).run().exits(1).stdout;
    assert!(
        shown.contains("^^^^^^^^^^^^^^^") && shown.ends_with("1 finding.\n") && !shown.contains('\x1b'),
        "{shown}"
    );
}

#[test]
fn a_closed_pipe_keeps_the_exit_status() {
    let world = world();
    world.write("a.py", PASSES_THROUGH);
    let (_, closed) = std::io::pipe().unwrap();
    let output = world.coldframe(["check"]).stdout(closed).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(1), &b""[..]));
}

#[test]
fn sarif_locates_each_finding_and_describes_its_rule() {
    let world = world();
    world.write("my app/a.py", PASSES_THROUGH);
    let output = world.coldframe(["check", "--format", "sarif"]).run().exits(1).stdout;
    let run = &serde_json::from_str::<Value>(&output).unwrap()["runs"][0];
    assert_eq!(run["results"][0]["ruleId"], run["tool"]["driver"]["rules"][0]["id"]);
    let location = json!({
        "artifactLocation": {"uri": "my%20app/a.py"},
        "region": {"startLine": 3, "startColumn": 1, "endLine": 4, "endColumn": 12},
    });
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"], location);
}

#[test]
fn the_pre_commit_hook_stops_a_new_handler_even_in_the_first_commit() {
    let mut world = world();
    world.add_to_path(tools::pip(&["pre-commit==4.3.0"]));
    world.write(
        world.sibling().join(".pre-commit-hooks.yaml"),
        include_str!("../../../../../.pre-commit-hooks.yaml"),
    );
    let hooks = world.sibling().display().to_string();
    for step in [&["init"][..], &["add", "."], &["commit", "-m", "Hooks"]] {
        world.git([&["-C", &hooks], step].concat());
    }
    world.git(["init"]);
    let try_hook = |code: &str| {
        world.write("a.py", code);
        world.git(["add", "."]);
        world.command("pre-commit").args(["try-repo", &hooks]).run()
    };
    assert!(try_hook(PASSES_THROUGH).exits(1).stdout.contains("error[pass-through]"));
    world.commit_all();
    assert!(try_hook(&format!("{PASSES_THROUGH}more()\n")).exits(0).stdout.contains("Passed"));
}
