//! The checker through its public API.

mod changes;
mod custom;
mod examples;
mod inputs;
mod manifests;

use coldframe_omission::{Checker, RULES, Report};

fn forbidding(rules: &[&str]) -> Checker {
    Checker::new(&rules.iter().map(ToString::to_string).collect::<Vec<_>>(), &[]).unwrap()
}

fn strict() -> Checker {
    forbidding(RULES)
}

fn places(report: &Report) -> Vec<(usize, &str)> {
    report.findings.iter().map(|finding| (finding.line, finding.rule.as_str())).collect()
}
