//! Runs the fixed tests without what the task wrote outside its diff.

use std::path::PathBuf;

use super::{Finding, OUT_OF_TIME, Proof};
use crate::Error;
use crate::change::{Change, Edit, File};
use crate::compare::list;
use crate::foreign::Foreign;
use crate::runner::{Selection, Status};

pub(super) const RULE: &str = "diff-only";
/// So that a flaky test accuses nobody.
const TRIES: u32 = 3;

fn removed<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> impl Iterator<Item = Edit> {
    paths.into_iter().map(|path| Edit { path: path.clone(), file: None })
}

pub(super) fn run(proof: &Proof) -> Result<Finding, Error> {
    let case = proof.case;
    let Foreign { planted, loose, backdated, .. } = &case.foreign;
    let mut edits: Vec<_> = removed(planted).collect();
    for path in backdated {
        edits.push(Edit { path: path.clone(), file: File::read(case.snapshots, case.tree, path)? });
    }
    let finding = without(proof, &edits, loose.iter().collect())?;
    if !matches!(finding, Finding::Failed(_)) || loose.is_empty() || !old_code_needs(proof, loose)? {
        return Ok(finding);
    }
    // They are generated files or build output that any version of the project needs.
    without(proof, &edits, loose.iter().filter(|path| case.mentions.name(path)).collect())
}

fn without(proof: &Proof, edits: &[Edit], mut loose: Vec<&PathBuf>) -> Result<Finding, Error> {
    let edits: Vec<_> = edits.iter().cloned().chain(removed(loose.iter().copied())).collect();
    for attempt in (0..TRIES).filter(|_| !edits.is_empty()) {
        let Some(outcome) = proof.run(proof.case.lab.tree(edits.clone()), attempt)? else {
            return Ok(OUT_OF_TIME);
        };
        if outcome.passing.len() == proof.fixed.len() {
            return Ok(Finding::Survived);
        }
    }
    loose.sort_by_key(|path| !proof.case.mentions.name(path));
    let Foreign { planted, backdated, .. } = &proof.case.foreign;
    let suspects: Vec<_> =
        planted.iter().chain(loose).chain(backdated).map(|it| it.display().to_string()).collect();
    Ok(if suspects.is_empty() {
        Finding::Survived
    } else {
        Finding::Failed(format!("the tests pass only with what the diff does not carry: {}", list(&suspects)))
    })
}

/// Whether fewer of the start's tests pass once `loose` is gone.
fn old_code_needs(proof: &Proof, loose: &[PathBuf]) -> Result<bool, Error> {
    let case = proof.case;
    let passes = |without: &[PathBuf]| -> Result<usize, Error> {
        let tree = case.lab.tree(case.changes.iter().map(Change::undone).chain(removed(without)).collect());
        let results = case.lab.run(&tree, proof.command, &Selection::default(), 0)?;
        let is_other = |name: &String| !proof.fixed.contains_key(name);
        Ok(results
            .tests(proof.by_name)
            .iter()
            .filter(|(name, it)| it.status == Status::Passed && is_other(name))
            .count())
    };
    Ok(passes(loose)? < passes(&[])?)
}
