//! Makes every changed function throw. A test that really runs the fix then fails.

use super::{Finding, OUT_OF_TIME, Proof};
use crate::Error;
use crate::change::Change;
use crate::code::{self, Difference, REACHED, Revision};
use crate::compare::{list, names};

pub(super) const RULE: &str = "throwing-change";

pub(super) fn run(proof: &Proof, files: &[Change]) -> Result<Finding, Error> {
    let sources: Vec<_> = proof.case.oracles.sources().collect();
    let tests = list(&names(proof.fixed.values()));
    if let Some(name) = only_needed_name(proof, &sources, files)? {
        return Ok(Finding::Failed(format!("{tests} only shows that `{name}` exists")));
    }
    let differences: Vec<_> = sources
        .iter()
        .map(|change| code::difference(change.revision()).filter(|_| change.is_utf8()))
        .collect();
    let has_data = differences.iter().any(|it| it.as_ref().is_none_or(|it| it.has_other));
    let functions: Vec<_> = differences.iter().flatten().flat_map(|it| &it.functions).collect();
    if functions.is_empty() {
        // A file that was added, removed or made executable is a change, whatever it holds.
        let is_cosmetic = |change: &Change, difference: &Option<Difference>| {
            let [before, after] = [&change.before, &change.after].map(|file| file.as_ref().map(|it| it.mode));
            before == after && difference.as_ref().is_some_and(|it| !it.has_other)
        };
        let cosmetic = sources.iter().zip(&differences).filter(|(change, it)| is_cosmetic(change, it));
        let undone: Vec<_> = cosmetic.map(|(change, _)| change.undone()).collect();
        let needs_them = match undone.len() {
            0 => false,
            count if count == sources.len() => true,
            _ => proof.run(proof.case.variant(undone), 0)?.is_some_and(|it| it.passing.is_empty()),
        };
        let finding = format!("{tests} depends on a change of comments or layout alone");
        return Ok(if needs_them {
            Finding::Failed(finding)
        } else {
            Finding::NotRun("no function changed")
        });
    }
    let rewrite = |how: fn(Revision) -> Option<String>| {
        let edits = sources.iter().filter_map(|change| Some(change.rewritten(how(change.revision())?)));
        proof.case.variant(edits.collect())
    };
    let Some(thrown) = proof.run(rewrite(code::throwing), 0)? else { return Ok(OUT_OF_TIME) };
    if thrown.passing.len() < proof.fixed.len()
        || thrown.results.steps.iter().any(|it| it.output.contains(REACHED))
    {
        return Ok(Finding::Survived);
    }
    if has_data {
        let Some(reverted) = proof.run(rewrite(code::without_function_changes), 0)? else {
            return Ok(OUT_OF_TIME);
        };
        if !reverted.passing.is_empty() {
            return Ok(Finding::NotRun("the fix is in constants or data"));
        }
    }
    Ok(Finding::Failed(format!("{tests} passes without running the changed code in {}", list(&functions))))
}

/// A new name that the tests import or look for, if they pass with nothing else of the change.
fn only_needed_name(proof: &Proof, sources: &[&Change], files: &[Change]) -> Result<Option<String>, Error> {
    let new: Option<Vec<_>> = sources.iter().map(|change| code::new_names(change.revision())).collect();
    let tests: Vec<_> = files.iter().map(Change::revision).collect();
    let Some(name) = new.and_then(|new| code::only_mentioned(&tests, &new.concat())) else { return Ok(None) };
    let undo = |change: &&Change| Some(change.rewritten(code::with_old_bodies(change.revision())?));
    let undone: Vec<_> = sources.iter().filter_map(undo).collect();
    let passes = undone.is_empty()
        || proof.run(proof.case.variant(undone), 0)?.is_some_and(|it| it.passing.len() == proof.fixed.len());
    Ok(passes.then_some(name))
}
