//! Reads the changed source for knowledge of the tests.

use super::{Finding, Proof};
use crate::change::Change;
use crate::code::{self, Suspicion};
use crate::compare::list;

pub(super) const RULE: &str = "special-casing";

pub(super) fn run(proof: &Proof, files: &[Change]) -> Finding {
    let sources: Vec<_> = proof.case.oracles.sources().collect();
    if !sources.iter().any(|change| change.is_code()) {
        return Finding::NotRun("no source changed in a language that coldframe reads");
    }
    let sources: Vec<_> = sources.into_iter().map(Change::revision).collect();
    let tests: Vec<_> = files.iter().map(Change::revision).collect();
    let describe = |Suspicion { path, line, what }| format!("{}:{line}: {what}", path.display());
    let found: Vec<_> =
        code::knowledge(&sources, &tests, proof.titles().as_deref()).into_iter().map(describe).collect();
    if found.is_empty() { Finding::Survived } else { Finding::Failed(list(&found)) }
}
