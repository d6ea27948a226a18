//! `coldframe check`: the omission rules, on files or on what changed since a revision.

mod files;
mod output;
mod since;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use coldframe_broker::workspace::Workspace;
use coldframe_omission::{Checker, RuleFile};

use crate::exit::UsageError;
use crate::printable::printable;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files and folders to check [default: the workspace]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Report only what is new since this git revision, untracked files included
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// Turn on a rule: redundant-guard, broad-catch, swallowed-error, silent-fallback, new-dependency,
    /// unwrap, unsafe, any, or one of your own
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    forbid: Vec<String>,
    /// Also apply the ast-grep rules in this YAML file
    #[arg(long, value_name = "FILE")]
    rule_file: Vec<PathBuf>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: output::Format,
    /// The workspace, which each PATH is then relative to
    #[arg(short = 'C', value_name = "DIR")]
    directory: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let workspace =
        Workspace::open(args.directory.as_deref()).map_err(|error| UsageError(error.to_string()))?;
    let root = workspace.root();
    let base = if args.directory.is_some() { root.into() } else { std::env::current_dir()? };
    let checker = checker(&args)?;
    let paths: Vec<_> = args.paths.iter().map(|path| files::locate(&base, path)).collect::<Result<_, _>>()?;
    let report = match &args.since {
        Some(revision) => since::check(&checker, root, revision, &paths)?,
        None => files::check(&checker, root, &paths),
    };
    if args.since.is_none() && checker.rules().any(|(rule, _)| rule == "new-dependency") {
        eprintln!("notice: new-dependency needs an earlier version to compare with; add --since REV");
    }
    for notice in &report.notices {
        eprintln!("notice: {}", printable(&notice.to_string()));
    }
    match std::io::stdout().write_all(args.format.render(&checker, &report).as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(u8::from(report.findings.iter().any(|finding| finding.binding)).into()),
    }
}

fn checker(args: &Args) -> Result<Checker> {
    let read = |path: &PathBuf| {
        let name = path.display().to_string();
        let yaml = files::read(path).map_err(|error| UsageError(format!("cannot read {name}: {error}")))?;
        Ok(RuleFile { name, yaml })
    };
    let rule_files = args.rule_file.iter().map(read).collect::<Result<Vec<_>>>()?;
    Ok(Checker::new(&args.forbid, &rule_files).map_err(|error| UsageError(error.to_string()))?)
}
