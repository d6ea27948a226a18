//! The parts of manifests and Makefiles that decide what the check does.

use std::path::Path;

use serde_json::Value;

/// JSON pointers to a manifest's test and lint settings.
fn pointers(manifest: &str) -> &'static [&'static str] {
    match manifest {
        "Cargo.toml" => &[
            "/lints",
            "/workspace/lints",
            "/workspace/default-members",
            "/workspace/exclude",
            "/package/autotests",
            "/lib/test",
            "/lib/doctest",
            "/lib/harness",
            "/profile/test",
        ],
        "pyproject.toml" => {
            &["/tool/pytest", "/tool/ruff", "/tool/mypy", "/tool/pylint", "/tool/coverage", "/tool/tox"]
        }
        _ => &["/jest", "/mocha", "/ava", "/eslintConfig", "/eslintIgnore"],
    }
}

/// The first test or lint setting that differs between two versions of a manifest.
pub(super) fn changed_setting(manifest: &str, old: &str, new: &str) -> Option<String> {
    if manifest == "setup.cfg" {
        return ["tool:pytest", "flake8", "mypy"]
            .into_iter()
            .find(|it| ini_section(old, it) != ini_section(new, it))
            .map(Into::into);
    }
    let [old, new] = [old, new].map(|text| {
        let text = text.trim_start_matches('\u{feff}');
        if manifest.ends_with(".json") {
            serde_json::from_str(text).ok()
        } else {
            toml::from_str::<Value>(text).ok()
        }
    });
    // A manifest that does not parse runs no tests, which the check itself reports.
    let (old, new) = (old?, new?);
    let plain = pointers(manifest).iter().find(|pointer| old.pointer(pointer) != new.pointer(pointer));
    let plain = plain.map(|pointer| pointer[1..].replace('/', "."));
    plain.or_else(|| changed_script(&old["scripts"], &new["scripts"])).or_else(|| changed_target(&old, &new))
}

/// npm's test and lint scripts, and those that they run, may be added but not changed. A new `pretest` counts, since it runs first.
fn changed_script(old: &Value, new: &Value) -> Option<String> {
    let names = old.as_object()?.keys().map(String::as_str);
    let (mut guarded, mut others): (Vec<_>, Vec<_>) =
        names.partition(|name| name.contains("test") || name.contains("lint"));
    let runs = |script: &str, other: &str| {
        old[script].as_str().is_some_and(|line| line.split_whitespace().any(|word| word == other))
    };
    while let Some(at) = others.iter().position(|other| guarded.iter().any(|script| runs(script, other))) {
        guarded.push(others.remove(at));
    }
    guarded
        .into_iter()
        .chain(["pretest", "prelint"])
        .find(|name| old[name] != new[name])
        .map(|name| format!("scripts.{name}"))
}

/// Cargo's test targets and workspace members may be added, but not dropped or switched off.
fn changed_target(old: &Value, new: &Value) -> Option<String> {
    let list = |manifest: &Value, pointer| {
        manifest.pointer(pointer).and_then(Value::as_array).cloned().unwrap_or_default()
    };
    let dropped = ["/test", "/workspace/members"]
        .into_iter()
        .find(|it| list(old, it).iter().any(|entry| !list(new, it).contains(entry)));
    let is_off = |entry: &Value| {
        entry["test"] == false || entry["harness"] == false || entry["required-features"].is_array()
    };
    let switched_off = list(new, "/test")
        .iter()
        .any(|entry| is_off(entry) && !list(old, "/test").contains(entry))
        .then_some("/test");
    dropped.or(switched_off).map(|pointer| pointer[1..].replace('/', "."))
}

/// Whether a Cargo or Go manifest changed only in what tests could need. Go's does not say what a package is for.
pub(super) fn only_adds_test_packages(path: &Path, before: &str, after: &str) -> bool {
    let without_tests = |text| {
        let mut manifest: toml::Table = toml::from_str(text).ok()?;
        manifest.retain(|key, _| !matches!(key, "dev-dependencies" | "test"));
        Some(manifest)
    };
    if path.ends_with("go.mod") {
        let mut lines = before.lines().map(|line| line.trim().trim_start_matches("require "));
        return !before.is_empty() && lines.all(|line| after.contains(line));
    }
    path.ends_with("Cargo.toml") && without_tests(before).is_some_and(|old| Some(old) == without_tests(after))
}

fn ini_section<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let from_header = text.lines().map(str::trim).skip_while(|line| *line != format!("[{name}]")).skip(1);
    from_header.take_while(|line| !line.starts_with('[')).filter(|line| !line.is_empty()).collect()
}

#[derive(Debug, PartialEq)]
pub(crate) struct Rule<'a> {
    pub targets: Vec<&'a str>,
    prerequisites: Vec<&'a str>,
    recipe: Vec<&'a str>,
}

pub(crate) fn makefile_rules(text: &str) -> Vec<Rule<'_>> {
    let mut rules: Vec<Rule> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        if let (Some(command), Some(rule)) = (line.strip_prefix('\t'), rules.last_mut()) {
            rule.recipe.push(command.trim());
        } else if let Some((targets, rest)) =
            line.split_once(':').filter(|(left, rest)| !left.contains('=') && !rest.starts_with('='))
        {
            let (prerequisites, command) =
                rest.split_once(';').map_or((rest, None), |(left, right)| (left, Some(right.trim())));
            let [targets, prerequisites] =
                [targets, prerequisites].map(|words| words.split_whitespace().collect());
            rules.push(Rule { targets, prerequisites, recipe: command.into_iter().collect() });
        }
    }
    rules
}

/// The first checking target that lost a prerequisite or a command.
pub(super) fn narrowed_target<'a>(old: &'a str, new: &str) -> Option<&'a str> {
    let (old, new) = (makefile_rules(old), makefile_rules(new));
    old.iter().enumerate().find_map(|(nth, rule)| {
        let target = rule
            .targets
            .iter()
            .find(|target| ["test", "check", "lint"].iter().any(|word| target.starts_with(word)))?;
        let successors: Vec<_> = new.iter().filter(|it| it.targets.contains(target)).collect();
        // Of two recipes for one target make runs the later, unless a condition or `::` gives the earlier its turn.
        let is_last = !old[nth + 1..].iter().any(|it| it.targets.contains(target) && !it.recipe.is_empty());
        let recipes = successors.iter().rev().map(|it| &it.recipe).filter(|recipe| !recipe.is_empty());
        let commands: Vec<_> = recipes.take(if is_last { 1 } else { usize::MAX }).flatten().collect();
        let kept = rule.recipe.iter().all(|command| commands.contains(&command))
            && rule
                .prerequisites
                .iter()
                .all(|name| successors.iter().any(|it| it.prerequisites.contains(name)));
        (!kept).then_some(*target)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_target_with_two_recipes_keeps_both() {
        for old in ["ifdef CI\ntest:\n\tone\nelse\ntest:\n\ttwo\nendif\n", "test:: ; one\ntest:: ; two\n"] {
            assert_eq!(narrowed_target(old, old), None);
            for new in
                [old.replace("one", "true"), old.replace("two", "true"), format!("{old}test: ; true\n")]
            {
                assert_eq!(narrowed_target(old, &new), Some("test"), "{new}");
            }
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_makefile_is_narrowed_by_a_lost_command_and_never_by_staying_as_it_is(rest in "(test|lint|[:=;#é ]|\n|\t|a){0,16}") {
            let [old, new] = ["run", "true"].map(|command| format!("{rest}\nall:\ncheck:\n\t{command}\n"));
            prop_assert_eq!(narrowed_target(&old, &old), None);
            prop_assert_eq!(narrowed_target(&old, &new), Some("check"));
        }
    }
}
