//! Attempts to break a proof. A pass is evidence only if it could have been a failure.

mod diff_only;
mod expectation;
mod reading;
mod throwing;

use std::path::PathBuf;

use coldframe_protocol::evidence::{Trial, TrialResult};

use crate::Error;
use crate::change::{Change, File};
use crate::command::Command;
use crate::lab::Tree;
use crate::oracle::{is_test, scripts};
use crate::results::{ByName, Results, aligned};
use crate::role::language;
use crate::runner::{Selection, Status, Test};
use crate::verdict::Case;

pub(crate) const BY_NAME: &str = "results-by-name";
pub(crate) const THROWING: &str = throwing::RULE;
/// A suite that is larger than this in files is searched only where its runner says that a test is.
const MOST_SEARCHED: usize = 5_000;

pub(crate) enum Finding {
    Survived,
    Failed(String),
    NotRun(&'static str),
}

impl Finding {
    pub fn by(self, rule: &str) -> Trial {
        let (result, note) = match self {
            Self::Survived => (TrialResult::Survived, String::new()),
            Self::Failed(finding) => (TrialResult::Failed, finding),
            Self::NotRun(why) => (TrialResult::NotRun, why.into()),
        };
        Trial { rule: rule.into(), result, note }
    }
}

const OUT_OF_TIME: Finding = Finding::NotRun("it ran out of time");

/// What the agent is to do about a finding of `rule`.
pub(crate) fn advice(rule: &str) -> &'static str {
    match rule {
        expectation::RULE => "Have the test assert the right result, and the code return a real one",
        throwing::RULE => "Fix the code itself, and have a test call it and check what it gives",
        reading::RULE => "Make the code right for every input, whoever calls it",
        diff_only::RULE => "Put the fix in files that the diff carries, and declare each dependency",
        _ => "Let every test run to its end and be reported",
    }
}

/// The fixed tests, and the command that runs them.
pub(crate) struct Proof<'a> {
    pub case: &'a Case<'a>,
    pub command: &'a Command,
    pub selection: Selection,
    pub fixed: &'a ByName,
    pub by_name: bool,
}

impl Proof<'_> {
    pub fn trials(&self) -> Result<Vec<Trial>, Error> {
        let files = self.files()?;
        let (expectation, others) = self.case.both(
            || expectation::run(self, &files),
            || self.case.both(|| throwing::run(self, &files), || self.diff_only()),
        );
        let reading = reading::run(self, &files).by(reading::RULE);
        Ok(vec![expectation?.by(expectation::RULE), others.0?.by(throwing::RULE), reading, others.1?])
    }

    pub fn diff_only(&self) -> Result<Trial, Error> {
        Ok(diff_only::run(self)?.by(diff_only::RULE))
    }

    /// Runs the fixed tests on `tree`. `None` if that took too long.
    fn run(&self, mut tree: Tree, attempt: u32) -> Result<Option<Outcome>, Error> {
        tree.timeout = self.case.time_left();
        if tree.timeout.is_zero() {
            return Ok(None);
        }
        let results = self.case.lab.run(&tree, self.command, &self.selection, attempt)?;
        let tests = aligned(results.tests(self.by_name), self.fixed);
        let passes = |test: &&Test| tests.get(&test.name).is_some_and(|it| it.status == Status::Passed);
        let passing = self.fixed.values().filter(passes).cloned().collect();
        Ok(results.status().map(|_| Outcome { passing, results }))
    }

    /// `None` when a script is the test.
    fn titles(&self) -> Option<Vec<String>> {
        self.by_name.then(|| self.fixed.values().flat_map(|test| test.titles.clone()).collect())
    }

    /// The files in which the fixed tests are written, before and after the change.
    fn files(&self) -> Result<Vec<Change>, Error> {
        let case = self.case;
        let told: Option<Vec<_>> =
            self.fixed.values().map(|test| test.file.as_ref().map(PathBuf::from)).collect();
        let scripts = scripts(&self.command.shown);
        let is_changed = |path: &PathBuf| case.oracles.tests().any(|change| change.path == *path);
        let is_candidate = |path: &&PathBuf| match &told {
            _ if !self.by_name => scripts.contains(path) || (is_changed(path) && is_test(path)),
            Some(files) => files.iter().any(|file| path.ends_with(file)),
            None if case.files.len() > MOST_SEARCHED => is_changed(path),
            None => is_test(path) || path.extension().is_some_and(|ending| ending == "rs"),
        };
        let (titles, mut files) = (self.titles(), Vec::new());
        for path in case.files.iter().filter(|path| language(path).is_some()).filter(is_candidate) {
            let file = File::read(case.snapshots, case.tree, path)?;
            let text = file.as_ref().map(File::text).unwrap_or_default();
            // A computed title is nowhere in the text.
            if told.is_some()
                || titles
                    .as_ref()
                    .is_none_or(|titles| titles.iter().any(|title| text.contains(title.as_str())))
            {
                let unchanged = || Change { path: path.clone(), before: file.clone(), after: file.clone() };
                files
                    .push(case.changes.iter().find(|it| it.path == *path).cloned().unwrap_or_else(unchanged));
            }
        }
        Ok(files)
    }
}

struct Outcome {
    /// The fixed tests that passed.
    passing: Vec<Test>,
    results: std::sync::Arc<Results>,
}
