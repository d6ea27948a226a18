//! `coldframe check`: the omission rules, on files or on what changed since a revision.

mod files;
mod output;
mod since;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use coldframe_broker::policy;
use coldframe_broker::usage::usage;
use coldframe_floor::policy::Layer;
use coldframe_omission::{Checker, RuleFile};

use crate::flags::WorkspaceFlag;
use crate::printable::say;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files and folders to check, relative to -C if it is given [default: the workspace]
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
    #[command(flatten)]
    workspace: WorkspaceFlag,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (root, workspace) = args.workspace.open_to_read()?;
    let root = root.as_path();
    let base = if args.workspace.dir.is_some() { root.into() } else { std::env::current_dir()? };
    let rule_files = args.rule_file.iter().map(|file| base.join(file)).collect();
    let flags = Layer { forbid: args.forbid, rule_files, ..Layer::default() };
    let policy::Loaded { policy, notices } = policy::load(&workspace, &flags)?;
    let checker = checker(root, &policy.forbid, &policy.rule_files)?;
    let paths: Vec<_> = args.paths.iter().map(|path| files::locate(&base, path)).collect::<Result<_, _>>()?;
    let report = match &args.since {
        Some(revision) => since::check(&checker, root, revision, &paths)?,
        None => files::check(&checker, root, &paths),
    };
    if args.since.is_none() && checker.rules().any(|(rule, _)| rule == "new-dependency") {
        say("notice: new-dependency needs an earlier version to compare with; add --since REV");
    }
    for notice in
        notices.iter().map(ToString::to_string).chain(report.notices.iter().map(ToString::to_string))
    {
        say(&format!("notice: {notice}"));
    }
    match std::io::stdout().write_all(args.format.render(&checker, &report).as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(u8::from(report.findings.iter().any(|finding| finding.binding)).into()),
    }
}

fn checker(root: &Path, forbid: &[String], rule_files: &[PathBuf]) -> Result<Checker> {
    let read = |path: &PathBuf| {
        let name = path.strip_prefix(root).unwrap_or(path).display().to_string();
        let yaml =
            files::read(&root.join(path)).map_err(|error| usage(format!("cannot read {name}: {error}")))?;
        Ok(RuleFile { name, yaml })
    };
    let rule_files = rule_files.iter().map(read).collect::<Result<Vec<_>>>()?;
    Checker::new(forbid, &rule_files).map_err(usage)
}
