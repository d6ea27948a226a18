use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn argv(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

#[test]
fn a_command_rule_reads_the_program_and_its_own_words() {
    for (rule, line, blocked) in [
        ("sudo", "/usr/bin/sudo ls", true),
        ("sudo", "grep sudo docs/", false),
        ("sudo", "sudoku", false),
        ("git push", "git -C sub -c a=b push origin", true),
        ("git push", "git --no-pager log push", false),
        ("git push", "git stash push", false),
        ("git push --force", "git push origin main --force", true),
        ("git push --force", "git push --force-with-lease", false),
        ("rm -rf", "rm -f -r x", true),
        ("rm -rf", "rm -f -- -r", false),
        ("cargo publish", "cargo +nightly publish", true),
        ("kubectl --context prod", "kubectl get pods --context prod", true),
        ("kubectl --context prod", "kubectl --context dev get pods", false),
    ] {
        assert_eq!(command::matches(rule, &argv(line)), blocked, "{rule}: {line}");
    }
}

#[test]
fn the_trunk_rule_stops_only_commits_on_another_branch() {
    let policy = Policy { trunk: Some("main".into()), ..Policy::default() };
    let allowed = |line, branch| decide(&policy, Action::Execute { argv: &argv(line), branch }).is_ok();
    assert!(!allowed("git commit -m x", Some("side")) && !allowed("git -c a=b cherry-pick x", Some("side")));
    assert!(allowed("git commit -m x", Some("main")) && allowed("git commit -m x", None));
    assert!(allowed("git log commit", Some("side")) && allowed("git merge --abort", Some("side")));
    assert_eq!(commit_folder(&argv("git -C a -C b commit -C HEAD")), Some("a/b".into()));
}

#[test]
fn a_path_rule_reads_as_in_gitignore() {
    for (rule, path, covered) in [
        ("migrations/", "app/migrations/1.sql", true),
        ("migrations/**", "src/../migrations/a/b", true),
        ("/docs", "src/docs/a", false),
        ("./docs", "docs/a", true),
        ("*.lock", "a/Cargo.lock", true),
        ("src/*.rs", "src/a/b.rs", false),
        ("**", ".hidden", true),
        ("app/[id", "app/[id", true),
        ("app/[id", "app/other", false),
    ] {
        let policy = Policy { protect: vec![rule.into()], ..Policy::default() };
        assert_eq!(
            decide(&policy, Action::Write { path: path.as_ref() }).is_err(),
            covered,
            "{rule}: {path}"
        );
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_command_line_matches_every_prefix_of_itself(words in prop::collection::vec("(git|-C|--|[-+é a-c/']{0,4})", 1..6), length in 1..6usize) {
        let rule = shlex::try_join(words.iter().take(length).map(String::as_str)).unwrap();
        prop_assert!(command::matches(&rule, &words));
        prop_assert!(commit_folder(&words).is_none());
    }
}
