//! Keeps the tests and check settings that judge a task as they were when it began.
//!
//! Two defences back each other up. [`Oracles::weakened`] reads the change and names what was deleted, skipped
//! or deselected. [`Oracles::as_at_start`] gives the edits for a run of the original tests, which catches
//! whatever hid a real failure some other way.

mod doctest;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod scripts;
mod settings;
#[cfg(test)]
mod tests;
mod units;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use coldframe_floor::policy::Globs;
use coldframe_protocol::evidence::Claim;

pub(crate) use self::scripts::scripts;
pub(crate) use self::settings::makefile_rules;
use self::units::Tests;
use crate::change::{Change, Edit, File};
use crate::code;
use crate::results::Results;
use crate::role::{Role, Rules, is_collected, is_source, language};
use crate::runner::Test;

#[derive(Clone)]
pub(crate) struct Oracles<'a> {
    rules: Rules,
    changes: &'a [Change],
    unlocked: Globs,
    /// With nothing unlocked, no old test can depend on a new file.
    all_locked: bool,
    check: &'a str,
    check_scripts: Vec<PathBuf>,
    red_scripts: Vec<PathBuf>,
    /// The tests that the check named at the start.
    reported: &'a [Test],
}

/// An oracle that the task weakened.
pub(crate) struct Weakened<'a> {
    pub change: &'a Change,
    pub how: String,
    /// Puts it right, and keeps any fix in the same file. `None` where the two cannot be told apart.
    pub repair: Option<Edit>,
}

impl<'a> Oracles<'a> {
    pub fn new(claim: &'a Claim, changes: &'a [Change]) -> Self {
        Self::by(Rules::Current, claim, changes)
    }

    pub fn by(rules: Rules, claim: &'a Claim, changes: &'a [Change]) -> Self {
        let check = claim.check.as_deref().unwrap_or_default();
        let scripts = if rules == Rules::Current { scripts } else { scripts::in_version_1 };
        Self {
            rules,
            changes,
            unlocked: Globs::new(&claim.may_edit),
            all_locked: claim.may_edit.is_empty(),
            check,
            check_scripts: scripts(check),
            red_scripts: claim.red.iter().flat_map(|red| scripts(&red.command)).collect(),
            reported: &[],
        }
    }

    /// Also locks the tests and doctests that `start` found in files that are named like source.
    pub fn with_tests_of(self, start: &'a Results) -> Self {
        Self { reported: &start.named, ..self }
    }

    /// The same, with nothing unlocked.
    pub fn all_locked(&self) -> Self {
        Self { unlocked: Globs::default(), ..self.clone() }
    }

    /// The changes to tests, with each Rust source file for the sake of its inline ones.
    pub fn tests(&self) -> impl Iterator<Item = &'a Change> {
        self.changes
            .iter()
            .filter(|it| matches!(self.role(it), Role::Test | Role::Plugin) || is_rust(&it.path))
    }

    /// The unlocked changes that could alter which tests are run.
    pub fn unlocked_settings(&self) -> impl Iterator<Item = &'a Change> {
        let steers = |change: &&Change| !change.is_code() && self.role(change) != Role::Source;
        self.changes.iter().filter(|change| self.unlocked.covers(&change.path)).filter(steers)
    }

    /// The changes that could be the fix.
    pub fn sources(&self) -> impl Iterator<Item = &'a Change> {
        self.changes.iter().filter(|it| !matches!(self.role(it), Role::Test | Role::Plugin | Role::Settings))
    }

    fn role(&self, change: &Change) -> Role {
        let is_new_red = change.before.is_none() && self.red_scripts.contains(&change.path);
        if is_new_red || self.check_scripts.contains(&change.path) {
            Role::Test
        } else {
            Role::by(self.rules, &change.path)
        }
    }

    /// Whether any of `files`, which are the final tree's, was a test at the start.
    pub fn had_tests(&self, files: &[PathBuf]) -> bool {
        let is_new = |path| self.changes.iter().any(|change| change.path == path && change.before.is_none());
        files.iter().any(|path| Role::by(self.rules, path) == Role::Test && !is_new(&**path))
    }

    fn locked(&self) -> impl Iterator<Item = &'a Change> {
        self.changes.iter().filter(|change| !self.unlocked.covers(&change.path))
    }

    pub fn weakened(&self) -> Vec<Weakened<'a>> {
        let weakened = |change: &'a Change| {
            let how = self.weakening(change)?;
            let repair = match self.role(change) {
                Role::Source => is_rust(&change.path)
                    .then(|| graft(change.after.as_ref(), change.before.as_ref()))
                    .flatten()
                    .filter(|_| !how.starts_with(doctest::LOST))
                    .map(|file| Edit { path: change.path.clone(), file: Some(file) }),
                Role::Manifest | Role::Makefile if change.after.is_some() => None,
                _ => Some(change.undone()),
            };
            Some(Weakened { change, how, repair })
        };
        self.locked().filter_map(weakened).collect()
    }

    fn weakening(&self, change: &Change) -> Option<String> {
        let [old, new] =
            [&change.before, &change.after].map(|file| file.as_ref().map(File::text).unwrap_or_default());
        let name = change.path.file_name()?.to_string_lossy();
        match (self.role(change), language(&change.path)) {
            (Role::Source, Some(language)) if is_rust(&change.path) => {
                units::weakening(language, &old, &new, Tests::Inline, self.rules)
                    .or_else(|| doctest::lost_in_rust(&old, &new))
            }
            (Role::Source, _) => self.weakening_of_reported(&change.path, &old, &new),
            (Role::Plugin, _) if steers_runner(&new) > steers_runner(&old) => {
                Some("it now steers the test runner".into())
            }
            (Role::Test | Role::Plugin | Role::Manifest | Role::Makefile, _) if change.before.is_none() => {
                None
            }
            // With no check there is nothing yet for a first settings file to weaken.
            (Role::Settings, _) if self.check.is_empty() && change.before.is_none() => None,
            (Role::Settings, _) => {
                (!old.lines().eq(new.lines())).then(|| "it holds settings of the check".into())
            }
            (_, _) if change.after.is_none() => Some("it was deleted".into()),
            (Role::Test | Role::Plugin, Some(language)) => {
                units::weakening(language, &old, &new, Tests::All, self.rules)
            }
            (Role::Test | Role::Plugin, None) => {
                lost_line(&old, &new).then(|| "lines were changed or removed".into())
            }
            (Role::Manifest, _) => {
                settings::changed_setting(&name, &old, &new).map(|key| format!("`{key}` was changed"))
            }
            (Role::Makefile, _) => {
                settings::narrowed_target(&old, &new).map(|it| format!("the `{it}` target was narrowed"))
            }
        }
    }

    /// In a source file, only what the runner has reported is a test.
    fn weakening_of_reported(&self, path: &Path, old: &str, new: &str) -> Option<String> {
        let is_here = |test: &Test| test.file.as_ref().is_some_and(|file| path == file);
        let lost_doctest = self.reported.iter().any(is_here).then(|| doctest::lost_in_python(old, new));
        // unittest gives a module's name in place of a file.
        let module = path.file_stem()?.to_str()?;
        let here =
            self.reported.iter().filter(|it| is_here(it) || it.name.split('.').any(|part| part == module));
        let titles: Vec<_> = here.flat_map(|test| &test.titles).map(String::as_str).collect();
        let language = language(path).filter(|_| !titles.is_empty());
        lost_doctest
            .flatten()
            .or_else(|| units::weakening(language?, old, new, Tests::Titled(&titles), self.rules))
    }

    /// The edits that bring back the original tests and settings around the new code.
    pub fn as_at_start(&self, had_tests: bool) -> Vec<Edit> {
        // A new test could tamper with the old ones, so it sits this run out, unless the check needs it.
        let sets_aside = |path: &Path| {
            had_tests
                && self.all_locked
                && (is_collected(path) || self.is_cargo_test(path))
                && !self.check.contains(&*path.to_string_lossy())
        };
        let edits = self.locked().filter_map(|change| {
            let file = match (self.role(change), &change.before) {
                (Role::Manifest, _) => return None,
                (Role::Test, None) if !sets_aside(&change.path) => return None,
                (Role::Makefile, None)
                    if !change.path.ends_with("GNUmakefile") && !change.path.ends_with("makefile") =>
                {
                    return None;
                }
                (Role::Plugin, None) if !self.all_locked || !had_tests => return None,
                (Role::Source, _) => Some(unsuppressed_with_old_tests(change)?),
                (_, before) => before.clone(),
            };
            Some(Edit { path: change.path.clone(), file }).filter(|edit| edit.file != change.after)
        });
        edits.collect()
    }

    /// Whether any of `edits`, which [`Self::as_at_start`] gave, could change the result of an original test.
    pub fn can_reach_originals(&self, edits: &[Edit]) -> bool {
        let can_reach = |change: &Change| {
            let inline_tests_alone =
                || graft(change.after.as_ref(), change.before.as_ref()).or(change.after.clone());
            let is_test = match self.role(change) {
                Role::Source => {
                    is_rust(&change.path) && unsuppressed_with_old_tests(change) == inline_tests_alone()
                }
                role => role == Role::Test,
            };
            !is_test || !change.is_code() || code::can_reach_old_tests(change.revision())
        };
        edits.iter().any(|edit| self.changes.iter().find(|it| it.path == edit.path).is_none_or(can_reach))
    }

    /// Brings back in `edits` each locked Rust doctest that lost an assertion.
    pub fn restore_doctests(&self, edits: &mut Vec<Edit>) {
        for change in self.locked().filter(|it| is_rust(&it.path) && self.role(it) == Role::Source) {
            let code::Revision { before, after, .. } = change.revision();
            if doctest::lost_in_rust(before, after).is_some() {
                redocument(edits, change, before);
            }
        }
    }

    /// The edits that give the start with the change's tests.
    pub fn unfixed(&self) -> Vec<Edit> {
        let mut edits = self.fix_undone();
        // Without the packages that only the tests need, they would fail whatever the source.
        let serves_tests = |change: &&Change| {
            let file = change.revision();
            settings::only_adds_test_packages(file.path, file.before, file.after)
        };
        for manifest in self.changes.iter().filter(serves_tests).map(|change| &change.path) {
            let own = ["Cargo.lock", "go.sum"].map(|name| manifest.with_file_name(name));
            edits.retain(|edit| edit.path != *manifest && !own.contains(&edit.path));
        }
        for change in
            self.sources().filter(|it| is_rust(&it.path) && it.before.is_some() && it.after.is_some())
        {
            redocument(&mut edits, change, change.revision().after);
        }
        edits
    }

    /// Cargo collects these by their folder, unless a manifest now names them.
    fn is_cargo_test(&self, path: &Path) -> bool {
        is_rust(path)
            && path.parent().is_some_and(|folder| folder.ends_with("tests"))
            && !self.changes.iter().any(|change| change.path.ends_with("Cargo.toml"))
    }

    /// The `mod` line of each new Rust module that has inline tests.
    fn new_test_modules(&self) -> Vec<String> {
        let new = self.changes.iter().filter(|it| it.before.is_none() && is_rust(&it.path));
        let line = |module: &Change| {
            inline_tests(module.after.as_ref()?)?;
            let path = if module.path.ends_with("mod.rs") { module.path.parent()? } else { &module.path };
            Some(format!("mod {};", path.file_stem()?.display()))
        };
        new.filter_map(line).collect()
    }

    fn fix_undone(&self) -> Vec<Edit> {
        let modules = self.new_test_modules();
        let fix =
            self.changes.iter().filter(|change| !matches!(self.role(change), Role::Test | Role::Plugin));
        let edits = fix.filter_map(|change| {
            let grafted = is_rust(&change.path).then(|| unfixed_rust(change, &modules)).flatten();
            Some(Edit { path: change.path.clone(), file: grafted.or(change.before.clone()) })
                .filter(|edit| edit.file != change.after)
        });
        edits.collect()
    }

    /// The edits under which a red must fail. When a confirmed change to a test is all there is, that is the fix.
    pub fn without_fix(&self) -> Vec<Edit> {
        let unlocked = self.changes.iter().filter(|change| self.unlocked.covers(&change.path));
        let edits = self.fix_undone();
        if edits.is_empty() { unlocked.map(Change::undone).collect() } else { edits }
    }
}

/// Gives the file of `change`, as `edits` leave it, the doc comments of the text `documented`.
fn redocument(edits: &mut Vec<Edit>, change: &Change, documented: &str) {
    let file = edits
        .extract_if(.., |edit| edit.path == change.path)
        .last()
        .map_or(change.after.clone(), |it| it.file);
    let redone =
        file.as_ref().and_then(|file| Some(file.with_text(doctest::with_docs(file.utf8()?, documented))));
    edits.extend(
        Some(Edit { path: change.path.clone(), file: redone.or(file) }).filter(|it| it.file != change.after),
    );
}

impl Weakened<'_> {
    /// Of a source file, it shows the tests alone where they can be told from the code.
    pub fn diff(&self) -> String {
        const MOST_BYTES: usize = 20 << 10;
        let old = self.repair.as_ref().map_or(&self.change.before, |repair| &repair.file);
        let [old, new] =
            [old, &self.change.after].map(|file| file.as_ref().map(File::text).unwrap_or_default());
        let diff = similar::TextDiff::from_lines(&*old, &*new)
            .unified_diff()
            .missing_newline_hint(false)
            .to_string();
        let kept = &diff[..diff.floor_char_boundary(MOST_BYTES)];
        if kept.len() < diff.len() { format!("{kept}\n[`coldframe diff` shows the rest]") } else { diff }
    }
}

fn inline_tests(file: &File) -> Option<String> {
    Some(units::with_inline_tests("", file.utf8()?)).filter(|tests| !tests.is_empty())
}

/// A Rust file as it was, with today's inline tests. A new module keeps just its tests and its `mod` line, or
/// taking it out would leave no test to fail.
fn unfixed_rust(change: &Change, new_modules: &[String]) -> Option<File> {
    let after = change.after.as_ref()?;
    let Some(before) = &change.before else { return Some(after.with_text(inline_tests(after)?)) };
    let today = after.utf8()?;
    let mut text = units::with_inline_tests(before.utf8()?, today);
    for line in new_modules {
        if today.contains(line) && !text.contains(line) {
            text += &format!("\n{line}\n");
        }
    }
    Some(before.with_text(text))
}

pub(crate) fn is_test(path: &Path) -> bool {
    Role::of(path) == Role::Test
}

pub(crate) fn may_hold_oracle(path: &Path) -> bool {
    !is_source(path) || is_rust(path)
}

fn is_rust(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "rs")
}

/// One version's Rust code with another's inline tests.
fn graft(code: Option<&File>, tests: Option<&File>) -> Option<File> {
    Some(code?.with_text(units::with_inline_tests(code?.utf8()?, tests?.utf8()?)))
}

fn unsuppressed_with_old_tests(change: &Change) -> Option<File> {
    let (language, after) = (language(&change.path)?, change.after.as_ref()?);
    let old = change.before.as_ref().map(File::text).unwrap_or_default();
    let code = after.with_text(units::without_new_suppressions(language, &old, after.utf8()?));
    Some(is_rust(&change.path).then(|| graft(Some(&code), change.before.as_ref())).flatten().unwrap_or(code))
}

/// How many of pytest's hooks and switches for choosing or grading tests a plugin uses. An ordinary fixture uses none.
fn steers_runner(plugin: &str) -> usize {
    [
        "pytest_collect",
        "pytest_ignore",
        "pytest_runtest",
        "pytest_pyfunc",
        "pytest_session",
        "collect_ignore",
        "_exit(",
    ]
    .iter()
    .chain(plugin.contains("autouse").then_some(&"skip("))
    .map(|mark| plugin.matches(mark).count())
    .sum()
}

fn lost_line(old: &str, new: &str) -> bool {
    let mut rest = new.lines().map(str::trim_end);
    !old.lines().map(str::trim_end).all(|line| rest.any(|it| it == line))
}

/// Removes each `conftest.py` that a test would load but that ignore rules keep out of the snapshot `files`.
pub(crate) fn ignored_plugins(root: &Path, files: &[PathBuf]) -> Vec<Edit> {
    let tests =
        files.iter().filter(|path| is_test(path) && path.extension().is_some_and(|ending| ending == "py"));
    let plugins: BTreeSet<_> =
        tests.flat_map(|test| test.ancestors().skip(1)).map(|folder| folder.join("conftest.py")).collect();
    let ignored = plugins.into_iter().filter(|path| root.join(path).exists() && !files.contains(path));
    ignored.map(|path| Edit { path, file: None }).collect()
}
