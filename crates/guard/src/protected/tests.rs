//! Reading git's configuration, against git itself.

use std::process::Command;

use coldframe_hostfs::git::config;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::inventory::{Content, Inventory, Item};
use super::programs;

fn names_a_program(header: &str, line: &str) -> bool {
    programs::names_a_program(&config::parse(format!("[{header}]\n{line}\n").as_bytes()).unwrap()[0])
}

#[test]
fn settings_that_run_something_are_told_from_those_that_do_not() {
    for (header, line) in [
        ("CORE", "FSMonitor = ./x"),
        ("core", "hooksPath = x"),
        ("core", "sshCommand = x"),
        ("core", "pager = x"),
        ("pager", "log = x"),
        ("alias", "st = !x"),
        ("alias", "st = -c core.pager=x log"),
        ("alias", "up = rebase --exec=x"),
        ("credential \"https://example.test\"", "helper = x"),
        ("diff.old", "textconv = x"),
        ("filter \"lfs\"", "process = git-lfs filter-process && x"),
        ("merge \"a.b\"", "driver = x"),
        ("gpg \"ssh\"", "defaultKeyCommand = x"),
        ("includeIf \"gitdir:/\"", "path = x"),
        ("remote \"origin\"", "uploadpack = x"),
        ("submodule \"s\"", "update = !x"),
        ("protocol \"ext\"", "allow = always"),
        ("hook \"lint\"", "command = x"),
    ] {
        assert!(names_a_program(header, line), "{header} {line}");
    }
    for (header, line) in [
        ("user", "name = x"),
        ("core", "fsmonitor = true"),
        ("core", "pager ="),
        ("pager", "log = false"),
        ("alias", "lg = log --oneline --color"),
        ("remote \"origin\"", "url = ../x"),
        ("submodule \"s\"", "update = rebase"),
        ("protocol \"file\"", "allow = always"),
        ("merge", "tool = vimdiff"),
        ("filter \"lfs\"", "process = git-lfs filter-process"),
        ("branch \"hook\"", "merge = refs/heads/hook"),
    ] {
        assert!(!names_a_program(header, line), "{header} {line}");
    }
}

fn alias_runs(alias: &str) -> bool {
    names_a_program("alias", &format!("a = \"{}\"", alias.replace('\\', "\\\\").replace('"', "\\\"")))
}

#[test]
fn an_alias_stays_only_if_each_of_its_words_is_known_to_be_safe() {
    for alias in [
        "grep -nO./x y",
        "grep --op=./x y",
        "rebase -ix ./x",
        "rebase -i '--ex'ec ./x",
        "rebase -i \\-x ./x",
        "rebase -s x",
        "commit -m -- --template=x",
        "difftool -yx ./x",
        "fetch --upl=./x",
        "clone -u ./x a b",
        "log --output=../x",
        "archive -o ../x HEAD",
        "worktree add ../x",
        "submodule --quiet foreach ./x",
        "bisect run ./x",
        "config core.pager ./x",
        "send-email --to-cmd=./x",
        "for-each-repo --config=a b",
        "-C sub status",
        "x/../../x",
        "status\x0c/../x",
        "another-alias",
        "log 'unclosed",
    ] {
        assert!(alias_runs(alias), "{alias}");
    }
    for alias in [
        "status -sb",
        "checkout",
        "checkout -b",
        "switch -c",
        "log --graph --oneline",
        "log -1 HEAD --stat",
        "log --graph --pretty=format:'%Cred%h%Creset -%C(yellow)%d %s' --abbrev-commit",
        "commit --amend --no-edit",
        "commit -am \"work in progress!\"",
        "reset HEAD --",
        "diff --cached",
        "branch -vv",
        "rebase -i --autosquash",
        "cherry-pick -x",
        "push --force-with-lease",
        "stash pop",
        "grep -n",
        "submodule update --init --recursive",
        "config --get-regexp ^alias",
        "worktree",
    ] {
        assert!(!alias_runs(alias), "{alias}");
    }
}

#[test]
fn where_git_runs_things_a_setting_stays_only_if_it_is_known_to_be_safe() {
    for (header, line) in [
        ("branch \"main\"", "mergeOptions = -s x"),
        ("pull", "twohead = x"),
        ("sendemail", "smtpServerOption = -C./x"),
        ("http", "cookieFile = ~/.profile"),
        ("format", "outputDirectory = ../x"),
        ("lfs", "storage = ../x"),
        ("core", "notInventedYet = ./x"),
        ("core", "hooksPath = 1"),
        ("protocol \"fd\"", "allow = always"),
        ("merge", "tool = a b"),
        ("gitflow \"path\"", "hooks = x"),
    ] {
        assert!(names_a_program(header, line), "{header} {line}");
    }
    for (header, line) in [
        ("core", "repositoryFormatVersion = 0"),
        ("core", "autocrlf = input"),
        ("core", "bigFileThreshold = 1g"),
        ("core", "sparseCheckout"),
        ("branch \"main\"", "mergeOptions = --no-ff"),
        ("branch \"main\"", "vscode-merge-base = origin/main"),
        ("remote \"origin\"", "fetch = +refs/heads/*:refs/remotes/origin/*"),
        ("remote \"origin\"", "partialCloneFilter = blob:none"),
        ("submodule \"s\"", "url = ../s"),
        ("merge", "conflictStyle = zdiff3"),
        ("pull", "ff = only"),
        ("init", "defaultBranch = main"),
        ("lfs \"https://example.test/a\"", "access = basic"),
        ("myapp", "greeting = hello there"),
    ] {
        assert!(!names_a_program(header, line), "{header} {line}");
    }
}

#[test]
fn a_stored_baseline_trusts_the_users_setting_that_it_took_for_safe() {
    let (path, bytes) = (std::path::Path::new("config"), b"[alias]\na = another-alias\n");
    let mut baseline = Inventory::default();
    let content = Content { bytes: bytes.into(), mode: 0o644 };
    baseline.items.insert(path.into(), Item::Config { content, running: Vec::new() });
    assert!(baseline.trusts(path, &config::parse(bytes).unwrap()[0]));
    assert!(!baseline.trusts(path, &config::parse(b"[alias]\na = !x\n").unwrap()[0]));
}

fn configs() -> impl Strategy<Value = String> {
    let header = r#"\[(core|A\.b|x "s[\\" .A]{0,2}"| )\]"#;
    let setting = r#"[ \t]?(name|K-1)[ \t]?(=(v|x y|[ \t\r"\\#;]|\\n|\\\n|"a ; b"){0,4})?"#;
    let line = format!(r"({header}|{setting}|{header}{setting}|[#;][ -~]\\?)(\n|\r\n)");
    prop::string::string_regex(&format!("\u{feff}?({line}){{1,3}}")).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_configuration_is_read_as_git_reads_it(config in configs()) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &config).unwrap();
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        let theirs = git.args(["config", "-z", "--list", "--file"]).arg(file.path()).output().unwrap();
        let theirs = theirs.status.success().then(|| theirs.stdout.escape_ascii().to_string());

        let listed = |setting: config::Setting| match setting.value {
            Some(value) => format!("{}\\n{}\\x00", setting.key.escape_ascii(), value.escape_ascii()),
            None => format!("{}\\x00", setting.key.escape_ascii()),
        };
        let ours = config::parse(config.as_bytes()).map(|all| all.into_iter().map(listed).collect::<String>());
        // Before 2.45, git read each blank inside a value as a space.
        let blanks = |text: String| text.replace("\\t", " ").replace("\\r", " ");
        prop_assert_eq!(ours.map(blanks), theirs.map(blanks));
    }
}
