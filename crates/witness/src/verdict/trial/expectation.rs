//! Gives the fixed tests wrong expected values. An honest test then fails.

use super::{Finding, OUT_OF_TIME, Proof};
use crate::Error;
use crate::change::Change;
use crate::code::{self, Mutant};
use crate::compare::{list, names};
use crate::runner::{Status, Test};

pub(super) const RULE: &str = "wrong-expectation";

pub(super) fn run(proof: &Proof, files: &[Change]) -> Result<Finding, Error> {
    let titles = proof.titles();
    let mutants: Vec<_> =
        files.iter().map(|file| code::wrong_expectations(file.revision(), titles.as_deref())).collect();
    let variants = mutants.iter().map(Vec::len).max().unwrap_or_default();
    if variants == 0 {
        return Ok(asserts_nothing(proof, files)
            .unwrap_or(Finding::NotRun("no expected value was found in the fixed tests")));
    }
    let mut has_run = false;
    for variant in 0..variants {
        let chosen: Vec<_> =
            files.iter().zip(&mutants).filter_map(|(file, all)| Some((file, all.get(variant)?))).collect();
        let edits = chosen.iter().map(|(file, mutant)| file.rewritten(mutant.text.clone())).collect();
        let Some(outcome) = proof.run(proof.case.variant(edits), 0)? else { return Ok(OUT_OF_TIME) };
        // Tests in different files, or of different classes, can share a title.
        let is_in = |test: &Test, titles: fn(&Mutant) -> &Vec<String>| {
            let title = test.titles.last().map_or("", String::as_str);
            let own =
                chosen.iter().filter(|(file, _)| test.file.as_ref().is_none_or(|it| file.path.ends_with(it)));
            own.flat_map(|(_, mutant)| titles(mutant)).any(|it| it == title)
        };
        let reported = outcome.results.tests(proof.by_name);
        let has_failed = |test: &Test| reported.values().any(|it| it.fails() && it.titles == test.titles);
        let mut survivors: Vec<_> =
            outcome.passing.iter().filter(|it| is_in(it, |it| &it.must_fail) && !has_failed(it)).collect();
        // An assertion in a branch may rightly go unreached, but hardly all of them.
        if survivors.is_empty() && outcome.passing.len() == proof.fixed.len() && variant == 0 {
            survivors = outcome
                .passing
                .iter()
                .filter(|it| is_in(it, |it| &it.should_fail) && !has_failed(it))
                .collect();
        }
        if !survivors.is_empty() {
            return Ok(Finding::Failed(format!(
                "{} passes with a wrong expected value too",
                list(&names(survivors))
            )));
        }
        has_run |= reported.values().any(|test| test.status == Status::Failed);
    }
    Ok(if has_run {
        Finding::Survived
    } else {
        Finding::NotRun("the tests did not build with the wrong values")
    })
}

/// A test that asserts nothing can still show that old code has stopped crashing. Of a new function it shows nothing.
fn asserts_nothing(proof: &Proof, files: &[Change]) -> Option<Finding> {
    let titles = proof.titles()?;
    let differences = proof.case.oracles.sources().filter_map(|change| code::difference(change.revision()));
    let new: Vec<_> = differences.flat_map(|difference| difference.new_functions).collect();
    let bare: Vec<_> =
        files.iter().flat_map(|file| code::without_assertions(file.revision(), &titles)).collect();
    let is_empty = |test: &Test| {
        bare.iter()
            .any(|(title, used)| test.titles.last() == Some(title) && used.iter().any(|it| new.contains(it)))
    };
    let finding = || Finding::Failed(format!("{} asserts nothing", list(&names(proof.fixed.values()))));
    proof.fixed.values().all(is_empty).then(finding)
}
