//! `coldframe policy check`: reads the files, then applies the five-point review.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use coldframe_broker::policy;
use coldframe_broker::policy::LoadError;
use coldframe_broker::usage::usage;
use coldframe_floor::permit::{Action, decide};
use coldframe_floor::policy::{Layer, Levels, Policy};
use coldframe_floor::refusal::one_line;
use coldframe_protocol::reframe::{Finding, Point, review};

use super::{print, read};
use crate::flags::WorkspaceFlag;
use crate::printable::notice;

/// Work that stays in the jail and that `undo` takes back.
const LOCAL_WORK: &[&str] = &[
    "sh",
    "bash",
    "ls",
    "cat",
    "grep",
    "sed",
    "mkdir",
    "mv",
    "rm file",
    "git status",
    "git diff",
    "git add",
    "git commit",
    "make",
    "cargo build",
    "cargo test",
    "npm test",
    "go test",
    "pytest",
    "python3",
    "node",
];

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    workspace: WorkspaceFlag,
    /// Check this one file [default: every level that applies to the workspace]
    file: Option<PathBuf>,
    /// Print the findings as a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (policy, unwitnessed) = match &args.file {
        Some(file) => (alone(file).map_err(usage)?, false),
        None => {
            let workspace = args.workspace.open()?;
            let policy = policy::load(&workspace, &Layer::default())?.reporting(notice);
            let unwitnessed =
                policy.check.is_none() && coldframe_witness::detect_check(workspace.root()).is_none();
            (policy, unwitnessed)
        }
    };
    let mut findings = review_rules(&policy);
    findings.extend(policy.guidance.iter().flat_map(|text| review(text, policy.trunk.as_deref())));
    if args.json {
        print(serde_json::to_string(&findings)?)?;
    } else {
        for point in Point::ALL {
            let faults: Vec<_> = findings.iter().filter(|finding| finding.point == point).collect();
            match faults[..] {
                [] if point == Point::Witnessed && unwitnessed => print(format!(
                    "note  {point}\n      There is no check yet, so changes end `unverified`. Set `check`."
                ))?,
                [] => print(format!("ok    {point}"))?,
                _ => print(format!("fix   {point}"))?,
            }
            for Finding { subject, advice, .. } in faults {
                print(format!("      {}\n        {}", one_line(subject), one_line(advice)))?;
            }
        }
    }
    Ok(if findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn alone(file: &Path) -> Result<Policy, LoadError> {
    let config = Layer::parse(&read(file)?).map_err(|error| LoadError::in_file(file, error))?;
    Ok(Levels { config, ..Levels::default() }.resolve().0)
}

fn review_rules(policy: &Policy) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut find = |point, subject: String, advice: String| {
        if !findings.iter().any(|earlier: &Finding| earlier.point == point && earlier.subject == subject) {
            findings.push(Finding { point, subject, advice });
        }
    };
    let blocking_rule = |command: &str| {
        let refusal =
            decide(policy, Action::Execute { argv: &shlex::split(command)?, branch: None }).err()?;
        Some(format!("deny_commands: {}", refusal.rule()?))
    };
    for command in LOCAL_WORK {
        if let Some(rule) = blocking_rule(command) {
            find(
                Point::LocalWorkOpen,
                rule,
                format!("It stops `{command}`, which is jailed and can be undone. Narrow it."),
            );
        }
    }
    if let Err(refusal) = decide(policy, Action::Write { path: Path::new("a new file") }) {
        let rule = format!("protect: {}", refusal.rule().unwrap_or_default());
        find(
            Point::LocalWorkOpen,
            rule,
            "It makes the whole workspace read-only. Name the paths that matter.".into(),
        );
    }
    if let Some(check) = &policy.check {
        if let Some(rule) = blocking_rule(check) {
            find(Point::Witnessed, rule, "It stops the check itself. Narrow it.".into());
        }
        let last = check.rsplit([';', '|']).next().unwrap_or_default().trim();
        if matches!(last, "true" | ":" | "exit 0") {
            find(
                Point::Witnessed,
                format!("check: {check}"),
                "It always passes. Let the tests' status through.".into(),
            );
        }
    }
    findings
}
