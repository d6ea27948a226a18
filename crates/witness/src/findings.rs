//! The omission rules, applied to a task's change.

use std::fs;
use std::path::Path;

use coldframe_floor::policy::Policy;
use coldframe_floor::refusal::{Level, Next, Refusal, Token, quote};
use coldframe_omission::{Checker, Finding, Report, RuleFile};

use crate::Error;
use crate::change::{Change, File};

/// Findings spelt out at once. The rest come with the next verification.
const SHOWN: usize = 10;

/// The checker for `forbid` and the rule files of `policy`.
pub fn checker(root: &Path, policy: &Policy, forbid: &[String]) -> Result<Checker, Error> {
    Ok(Checker::new(forbid, &rule_files(root, policy, &[])?)?)
}

/// The rule files as they were before `changes`: they are oracles too.
fn rule_files(root: &Path, policy: &Policy, changes: &[Change]) -> Result<Vec<RuleFile>, Error> {
    let read = |path: &std::path::PathBuf| {
        let path = root.join(path);
        let original =
            changes.iter().find(|change| root.join(&change.path) == path).and_then(|it| it.before.as_ref());
        let yaml = original.map_or_else(|| fs::read(&path), |file| Ok(file.bytes.clone()));
        Ok(RuleFile {
            name: path.display().to_string(),
            yaml: yaml.map_err(|source| Error::Rules { path, source })?,
        })
    };
    policy.rule_files.iter().map(read).collect()
}

/// A refusal for each binding finding, and the diagnostics of all of them.
pub(crate) fn review(
    root: &Path,
    policy: &Policy,
    forbid: &[String],
    changes: &[Change],
) -> Result<(Vec<Refusal>, String), Error> {
    let checker = Checker::new(forbid, &rule_files(root, policy, changes)?)?;
    fn bytes(file: &Option<File>) -> Option<&[u8]> {
        file.as_ref().map(|file| file.bytes.as_slice())
    }
    let reports = changes
        .iter()
        .map(|it| checker.check(&it.path, bytes(&it.before), bytes(&it.after).unwrap_or_default()));
    let Report { mut findings, notices, .. } = Report::merge(reports);
    findings.sort_by_key(|finding| !finding.binding);
    findings.truncate(SHOWN);
    let diagnostics = findings.iter().map(Finding::diagnostic).chain(notices.iter().map(ToString::to_string));
    let detail = diagnostics.map(|text| format!("{}\n", text.trim_end())).collect();
    Ok((findings.iter().filter(|finding| finding.binding).map(refusal).collect(), detail))
}

fn refusal(finding: &Finding) -> Refusal {
    let path = finding.path.to_string_lossy();
    let lines = format!("{},{}p", finding.line.saturating_sub(6).max(1), finding.end_line + 2);
    let next = Next::agent(&finding.message, format!("sed -n {lines} {}", quote(&format!("./{path}"))));
    Refusal::new(Token::Omission, format!("{path}:{}", finding.line), Level::Floor, next)
        .with_rule(&finding.rule)
}
