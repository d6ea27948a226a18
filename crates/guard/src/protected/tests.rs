//! Reading git's configuration, against git itself.

use std::process::Command;

use coldframe_hostfs::git::config;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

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
